//! A socket to an Erlang node, whichever end dialled: its handshake, and then its signals.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tracing::info;
use trapline_runtime::Cause;
use trapline_runtime::internal::Peer;

use super::protocol::{Connection, Established, LONGEST_STEP, Opening};
use super::{Carrier, packet, traffic};
use crate::cookie::random;
use crate::hub::census::Census;
use crate::hub::strand::Strand;
use crate::hub::vigil::Vigil;
use crate::hub::wire::Wire;
use crate::machine::{Incarnation, Roster, violation};

/// Holds a socket's place in the roster, and gives it up on drop at the latest.
pub(super) struct Session {
    carrier: Carrier,
    opening: Opening,
}

impl Session {
    pub(super) fn dial(carrier: Carrier, peer: Arc<Peer>, roster: &mut Roster<Census>) -> Self {
        let name = peer.name().as_str();
        let opening = Opening::dial(carrier.identity.clone(), nonce(), roster, name, peer);
        Self { carrier, opening }
    }

    pub(super) fn accept(carrier: Carrier) -> Self {
        Self { opening: Opening::accept(carrier.identity.clone(), nonce()), carrier }
    }

    /// The name that was dialled or claimed.
    pub(super) fn remote(&self) -> Option<&str> {
        self.opening.remote()
    }

    /// Runs the handshake, until this socket is the connection.
    pub(super) async fn open(&mut self, wire: &mut Wire) -> Result<Established<Arc<Peer>>, Cause> {
        let roster = &self.carrier.hub.roster;
        let mut outcome = Ok(None);
        loop {
            // If this fails, so does the next read.
            let _ = wire.write_all(&self.opening.poll_transmit()).await;
            if let Some(established) = outcome? {
                wire.trust();
                return Ok(established);
            }
            outcome = match packet::read(wire, LONGEST_STEP).await {
                Ok(Some(step)) => self.opening.handle(&step, &mut roster.lock()),
                Ok(None) => Err(violation("expected a step of Erlang's handshake")),
                Err(_) => Err(self.opening.handle_hang_up(&roster.lock())),
            };
        }
    }

    /// Carries signals both ways until the connection ends.
    pub(super) async fn carry(
        mut self,
        established: Established<Arc<Peer>>,
        strand: &Strand,
        wire: Wire,
    ) {
        let Established { epoch: peer, flags, creation } = established;
        let Carrier { ref hub, net_ticktime, bounds, .. } = self.carrier;
        info!(node = %peer.name(), epoch = peer.epoch(), carrier = "erlang", "connected");
        let local = Incarnation { name: hub.core().name().atom(), creation: hub.profile.creation };
        let remote = Incarnation { name: peer.name().atom(), creation };
        // Both directions are parts of one task, so this is never contended.
        let connection = Mutex::new(Connection::new(local, remote, flags, bounds));
        strand.keep(Vigil::new(peer.clone(), wire.clone()));
        let cause = tokio::select! {
            biased;
            cause = peer.closed() => cause,
            cause = traffic::receive(&peer, &connection, wire.clone(), hub.intake.turn()) => cause,
            cause = traffic::transmit(&peer, &connection, wire.clone(), net_ticktime) => cause,
            cause = wire.silence(net_ticktime) => cause,
        };
        let cause = hub.report_end(&peer, cause);
        self.close(cause);
    }

    /// Leaves the roster, bringing down the epoch that depended on this socket.
    pub(super) fn close(&mut self, cause: Cause) {
        self.opening.close(&mut self.carrier.hub.roster.lock(), cause);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close(Cause::Stopped);
    }
}

fn nonce() -> [u32; 2] {
    let bytes = random();
    std::array::from_fn(|index| u32::from_ne_bytes(bytes.as_chunks().0[index]))
}
