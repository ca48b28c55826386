//! Accepts sockets, and limits how many handshakes may be pending, and for how long.
//!
//! At the limit the oldest handshake is evicted, not the newest. A real peer needs its permit for
//! only two round trips, so idle sockets can't keep it out by holding all the permits.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::sleep;
use tracing::warn;
use trapline_runtime::Cause;

use super::Endpoint;
use crate::driver::Driver;
use crate::transport::{Acceptor, MeteredSocket};

/// Accepting fails mostly for want of descriptors, which trying again at once wouldn't cure.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// An accepted socket whose other end has yet to authenticate.
pub(crate) struct PendingHandshake {
    pub(crate) socket: MeteredSocket,
    pub(crate) from: SocketAddr,
    /// See [`Endpoint::expiry`].
    pub(crate) expired: BoxFuture<'static, Cause>,
}

/// The permits of the pending handshakes, numbered in the order of their arrival.
#[derive(Default)]
pub(super) struct Permits {
    last: u64,
    /// Dropping a sender evicts its handshake.
    held: BTreeMap<u64, oneshot::Sender<()>>,
}

/// Removes its entry from the [`Permits`] on drop.
struct HandshakePermit(u64, Arc<Mutex<Permits>>);

impl Endpoint {
    /// Runs `serve` on each of `acceptor`'s sockets, until the node closes.
    pub(crate) fn listen<F>(
        self: &Arc<Self>,
        acceptor: Box<dyn Acceptor>,
        serve: impl FnOnce(Arc<Self>, Driver, PendingHandshake) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let mut acceptors = self.acceptors.lock();
        if self.closed.initialized() {
            return;
        }
        let index = acceptors.len();
        acceptors.push(acceptor);
        self.spawn(move |endpoint, _| async move {
            while let Some(pending) = endpoint.accept(index).await {
                let serve = serve.clone();
                endpoint.spawn(move |endpoint, driver| serve(endpoint, driver, pending));
                // An evicted socket closes only when its task runs, so accepting mustn't run ahead.
                yield_now().await;
            }
        });
    }

    /// Takes a permit for a handshake that begins now. The future resolves when the handshake has
    /// timed out or is evicted, and dropping it frees the permit.
    pub(crate) fn expiry(&self) -> BoxFuture<'static, Cause> {
        let Permits { last, held } = &mut *self.handshake_permits.lock();
        if held.len() >= self.config.max_pending_handshakes {
            held.pop_first();
        }
        let (sender, evicted) = oneshot::channel();
        *last += 1;
        held.insert(*last, sender);
        let permit = HandshakePermit(*last, self.handshake_permits.clone());
        let timeout = self.config.handshake_timeout;
        Box::pin(async move {
            let _permit = permit;
            tokio::select! {
                biased;
                () = sleep(timeout) => Cause::Timeout(timeout),
                _ = evicted => Cause::Closed("the node has reached its max_pending_handshakes".into()),
            }
        })
    }

    async fn accept(&self, index: usize) -> Option<PendingHandshake> {
        loop {
            let accepted = poll_fn(|cx| match self.acceptors.lock().get_mut(index) {
                Some(acceptor) => acceptor.poll_accept(cx).map(Some),
                None => Poll::Ready(None),
            });
            match accepted.await? {
                Ok((socket, from)) => {
                    let (socket, expired) = (MeteredSocket::accepted(socket), self.expiry());
                    return Some(PendingHandshake { socket, from, expired });
                }
                Err(error) => {
                    if let Some(suppressed) = self.log_throttle.allow() {
                        warn!(%error, suppressed, "cannot accept a connection");
                    }
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }
}

impl Drop for HandshakePermit {
    fn drop(&mut self) {
        self.1.lock().held.remove(&self.0);
    }
}
