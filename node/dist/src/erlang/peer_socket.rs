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
use crate::tls;
use crate::transport::MeteredSocket;

/// Owns a socket's entry in the connection table, and removes it on drop at the latest.
pub(super) struct PeerSocket {
    carrier: Carrier,
    handshake: ErlangHandshake,
}

impl PeerSocket {
    pub(super) fn dial(carrier: Carrier, peer: Arc<Peer>, table: &mut Connections) -> Self {
        let mut identity = carrier.identity();
        identity.is_visible &=
            !carrier.distribution.access.lock().hidden.contains(&peer.name().atom());
        let (local, name) = (Arc::new(identity), peer.name().as_str());
        Self { handshake: ErlangHandshake::dial(local, nonce(), table, name, peer), carrier }
    }

    /// Serves a socket that an Erlang node has opened.
    pub(super) async fn accept(carrier: Carrier, driver: Driver, pending: PendingHandshake) {
        let PendingHandshake { mut socket, from, mut expired } = pending;
        let mut identity = carrier.identity();
        if let Some(tls) = &carrier.config.tls {
            let secured = tokio::select! {
                secured = Box::pin(tls::erlang::accept(&tls.server, socket)) => secured,
                cause = &mut expired => Err(cause),
            };
            let shown;
            (socket, shown) = match secured {
                Ok(secured) => secured,
                Err(cause) => return carrier.endpoint.log_refusal(from, None, &cause),
            };
            // Where only some nodes are allowed, a certificate must name the host of the one it is for.
            if let Some(allowed) = &mut identity.allowed {
                allowed.retain(|node| node.split_once('@').is_some_and(|it| shown.fits(it.1)));
            }
        }
        let handshake = ErlangHandshake::accept(Arc::new(identity), nonce());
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
        let (mut outcome, is_wide) = (Ok(None), self.carrier.config.tls.is_some());
        loop {
            // If this fails, so does the next read.
            let steps = self.handshake.poll_transmit();
            let _ = socket.write_all(&if is_wide { packet::widened(&steps) } else { steps }).await;
            let _ = socket.flush().await;
            if let Some(established) = outcome? {
                socket.mark_authenticated();
                return Ok(established);
            }
            outcome = match packet::read(socket, LONGEST_STEP, is_wide).await {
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
        let Carrier { ref endpoint, ref distribution, bounds, .. } = self.carrier;
        let mut ticktime = distribution.ticktime.subscribe();
        let net_ticktime = *ticktime.borrow();
        info!(node = %peer.name(), epoch = peer.epoch(), carrier = "erlang", "connected");
        let (local, remote) = endpoint.incarnations(&peer, creation);
        // Both directions run in one task, so this lock is never contended.
        let connection = Mutex::new(Connection::new(local, remote, flags, bounds));
        driver.enable_busy_poll(peer.clone(), socket.clone());
        let permit = endpoint.huge_bodies.permit();
        let silence = async {
            loop {
                let limit = *ticktime.borrow_and_update();
                tokio::select! {
                    biased;
                    Ok(()) = ticktime.changed() => {}
                    cause = socket.silence(limit) => return cause,
                }
            }
        };
        let cause = tokio::select! {
            biased;
            cause = peer.closed() => cause,
            cause = traffic::receive(&peer, &connection, socket.clone(), permit) => cause,
            cause = traffic::transmit(&peer, &connection, socket.clone(), net_ticktime) => cause,
            cause = silence => cause,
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
