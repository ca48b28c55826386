//! The life of an accepted gRPC socket.
//!
//! Each node or admin client on it is a *client*, with a handshake of its own. There is only one,
//! unless a proxy pools its connections. Until a client has authenticated, the whole socket counts
//! as a pending handshake. After that it lasts until its last client has left.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::timeout;
use tracing::debug;
use trapline_runtime::Cause;

use super::http2::Stream;
use super::router::{AdminHandler, route};
use crate::driver::Driver;
use crate::endpoint::{Endpoint, PendingHandshake};
use crate::transport::MeteredSocket;

/// How long a proxy has to hear that a socket takes no more requests.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Resolves when a pending handshake has timed out or is evicted.
pub(crate) type Expiry = Shared<BoxFuture<'static, Cause>>;

/// An accepted socket, as its clients see it.
pub(crate) struct AcceptedSocket {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) io: MeteredSocket,
    pub(super) driver: Driver,
    /// Set when HTTP/2 is to take no more requests.
    pub(super) draining: Arc<SetOnce<()>>,
    from: SocketAddr,
    /// The socket's own expiry, which its first handshakes share.
    expiry: Option<WeakShared<BoxFuture<'static, Cause>>>,
    state: Mutex<State>,
    /// A `watch` would wake its waiters in a random order, and a simulation must repeat.
    changed: Notify,
}

#[derive(Default, Clone, Copy)]
pub(super) struct State {
    pub(super) clients: usize,
    /// Whether any client has finished its handshake.
    pub(super) has_authenticated: bool,
    /// Whether a client or a health probe has come. If so, the end of the socket is not logged.
    pub(super) is_accounted_for: bool,
    /// Whether more requests may be on their way when the last client leaves.
    is_reusable: bool,
    pub(super) has_hung_up: bool,
}

pub(crate) async fn serve<A: AdminHandler>(
    endpoint: Arc<Endpoint>,
    driver: Driver,
    PendingHandshake { socket: io, from, expired }: PendingHandshake,
    admin: impl FnOnce(Arc<AcceptedSocket>) -> A,
) {
    let expired = expired.shared();
    let (expiry, (draining, state, changed)) = (expired.downgrade(), Default::default());
    let socket = Arc::new(AcceptedSocket {
        endpoint: endpoint.clone(),
        io: io.clone(),
        driver,
        draining,
        from,
        expiry,
        state,
        changed,
    });
    let watch_ends = tokio::time::Instant::now() + endpoint.config.handshake_timeout * 9 / 10;
    let stream = tokio::select! {
        biased;
        cause = expired.clone() => return endpoint.log_refusal(from, None, &cause),
        stream = Stream::accept(io.clone(), endpoint.config.tls.as_ref()) => stream,
    };
    match stream {
        Ok(stream) => route(&socket, stream, admin(socket.clone()), watch_ends),
        Err(cause) => {
            endpoint.log_refusal(from, None, &cause);
            return io.linger(expired).await;
        }
    }
    let outcome = tokio::select! {
        biased;
        state = socket.until(|state| state.has_authenticated || state.has_hung_up) => Ok(state),
        cause = expired.clone() => Err(cause),
    };
    if outcome.as_ref().is_ok_and(|state| state.has_authenticated) {
        drop(expired);
        return socket.serve_clients().await;
    }
    // A client in its handshake fails for the same cause, and logs it with the name it claimed.
    let State { is_accounted_for, .. } = socket.until(|state| state.clients == 0).await;
    match (outcome, io.fault()) {
        (Err(_), _) if is_accounted_for => return,
        (Err(cause), _) => return endpoint.log_refusal(from, None, &cause),
        (Ok(_), Some(cause)) => endpoint.log_refusal(from, None, &cause),
        (Ok(_), None) if is_accounted_for => {}
        (Ok(_), None) => return debug!(%from, "a client hung up without a handshake"),
    }
    io.linger(expired).await;
}

impl AcceptedSocket {
    /// Keeps the socket while `client` runs.
    pub(crate) fn spawn_client(
        self: &Arc<Self>,
        client: impl Future<Output = ()> + Send + 'static,
    ) {
        self.io.add_user();
        self.update(|state| (state.clients, state.is_accounted_for) = (state.clients + 1, true));
        let socket = self.clone();
        self.driver.spawn(async move {
            client.await;
            socket.update(|state| state.clients -= 1);
        });
    }

    /// The expiry of a handshake that begins now: the socket's own until a client has
    /// authenticated, and after that a new one.
    pub(crate) fn expiry(&self) -> Expiry {
        let own = self.expiry.as_ref().filter(|_| !self.state.lock().has_authenticated);
        own.and_then(WeakShared::upgrade).unwrap_or_else(|| self.endpoint.expiry().shared())
    }

    /// Notes that a client has finished its handshake. An admin client's socket `is_reusable`: a
    /// proxy may send later requests on it, so it is drained rather than aborted.
    pub(crate) fn mark_authenticated(&self, is_reusable: bool) {
        self.io.mark_authenticated();
        self.update(|state| {
            (state.has_authenticated, state.is_reusable) = (true, state.is_reusable || is_reusable);
        });
    }

    pub(crate) fn log_refusal(&self, claimed: Option<&str>, cause: &Cause) {
        self.endpoint.log_refusal(self.from, claimed, cause);
    }

    /// Lets a client read its rejection, which aborting the socket could lose.
    pub(crate) async fn linger(&self, expired: Expiry) {
        tokio::select! {
            biased;
            () = self.hung_up() => {}
            _ = expired => {}
        }
    }

    pub(crate) async fn hung_up(&self) {
        self.until(|state| state.has_hung_up).await;
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_waiters();
    }

    pub(super) async fn until(&self, condition: impl Fn(&State) -> bool) -> State {
        loop {
            let changed = self.changed.notified();
            let state = *self.state.lock();
            if condition(&state) {
                return state;
            }
            changed.await;
        }
    }

    /// Waits for the last client to leave, and drains the socket if a proxy may still use it.
    async fn serve_clients(&self) {
        loop {
            let state = self.until(|state| state.clients == 0).await;
            if self.draining.initialized() || !state.is_reusable && !self.io.is_shared() {
                return;
            }
            let _ = self.draining.set(());
            let _ = timeout(DRAIN_TIMEOUT, self.hung_up()).await;
        }
    }
}
