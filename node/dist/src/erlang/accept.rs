//! The sockets that Erlang nodes open.

use super::Carrier;
use super::peer_socket::PeerSocket;
use crate::driver::Driver;
use crate::endpoint::PendingHandshake;

pub(super) async fn serve(carrier: Carrier, driver: Driver, pending: PendingHandshake) {
    let PendingHandshake { mut socket, from, mut expired } = pending;
    let endpoint = carrier.endpoint.clone();
    let mut peer_socket = PeerSocket::accept(carrier);
    let (cause, in_time) = tokio::select! {
        biased;
        opened = peer_socket.open(&mut socket) => match opened {
            Ok(established) => {
                drop(expired);
                return peer_socket.carry(established, &driver, socket).await;
            }
            Err(cause) => (cause, true),
        },
        cause = &mut expired => (cause, false),
    };
    endpoint.log_refusal(from, peer_socket.remote(), &cause);
    peer_socket.close(cause);
    if in_time {
        socket.linger(expired).await;
    }
}
