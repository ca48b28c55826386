//! The socket that this node opens to another.

use std::sync::Arc;

use tonic::Streaming;
use tonic::client::Grpc;
use trapline_proto::v1::{self, Frame, MAX_FRAME_SIZE};
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::Peer;

use super::channel::{Channel, cause_of};
use super::connection::{self, Outbound};
use super::http2::Stream;
use super::peer_stream::PeerStream;
use crate::driver::Driver;
use crate::endpoint::Endpoint;

/// Dials for the pending epoch `peer`, and carries it if this socket becomes its connection.
/// `tried` is for [`Endpoint::connect`].
pub(crate) async fn run(endpoint: Arc<Endpoint>, driver: Driver, peer: Arc<Peer>, tried: String) {
    if peer.is_up() {
        return;
    }
    let address = endpoint.config.address_of(peer.name());
    let (handle, outbound) = connection::outbound();
    let mut peer_stream = PeerStream::dial(endpoint.clone(), peer.clone(), handle);
    let open = async {
        let socket = endpoint.connect(&peer, &address, &tried).await?;
        let stream = Stream::dial(socket.clone(), endpoint.config.tls.as_ref()).await?;
        let joined = join(&driver, stream, outbound).await;
        let (client, mut inbound) = joined.map_err(|cause| socket.fault().unwrap_or(cause))?;
        Ok((peer_stream.open(&socket, &mut inbound, || ()).await?, socket, inbound, client))
    };
    match endpoint.while_needed(&peer, open).await {
        Ok((established, socket, inbound, _client)) => {
            peer_stream.carry(established, &driver, &socket, inbound).await;
        }
        Err(cause) => {
            endpoint.log_failed_dial(peer.name(), &address, &cause);
            peer_stream.close(cause);
        }
    }
}

/// Opens the stream. The client is kept, since hyper winds down a connection that has none.
async fn join(
    driver: &Driver,
    stream: Stream,
    outbound: Outbound,
) -> Result<(Grpc<Channel>, Streaming<Frame>), Cause> {
    let channel = Channel::open(driver, stream, None).await?;
    let mut client =
        Grpc::with_origin(channel, Channel::origin()).max_decoding_message_size(MAX_FRAME_SIZE);
    let inbound = v1::join(&mut client, outbound).await.map_err(|status| cause_of(&status))?;
    Ok((client, inbound))
}
