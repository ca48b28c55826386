//! When a dial is no longer worth finishing.

use tokio::time::sleep;
use trapline_runtime::Cause;
use trapline_runtime::internal::Peer;

use super::Hub;

impl Hub {
    /// Runs `open`, the dial for `peer`, for as long as it can become the connection.
    pub(crate) async fn while_wanted<T>(
        &self,
        peer: &Peer,
        open: impl Future<Output = Result<T, Cause>>,
    ) -> Result<T, Cause> {
        tokio::select! {
            biased;
            cause = self.given_up(peer) => Err(cause),
            opened = open => opened,
            () = self.overtaken(peer) => Err(Cause::Replaced),
        }
    }

    /// Resolves when the dial's epoch has ended. If another socket carried it and the peer has ended
    /// that, the arbiter may be about to choose this one next, so it has the time to finish.
    async fn given_up(&self, peer: &Peer) -> Cause {
        let cause = peer.closed().await;
        if matches!(cause, Cause::Closed(_) | Cause::Replaced) {
            sleep(self.config.handshake_timeout).await;
        }
        cause
    }

    /// The runtime ends a dial that takes too long, but not if an inbound socket has brought its
    /// epoch up meanwhile. This ends that one.
    async fn overtaken(&self, peer: &Peer) {
        loop {
            sleep(self.config.handshake_timeout).await;
            if peer.is_up() {
                return;
            }
        }
    }
}
