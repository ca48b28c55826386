//! Chooses the carrier for a node, and dials it if that is this one.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use tokio::time::{Instant, sleep};
use trapline_runtime::internal::dist::Peer;
use trapline_runtime::{Cause, NodeName};

use super::Carrier;
use super::peer_socket::PeerSocket;
use crate::config::address_at;
use crate::driver::Driver;
use crate::endpoint::{Connections, Endpoint};
use crate::{grpc, tls};

/// How long a dial waits for a pending handshake that claims to come from the same node. The claim
/// may be false, so this leaves the dial time to go on.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_millis(2);

/// Dials for the pending epoch `peer`, and carries it if this socket becomes its connection.
pub(super) async fn run(carrier: Carrier, driver: Driver, peer: Arc<Peer>) {
    let (endpoint, name) = (carrier.endpoint.clone(), peer.name());
    let may_be_erlang = name.port() == NodeName::DEFAULT_PORT
        && !endpoint.config.addresses.contains_key(&name)
        && carrier.identity().allows(name.as_str());
    let mut tried = String::new();
    if may_be_erlang {
        match carrier.config.epmd.look_up(&*endpoint.connector, name).await {
            Ok(port) => return dial(carrier, driver, peer, address_at(name, port)).await,
            Err(why) => tried = format!("{why}, and "),
        }
    }
    drop(lock_when_not_dialled(&endpoint, name).await);
    if carrier.forbids_grpc() {
        let cause = Cause::Unreachable(format!("{tried}only Erlang's protocol has TLS here"));
        endpoint.log_failed_dial(name, name.host(), &cause);
        if !peer.is_up() {
            peer.down(cause);
        }
        return;
    }
    // Boxed so that a socket of this carrier needs no room for it.
    Box::pin(grpc::dial::run(endpoint, driver, peer, tried)).await;
}

async fn dial(carrier: Carrier, driver: Driver, peer: Arc<Peer>, address: String) {
    let (endpoint, name) = (carrier.endpoint.clone(), peer.name());
    let connect = async {
        let socket = endpoint.connect(&peer, &address, "").await?;
        match &carrier.config.tls {
            Some(tls) => Box::pin(tls::erlang::connect(&tls.client, name.host(), socket)).await,
            None => Ok(socket),
        }
    };
    let socket = endpoint.while_needed(&peer, connect).await;
    // One lock covers the check and the insertion, or an inbound socket could get `ok` in between.
    let mut peer_socket = {
        let mut connections = lock_when_not_dialled(&endpoint, name).await;
        PeerSocket::dial(carrier, peer.clone(), &mut connections)
    };
    let open = async {
        let mut socket = socket?;
        if peer.is_up() {
            return Err(Cause::Replaced);
        }
        match peer_socket.open(&mut socket).await {
            // The other node's dial goes on, and may not have got here yet. The epoch waits for it.
            Err(Cause::Replaced) if !peer.is_up() => {
                drop(socket);
                pending().await
            }
            opened => Ok((opened?, socket)),
        }
    };
    match endpoint.while_needed(&peer, open).await {
        Ok((established, socket)) => peer_socket.carry(established, &driver, socket).await,
        Err(cause) => {
            endpoint.log_failed_dial(name, &address, &cause);
            peer_socket.close(cause);
        }
    }
}

/// Locks the connection table once no socket from `name` is in its handshake. Such a socket may
/// have got the status `ok`, and a dial now would have the other node abandon it while it is in use
/// here.
async fn lock_when_not_dialled(endpoint: &Endpoint, name: NodeName) -> MutexGuard<'_, Connections> {
    let deadline = Instant::now() + LONGEST_WAIT;
    loop {
        {
            let connections = endpoint.connections.lock();
            if !connections.is_dialled_by(name.as_str()) || Instant::now() >= deadline {
                return connections;
            }
        }
        sleep(RECHECK).await;
    }
}
