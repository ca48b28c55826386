//! What the log says of sockets that end.

use std::net::SocketAddr;

use tracing::{debug, info, warn};
use trapline_runtime::internal::dist::Peer;
use trapline_runtime::{Cause, NodeName};

use super::Endpoint;
use crate::text::one_line;

impl Endpoint {
    /// Logs why a pending handshake has failed. `claimed` is the name that its client gave.
    pub(crate) fn log_refusal(&self, from: SocketAddr, claimed: Option<&str>, cause: &Cause) {
        let claimed = claimed.map(one_line);
        // These two causes are normal: the loser of two simultaneous dials is replaced, or hangs
        // up.
        if !matches!(cause, Cause::Replaced | Cause::Closed(_))
            && let Some(suppressed) = self.log_throttle.allow()
        {
            warn!(%from, claimed, %cause, suppressed, "refused a connection");
        } else {
            debug!(%from, claimed, %cause, "a handshake has ended");
        }
    }

    pub(crate) fn log_failed_dial(&self, node: NodeName, address: &str, cause: &Cause) {
        // An absent node is normal, but these causes are mistakes that someone must fix.
        use Cause::{Limit, Protocol, Tls, WrongCookie, WrongName};
        if matches!(cause, WrongCookie | WrongName(_) | Protocol(_) | Tls(_) | Limit(_))
            && let Some(suppressed) = self.log_throttle.allow()
        {
            warn!(%node, address, %cause, suppressed, "cannot connect");
        } else {
            debug!(%node, address, %cause, "a dial has ended");
        }
    }

    /// Logs the end of a connection, and gives the cause to bring its epoch down with.
    pub(crate) fn log_disconnect(&self, peer: &Peer, cause: Cause) -> Cause {
        let (node, epoch) = (peer.name(), peer.epoch());
        // The peer's hanging up is the last step of an orderly stop, and no fault.
        let cause = match cause {
            Cause::Closed(_) if self.core().is_stopping() => Cause::Stopped,
            cause => cause,
        };
        match cause {
            Cause::Protocol(_) | Cause::Silent(_) | Cause::Limit(_) => {
                warn!(%node, epoch, %cause, "disconnected");
            }
            _ => info!(%node, epoch, %cause, "disconnected"),
        }
        cause
    }
}
