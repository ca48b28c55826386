//! The socket that this node opens to another.

use std::sync::Arc;

use tokio::time::sleep;
use tonic::Streaming;
use tracing::{debug, warn};
use trapline_proto::v1::distribution_client::DistributionClient;
use trapline_proto::v1::{Frame, MAX_FRAME_SIZE};
use trapline_runtime::Cause;
use trapline_runtime::internal::Peer;

use super::Carrier;
use super::http2::{Channel, cause_of};
use super::outbound::{self, Outbound};
use super::session::Session;
use super::strand::Strand;
use super::stream::Stream;
use super::wire::Wire;

/// Dials for the pending epoch `peer`, and carries it if this socket becomes its connection.
pub(super) async fn run(carrier: Arc<Carrier>, strand: Strand, peer: Arc<Peer>) {
    if peer.is_up() {
        return;
    }
    let address = carrier.config.address_of(peer.name());
    let (outbox, outbound) = outbound::channel();
    let mut session = Session::dial(carrier.clone(), peer.clone(), outbox);
    let open = async {
        carrier.census.has_room_for(peer.name().as_str())?;
        let socket = carrier.connector.connect(&address).await;
        let socket = socket.map_err(|error| Cause::Unreachable(format!("{address}: {error}")))?;
        let wire = Wire::dialled(socket);
        let stream = Stream::dial(wire.clone(), carrier.config.tls.as_ref()).await?;
        let joined = join(&strand, stream, outbound).await;
        let (client, mut inbound) = joined.map_err(|cause| wire.fault().unwrap_or(cause))?;
        Ok((session.open(&wire, &mut inbound).await?, wire, inbound, client))
    };
    let opened = tokio::select! {
        biased;
        cause = given_up(&carrier, &peer) => Err(cause),
        opened = open => opened,
        () = overtaken(&carrier, &peer) => Err(Cause::Replaced),
    };
    match opened {
        Ok((established, wire, inbound, _client)) => {
            session.carry(established, &wire, inbound).await;
        }
        Err(cause) => {
            let node = peer.name();
            // Absent nodes are a fact of life. The other causes are mistakes that someone must fix.
            use Cause::{Limit, Protocol, Tls, WrongCookie, WrongName};
            if matches!(cause, WrongCookie | WrongName(_) | Protocol(_) | Tls(_) | Limit(_))
                && let Some(suppressed) = carrier.log_limit.allow()
            {
                warn!(%node, address, %cause, suppressed, "cannot connect");
            } else {
                debug!(%node, address, %cause, "a dial has ended");
            }
            session.close(cause);
        }
    }
}

/// Opens the stream. The client is kept, since hyper winds down a connection that has none.
async fn join(
    strand: &Strand,
    stream: Stream,
    outbound: Outbound,
) -> Result<(DistributionClient<Channel>, Streaming<Frame>), Cause> {
    let channel = Channel::open(strand, stream, None).await?;
    let mut client = DistributionClient::with_origin(channel, Channel::origin())
        .max_decoding_message_size(MAX_FRAME_SIZE);
    let response = client.join(outbound).await.map_err(|status| cause_of(&status))?;
    Ok((client, response.into_inner()))
}

/// Resolves when the dial's epoch has ended. If another socket carried it and the peer has ended
/// that, the arbiter may be about to choose this one next, so it has the time to finish.
async fn given_up(carrier: &Carrier, peer: &Peer) -> Cause {
    let cause = peer.closed().await;
    if matches!(cause, Cause::Closed(_) | Cause::Replaced) {
        sleep(carrier.config.handshake_timeout).await;
    }
    cause
}

/// The runtime ends a dial that takes too long, but not if an inbound socket has brought its epoch
/// up meanwhile. This ends that one.
async fn overtaken(carrier: &Carrier, peer: &Peer) {
    loop {
        sleep(carrier.config.handshake_timeout).await;
        if peer.is_up() {
            return;
        }
    }
}
