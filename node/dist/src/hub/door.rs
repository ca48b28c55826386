//! Takes in the sockets that others open, each of which has only so long to prove itself.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select};
use tokio::task::yield_now;
use tokio::time::sleep;
use tracing::warn;
use trapline_runtime::Cause;

use super::Hub;
use super::lobby::Seat;
use super::strand::Strand;
use super::wire::Wire;
use crate::transport::Acceptor;

/// Accepting fails mostly for want of descriptors, which trying again at once wouldn't cure.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// A socket that someone unknown has opened.
pub(crate) struct Stranger {
    pub(crate) wire: Wire,
    pub(crate) from: SocketAddr,
    /// Resolves when it has had its time, or its seat in the lobby is needed. Dropping this frees
    /// the seat.
    pub(crate) expired: BoxFuture<'static, Cause>,
}

impl Hub {
    /// Has `serve` attend to each of `acceptor`'s sockets, until the node closes.
    pub(crate) fn listen<F>(
        self: &Arc<Self>,
        acceptor: Box<dyn Acceptor>,
        serve: impl FnOnce(Arc<Self>, Strand, Stranger) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let mut acceptors = self.acceptors.lock();
        if self.closed.initialized() {
            return;
        }
        let index = acceptors.len();
        acceptors.push(acceptor);
        self.spawn(move |hub, _| async move {
            while let Some(stranger) = hub.next_stranger(index).await {
                let serve = serve.clone();
                hub.spawn(move |hub, strand| serve(hub, strand, stranger));
                // An evicted socket closes only when its task runs, so accepting mustn't run ahead.
                yield_now().await;
            }
        });
    }

    /// Gives a new stranger its time, and a seat in the lobby. See [`Stranger::expired`].
    pub(crate) fn expiry(&self) -> BoxFuture<'static, Cause> {
        expiry(self.config.handshake_timeout, self.lobby.enter()).boxed()
    }

    async fn next_stranger(&self, index: usize) -> Option<Stranger> {
        loop {
            let accepted = poll_fn(|cx| match self.acceptors.lock().get_mut(index) {
                Some(acceptor) => acceptor.poll_accept(cx).map(Some),
                None => Poll::Ready(None),
            });
            match accepted.await? {
                Ok((socket, from)) => {
                    let expired = self.expiry();
                    return Some(Stranger { wire: Wire::accepted(socket), from, expired });
                }
                Err(error) => {
                    if let Some(suppressed) = self.log_limit.allow() {
                        warn!(%error, suppressed, "cannot accept a connection");
                    }
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }
}

/// Lets a stranger read the last that was written to it, which aborting the socket could lose.
pub(crate) async fn see_off(wire: &Wire, expired: impl Future + Unpin) {
    select(pin!(wire.clone().close()), expired).await;
}

async fn expiry(timeout: Duration, seat: Seat) -> Cause {
    tokio::select! {
        biased;
        () = sleep(timeout) => Cause::Timeout(timeout),
        () = seat.evicted() => Cause::Closed("the node has reached its max_pending_handshakes".to_owned()),
    }
}
