//! The sockets that others open.
//!
//! Each node or admin client that uses one is a *visitor*, with a handshake of its own. There is one
//! unless a proxy pools its connections. Until a visitor has proved itself the whole socket is a
//! stranger. After that it lasts until its last visitor has left.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use tracing::debug;
use trapline_runtime::Cause;

use super::router::route;
use super::stream::Stream;
use crate::hub::Hub;
use crate::hub::door::{Stranger, see_off};
use crate::hub::strand::Strand;
use crate::hub::wire::Wire;

/// How long a proxy has to hear that a socket takes no more requests.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Resolves when a handshake has had its time.
pub(crate) type Expiry = Shared<BoxFuture<'static, Cause>>;

/// An accepted socket, as its visitors see it.
pub(crate) struct Accepted {
    pub(crate) hub: Arc<Hub>,
    pub(crate) wire: Wire,
    pub(super) strand: Strand,
    from: SocketAddr,
    /// The socket's own, as a stranger.
    expiry: Option<WeakShared<BoxFuture<'static, Cause>>>,
    state: Mutex<State>,
    /// A `watch` would wake its waiters in a random order, and a simulation must repeat.
    changed: Notify,
}

#[derive(Default, Clone, Copy)]
pub(super) struct State {
    pub(super) visitors: usize,
    /// Whether a visitor has got through its handshake.
    pub(super) has_admitted: bool,
    /// Whether it has had a visitor or a health probe, so that its end needs no line in the log.
    pub(super) is_explained: bool,
    /// Whether more requests may be on their way when its last visitor leaves.
    is_reusable: bool,
    /// Whether HTTP/2 is to take no more requests.
    pub(super) is_retiring: bool,
    pub(super) has_hung_up: bool,
}

pub(super) async fn serve(hub: Arc<Hub>, strand: Strand, stranger: Stranger) {
    let Stranger { wire, from, expired } = stranger;
    let expired = expired.shared();
    let (expiry, (state, changed)) = (expired.downgrade(), Default::default());
    let socket = Arc::new(Accepted {
        hub: hub.clone(),
        wire: wire.clone(),
        strand,
        from,
        expiry,
        state,
        changed,
    });
    let watch_ends = tokio::time::Instant::now() + hub.config.handshake_timeout * 9 / 10;
    let stream = tokio::select! {
        biased;
        cause = expired.clone() => return hub.report_refusal(from, None, &cause),
        stream = Stream::accept(wire.clone(), hub.config.tls.as_ref()) => stream,
    };
    match stream {
        Ok(stream) => route(&socket, stream, watch_ends),
        Err(cause) => {
            hub.report_refusal(from, None, &cause);
            return see_off(&wire, expired).await;
        }
    }
    let outcome = tokio::select! {
        biased;
        state = socket.until(|state| state.has_admitted || state.has_hung_up) => Ok(state),
        cause = expired.clone() => Err(cause),
    };
    if outcome.as_ref().is_ok_and(|state| state.has_admitted) {
        drop(expired);
        return socket.attend().await;
    }
    // A handshake under way ends for the same reason, and reports it with the name that was claimed.
    let State { is_explained, .. } = socket.until(|state| state.visitors == 0).await;
    match (outcome, wire.fault()) {
        (Err(_), _) if is_explained => return,
        (Err(cause), _) => return hub.report_refusal(from, None, &cause),
        (Ok(_), Some(cause)) => hub.report_refusal(from, None, &cause),
        (Ok(_), None) if is_explained => {}
        (Ok(_), None) => return debug!(%from, "a stranger has hung up"),
    }
    see_off(&wire, expired).await;
}

impl Accepted {
    /// Keeps the socket while `visitor` runs.
    pub(crate) fn host(self: &Arc<Self>, visitor: impl Future<Output = ()> + Send + 'static) {
        self.wire.add_user();
        self.update(|state| (state.visitors, state.is_explained) = (state.visitors + 1, true));
        let socket = self.clone();
        self.strand.add(async move {
            visitor.await;
            socket.update(|state| state.visitors -= 1);
        });
    }

    /// The time for a handshake that begins now.
    pub(crate) fn expiry(&self) -> Expiry {
        let own = self.expiry.as_ref().filter(|_| !self.state.lock().has_admitted);
        own.and_then(WeakShared::upgrade).unwrap_or_else(|| self.hub.expiry().shared())
    }

    /// Notes that a visitor has got through its handshake. A proxy keeps a socket whose requests have
    /// ended for later ones, so an admin client's `is_reusable`.
    pub(crate) fn admit(&self, is_reusable: bool) {
        self.wire.trust();
        self.update(|state| {
            (state.has_admitted, state.is_reusable) = (true, state.is_reusable || is_reusable);
        });
    }

    pub(crate) fn report_refusal(&self, claimed: Option<&str>, cause: &Cause) {
        self.hub.report_refusal(self.from, claimed, cause);
    }

    /// Lets a visitor read its rejection, which aborting the socket could lose.
    pub(crate) async fn see_out(&self, expired: Expiry) {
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

    /// Returns when the socket is to be aborted.
    async fn attend(&self) {
        loop {
            let state = self.until(|state| state.visitors == 0).await;
            if state.is_retiring || !state.is_reusable && !self.wire.is_shared() {
                return;
            }
            self.update(|state| state.is_retiring = true);
            let _ = timeout(LAST_CALL, self.hung_up()).await;
        }
    }
}
