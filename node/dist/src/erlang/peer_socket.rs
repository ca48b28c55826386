//! A socket to an Erlang node, whichever end dialled: its handshake, and then its signals.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tracing::info;
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::Peer;

use super::protocol::{Connection, ErlangHandshake, Hello, LONGEST_STEP};
use super::{Carrier, packet, traffic};
use crate::cookie::random;
use crate::driver::Driver;
use crate::endpoint::{Connections, PendingHandshake};
use crate::protocol::{Established, violation};
use crate::transport::MeteredSocket;

/// Owns a socket's entry in the connection table, and removes it on drop at the latest.
pub(super) struct PeerSocket {
    carrier: Carrier,
    handshake: ErlangHandshake,
}

impl PeerSocket {
    pub(super) fn dial(carrier: Carrier, peer: Arc<Peer>, table: &mut Connections) -> Self {
        let (local, name) = (carrier.identity.clone(), peer.name().as_str());
        Self { handshake: ErlangHandshake::dial(local, nonce(), table, name, peer), carrier }
    }

    /// Serves a socket that an Erlang node has opened.
    pub(super) async fn accept(carrier: Carrier, driver: Driver, pending: PendingHandshake) {
        let PendingHandshake { mut socket, from, mut expired } = pending;
        let handshake = ErlangHandshake::accept(carrier.identity.clone(), nonce());
        let mut this = Self { carrier, handshake };
        let (cause, in_time) = tokio::select! {
            biased;
            opened = this.open(&mut socket) => match opened {
                Ok(established) => {
                    drop(expired);
                    return this.carry(established, &driver, socket).await;
                }
                Err(cause) => (cause, true),
            },
            cause = &mut expired => (cause, false),
        };
        this.carrier.endpoint.log_refusal(from, this.handshake.remote(), &cause);
        this.close(cause);
        if in_time {
            socket.linger(expired).await;
        }
    }

    /// Runs the handshake, until this socket is the connection.
    pub(super) async fn open(
        &mut self,
        socket: &mut MeteredSocket,
    ) -> Result<Established<Arc<Peer>, Hello>, Cause> {
        let connections = &self.carrier.endpoint.connections;
        let mut outcome = Ok(None);
        loop {
            // If this fails, so does the next read.
            let _ = socket.write_all(&self.handshake.poll_transmit()).await;
            if let Some(established) = outcome? {
                socket.mark_authenticated();
                return Ok(established);
            }
            outcome = match packet::read(socket, LONGEST_STEP).await {
                Ok(Some(step)) => self.handshake.handle(&step, &mut connections.lock()),
                Ok(None) => Err(violation("expected a step of Erlang's handshake")),
                Err(_) => Err(self.handshake.handle_hang_up(&connections.lock())),
            };
        }
    }

    /// Carries signals both ways until the connection ends.
    pub(super) async fn carry(
        mut self,
        established: Established<Arc<Peer>, Hello>,
        driver: &Driver,
        socket: MeteredSocket,
    ) {
        let Established { epoch: peer, peer: Hello { flags, creation, .. } } = established;
        let Carrier { ref endpoint, net_ticktime, bounds, .. } = self.carrier;
        info!(node = %peer.name(), epoch = peer.epoch(), carrier = "erlang", "connected");
        let (local, remote) = endpoint.incarnations(&peer, creation);
        // Both directions run in one task, so this lock is never contended.
        let connection = Mutex::new(Connection::new(local, remote, flags, bounds));
        driver.enable_busy_poll(peer.clone(), socket.clone());
        let permit = endpoint.huge_bodies.permit();
        let cause = tokio::select! {
            biased;
            cause = peer.closed() => cause,
            cause = traffic::receive(&peer, &connection, socket.clone(), permit) => cause,
            cause = traffic::transmit(&peer, &connection, socket.clone(), net_ticktime) => cause,
            cause = socket.silence(net_ticktime) => cause,
        };
        let cause = endpoint.log_disconnect(&peer, cause);
        self.close(cause);
    }

    /// Leaves the connection table, bringing down the epoch that depended on this socket.
    pub(super) fn close(&mut self, cause: Cause) {
        self.handshake.close(&mut self.carrier.endpoint.connections.lock(), cause);
    }
}

impl Drop for PeerSocket {
    fn drop(&mut self) {
        self.close(Cause::Stopped);
    }
}

fn nonce() -> [u32; 2] {
    let bytes = random();
    std::array::from_fn(|index| u32::from_ne_bytes(bytes.as_chunks().0[index]))
}
