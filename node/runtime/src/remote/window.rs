//! How senders wait for a bounded mailbox on another node.
//!
//! The other node announces a window for the mailbox: that many messages may be sent. When half are
//! used, this node requests credit, and is granted as many again once the mailbox has room. A sender
//! that finds no credit waits here, before it commits its message. So the connection is always
//! read, and traffic to other processes is never held up.
//!
//! Any mailbox may be bounded until its node says otherwise. So the first messages to an address are
//! counted, and half way to the least window that there is, the address gets that as its initial
//! window. The request for credit then brings the real one, or the news that there is none. A node
//! that doesn't answer within `connect_trap` and the time that its handshake took may be cut off, and
//! initial windows hold nobody until it does.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Waker};
use std::time::Duration;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use tokio::time::sleep;
use trapline_term::Pid;
use trapline_types::{FirstMessages, Known, Room, Target};

use super::{CONTROL, Peer, Piece};
use crate::base::sync::Mutex;
use crate::scheduler::{Step, Trap, slice};
use crate::signal::{Payload, Signal, in_order};

const INITIAL: u32 = trapline_types::LEAST_WINDOW;

#[derive(Default)]
pub(super) struct Windows {
    /// Whether the connection is up, over a protocol that has windows.
    is_on: AtomicBool,
    /// The keys of some addresses that are unbounded, so that a send to one takes no lock. They are
    /// written under the lock.
    unbounded: [AtomicU64; 32],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_target: HashMap<Target, Window>,
    tickets: u64,
    first: FirstMessages,
    /// Whether a sender has waited in vain for news of an initial window, and none has come since.
    is_overdue: bool,
    handshake: Duration,
}

#[inline]
fn key_of(to: Target) -> u64 {
    FixedState::default().hash_one(to)
}

impl Windows {
    pub(super) fn turn_on(&self, handshake: Duration) {
        self.state.lock().handshake = handshake;
        self.is_on.store(true, Relaxed);
    }

    #[inline]
    fn slot(&self, key: u64) -> &AtomicU64 {
        &self.unbounded[key as usize % self.unbounded.len()]
    }

    /// Forgets what was known of an address without a window, and gives the messages counted for it.
    fn forget(&self, state: &mut State, key: u64) -> u32 {
        let _ = self.slot(key).compare_exchange(key, 0, Relaxed, Relaxed);
        state.first.forget(key)
    }
}

#[derive(Default)]
struct Window {
    size: u32,
    is_initial: bool,
    /// The ticket of the sender that has started the timer for an initial window.
    timed_for: Option<u64>,
    /// Whether the receiver wants to see what waits.
    reviews: bool,
    /// Messages that may be sent, and that no permit has claimed.
    credit: u32,
    has_asked: bool,
    /// The part of the answer that messages have used already, which the request passed in their lanes.
    owed: u32,
    waiting: BTreeMap<u64, Option<Waker>>,
    /// The permits that have claimed a credit, and not used it yet.
    cleared: HashSet<u64>,
}

impl Window {
    /// Shares out the credit. Returns the senders to wake, and whether to request credit.
    fn settle(&mut self) -> (Vec<Waker>, bool) {
        let mut wakers = Vec::new();
        while self.credit > 0
            && let Some((ticket, waker)) = self.waiting.pop_first()
        {
            self.credit -= 1;
            self.cleared.insert(ticket);
            wakers.extend(waker);
        }
        let runs_low = self.credit as usize + self.cleared.len() <= self.size as usize / 2;
        (wakers, runs_low && !std::mem::replace(&mut self.has_asked, true))
    }

    fn wakers(&mut self) -> Vec<Waker> {
        self.waiting.values_mut().filter_map(Option::take).collect()
    }
}

impl Peer {
    /// Changes the window for `to`, if there is one, and then does what that calls for.
    fn adjust<R>(&self, to: Target, change: impl FnOnce(&mut Window) -> R) -> Option<R> {
        let mut state = self.windows.state.lock();
        let window = state.by_target.get_mut(&to)?;
        let result = change(window);
        let (wakers, asks) = window.settle();
        if asks {
            let unsent = window.cleared.len() + self.state.lock().outbox.in_lanes(to);
            window.owed = (window.credit + unsent as u32).saturating_sub(window.size / 2);
        }
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        if asks {
            self.post(CONTROL, Signal::RequestCredit { to });
        }
        Some(result)
    }

    /// A place in the queue for `to`, if that has a window. An initial window refuses nobody, so it
    /// has a place without credit only for a sender that `waits`.
    #[inline]
    pub(crate) fn permit(self: &Arc<Self>, to: Target, waits: bool) -> Option<Permit> {
        let key = self.windows.is_on.load(Relaxed).then(|| key_of(to))?;
        (self.windows.slot(key).load(Relaxed) != key).then(|| self.join_queue(to, key, waits))?
    }

    #[inline(never)]
    fn join_queue(self: &Arc<Self>, to: Target, key: u64, waits: bool) -> Option<Permit> {
        let mut guard = self.windows.state.lock();
        let state = &mut *guard;
        let window = match state.by_target.get_mut(&to) {
            Some(window) => window,
            None => match state.first.count(key) {
                Known::Unbounded => {
                    self.windows.slot(key).store(key, Relaxed);
                    return None;
                }
                Known::Sent(count) if count < INITIAL / 2 => {
                    if state.first.begin_sweep() {
                        drop(guard);
                        self.post(CONTROL, Signal::RequestCredit { to: self.nobody() });
                    }
                    return None;
                }
                Known::Sent(_) => {
                    state.first.forget(key);
                    let (size, credit) = (INITIAL, INITIAL / 2);
                    let initial = Window { size, credit, is_initial: true, ..Window::default() };
                    state.by_target.entry(to).or_insert(initial)
                }
            },
        };
        state.tickets += 1;
        let (ticket, cleared) = (state.tickets, window.credit > 0);
        if cleared {
            window.credit -= 1;
            window.cleared.insert(ticket);
        } else if window.is_initial && (!waits || state.is_overdue) {
            return None;
        } else {
            window.waiting.insert(ticket, None);
            if window.is_initial && *window.timed_for.get_or_insert(ticket) == ticket {
                let (tokio, timer) = (self.core().tokio.clone(), Arc::clone(self).time(to, ticket));
                drop(guard);
                slice::defer(move || drop(tokio.spawn(timer)));
            }
        }
        Some(Permit { peer: Arc::clone(self), to, ticket, cleared, previewed: false, used: false })
    }

    /// An address that no process has. A request for credit from it only makes a round trip.
    fn nobody(&self) -> Target {
        Target::Pid(Pid::new(self.name().atom(), 0, 0))
    }

    /// Lets the senders at the initial window for `to` go on, if no news of it comes in time.
    async fn time(self: Arc<Self>, to: Target, ticket: u64) {
        let handshake = self.windows.state.lock().handshake;
        sleep(self.core().settings.connect_trap + handshake).await;
        let mut state = self.windows.state.lock();
        let is_timed = |window: &&mut Window| window.is_initial && window.timed_for == Some(ticket);
        let Some(window) = state.by_target.get_mut(&to).filter(is_timed) else { return };
        window.timed_for = None;
        let waiting = std::mem::take(&mut window.waiting);
        state.is_overdue = true;
        drop(state);
        waiting.into_values().flatten().for_each(Waker::wake);
    }

    /// Takes the other node's word on how much `to` takes.
    pub(super) fn take_room(&self, to: Target, room: Room) {
        let (key, mut state) = (key_of(to), self.windows.state.lock());
        state.is_overdue = false;
        let wakers = match room {
            Room::Window { size, reviews } => {
                let credit = size.saturating_sub(self.windows.forget(&mut state, key));
                state.by_target.entry(to).or_insert_with(|| Window { credit, ..Window::default() });
                drop(state);
                self.adjust(to, |window| {
                    // The request that is under way was made with half of the initial window left.
                    if std::mem::take(&mut window.is_initial) {
                        window.credit += size.saturating_sub(INITIAL) / 2;
                    }
                    window.size = size;
                    let has_changed = std::mem::replace(&mut window.reviews, reviews) != reviews;
                    if has_changed { window.wakers() } else { Vec::new() }
                })
            }
            Room::Credit(more) => {
                drop(state);
                self.adjust(to, |window| {
                    window.credit = window.credit.saturating_add(more.saturating_sub(window.owed));
                    (window.has_asked, window.is_initial) = (false, false);
                    Vec::new()
                })
            }
            Room::Ticket(ticket) => {
                drop(state);
                self.adjust(to, |window| {
                    window.waiting.remove(&ticket).flatten().into_iter().collect()
                })
            }
            Room::Unbounded => {
                let window = state.by_target.remove(&to);
                if to == self.nobody() {
                    state.first.end_sweep();
                }
                // Unless this answers a request, the process may have exited and left its name to another.
                match window.as_ref().is_some_and(|window| window.is_initial) {
                    true => state.first.mark_unbounded(key),
                    false => _ = self.windows.forget(&mut state, key),
                }
                drop(state);
                window.map(|mut window| window.wakers())
            }
        };
        wakers.into_iter().flatten().for_each(Waker::wake);
    }

    /// Lets every sender go on, to find that the connection has ended.
    pub(super) fn close_windows(&self) {
        self.windows.is_on.store(false, Relaxed);
        let windows =
            in_order(std::mem::take(&mut self.windows.state.lock().by_target).into_iter());
        windows.into_iter().flat_map(|(_, mut window)| window.wakers()).for_each(Waker::wake);
    }
}

/// One sender's claim on a window. If it is dropped unused, its credit goes to the next in the queue.
pub(crate) struct Permit {
    peer: Arc<Peer>,
    to: Target,
    ticket: u64,
    cleared: bool,
    previewed: bool,
    used: bool,
}

impl Permit {
    pub(crate) fn is_cleared(&self) -> bool {
        self.cleared
    }

    /// Waits until the message, which is encoded as `payload`, may be sent.
    pub(crate) fn wait<'a>(&'a mut self, payload: &'a Payload) -> impl Trap<Output = ()> {
        AwaitCredit { permit: self, payload }
    }

    /// The message has been committed.
    pub(crate) fn use_up(mut self) {
        self.used = true;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.peer.adjust(self.to, |window| {
            window.waiting.remove(&self.ticket);
            if window.cleared.remove(&self.ticket) && !self.used {
                window.credit = window.credit.saturating_add(1);
            }
        });
    }
}

struct AwaitCredit<'a> {
    permit: &'a mut Permit,
    payload: &'a Payload,
}

impl Trap for AwaitCredit<'_> {
    type Output = ();

    fn name(&self) -> &'static &'static str {
        &"mailbox"
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<()> {
        let Permit { ref peer, to, ticket, ref mut cleared, ref mut previewed, .. } = *self.permit;
        let parked = peer.adjust(to, |window| {
            *window.waiting.get_mut(&ticket)? = Some(cx.waker().clone());
            Some(window.reviews)
        });
        let Some(reviews) = parked.flatten() else {
            *cleared = true;
            return Step::Done(());
        };
        if reviews && self.payload.size() <= Piece::CHUNK && !std::mem::replace(previewed, true) {
            let mut copy = self.payload.clone();
            if !peer.state.lock().outbox.keeps_notes {
                copy.strip_notes();
            }
            peer.post(CONTROL, Signal::Preview { to, ticket, bytes: copy.bytes });
        }
        Step::Park
    }
}
