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
        let socket = carrier.connector.connect(&address).await;
        let socket = socket.map_err(|error| Cause::Unreachable(format!("{address}: {error}")))?;
        let wire = Wire::dialled(socket);
        let (client, mut inbound) = join(&strand, wire.clone(), outbound).await?;
        Ok((session.open(&wire, &mut inbound).await?, wire, inbound, client))
    };
    let opened = tokio::select! {
        biased;
        cause = peer.closed() => Err(cause),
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
            if matches!(cause, Cause::WrongCookie | Cause::WrongName(_) | Cause::Protocol(_))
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
    wire: Wire,
    outbound: Outbound,
) -> Result<(DistributionClient<Channel>, Streaming<Frame>), Cause> {
    let channel = Channel::open(strand, wire, None).await?;
    let mut client = DistributionClient::with_origin(channel, Channel::origin())
        .max_decoding_message_size(MAX_FRAME_SIZE);
    let response = client.join(outbound).await.map_err(|status| cause_of(&status))?;
    Ok((client, response.into_inner()))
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
