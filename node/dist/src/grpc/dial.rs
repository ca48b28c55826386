//! The socket that this node opens to another.

use std::sync::Arc;

use tonic::Streaming;
use trapline_proto::v1::distribution_client::DistributionClient;
use trapline_proto::v1::{Frame, MAX_FRAME_SIZE};
use trapline_runtime::Cause;
use trapline_runtime::internal::Peer;

use super::http2::{Channel, cause_of};
use super::outbound::{self, Outbound};
use super::session::Session;
use super::stream::Stream;
use crate::hub::Hub;
use crate::hub::strand::Strand;
use crate::hub::wire::Wire;

/// Dials for the pending epoch `peer`, and carries it if this socket becomes its connection.
/// `tried` says how the node has been looked for already, in case it isn't found here either.
pub(crate) async fn run(hub: Arc<Hub>, strand: Strand, peer: Arc<Peer>, tried: Option<String>) {
    if peer.is_up() {
        return;
    }
    let address = hub.config.address_of(peer.name());
    let (outbox, outbound) = outbound::channel();
    let mut session = Session::dial(hub.clone(), peer.clone(), outbox);
    let open = async {
        hub.census.has_room_for(peer.name().as_str())?;
        let socket = hub.connector.connect(&address).await;
        let socket = socket.map_err(|error| match &tried {
            Some(tried) => Cause::Unreachable(format!("{tried}, and {address}: {error}")),
            None => Cause::Unreachable(format!("{address}: {error}")),
        })?;
        let wire = Wire::dialled(socket);
        let stream = Stream::dial(wire.clone(), hub.config.tls.as_ref()).await?;
        let joined = join(&strand, stream, outbound).await;
        let (client, mut inbound) = joined.map_err(|cause| wire.fault().unwrap_or(cause))?;
        Ok((session.open(&wire, &mut inbound, || ()).await?, wire, inbound, client))
    };
    match hub.while_wanted(&peer, open).await {
        Ok((established, wire, inbound, _client)) => {
            session.carry(established, &strand, &wire, inbound).await;
        }
        Err(cause) => {
            hub.report_failed_dial(peer.name(), &address, &cause);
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
