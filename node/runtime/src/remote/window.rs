//! How senders wait for a bounded mailbox on another node.
//!
//! The other node announces a *window* for the mailbox: that many messages may be sent. When half
//! are used, this node *knocks*, and is granted as many again once the mailbox has room. A sender
//! that finds no credit waits here, before it commits its message. So the connection is always
//! read, and traffic to other processes is never held up. Unbounded mailboxes have no window, and
//! cost one load of a flag.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};

use foldhash::{HashMap, HashSet};

use super::Peer;
use super::lane::CONTROL;
use super::signal::{Payload, Piece, Room, Signal, Target};
use crate::sync::Mutex;
use crate::trap::{Step, Trap};

#[derive(Default)]
pub(super) struct Windows {
    any: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_target: HashMap<Target, Window>,
    tickets: u64,
}

#[derive(Default)]
struct Window {
    size: u32,
    /// Whether the receiver wants to see what waits.
    reviews: bool,
    /// Messages that may be sent, and that no seat has claimed.
    credit: u32,
    knocked: bool,
    waiting: BTreeMap<u64, Option<Waker>>,
    /// The seats that have claimed a credit, and not used it yet.
    cleared: HashSet<u64>,
}

impl Window {
    /// Shares out the credit. Returns the senders to wake, and whether to knock.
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
        (wakers, runs_low && !std::mem::replace(&mut self.knocked, true))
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
        let (wakers, knock) = window.settle();
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        if knock {
            self.post(CONTROL, Signal::Knock { to });
        }
        Some(result)
    }

    /// A place in the line for `to`, if that has a window.
    #[inline]
    pub(crate) fn seat(self: &Arc<Self>, to: Target) -> Option<Seat> {
        self.windows.any.load(Relaxed).then(|| self.join_line(to)).flatten()
    }

    fn join_line(self: &Arc<Self>, to: Target) -> Option<Seat> {
        let mut state = self.windows.state.lock();
        state.tickets += 1;
        let ticket = state.tickets;
        let window = state.by_target.get_mut(&to)?;
        let cleared = window.credit > 0;
        if cleared {
            window.credit -= 1;
            window.cleared.insert(ticket);
        } else {
            window.waiting.insert(ticket, None);
        }
        Some(Seat { peer: Arc::clone(self), to, ticket, cleared, previewed: false, used: false })
    }

    /// Takes the other node's word on how much `to` takes.
    pub(super) fn take_room(&self, to: Target, room: Room) {
        let wakers = match room {
            Room::Window { size, reviews } => {
                let fresh = || Window { credit: size, ..Window::default() };
                let mut state = self.windows.state.lock();
                state.by_target.entry(to).or_insert_with(fresh);
                self.windows.any.store(true, Relaxed);
                drop(state);
                self.adjust(to, |window| {
                    (window.size, window.reviews) = (size, reviews);
                    window.wakers()
                })
            }
            Room::Credit(more) => self.adjust(to, |window| {
                (window.credit, window.knocked) = (window.credit.saturating_add(more), false);
                Vec::new()
            }),
            Room::Ticket(ticket) => self.adjust(to, |window| {
                window.waiting.remove(&ticket).flatten().into_iter().collect()
            }),
            Room::Unbounded => {
                let mut state = self.windows.state.lock();
                let window = state.by_target.remove(&to);
                self.windows.any.store(!state.by_target.is_empty(), Relaxed);
                window.map(|mut window| window.wakers())
            }
        };
        wakers.into_iter().flatten().for_each(Waker::wake);
    }

    /// Lets every sender go on, to find that the connection has ended.
    pub(super) fn close_windows(&self) {
        let mut windows = Vec::from_iter(std::mem::take(&mut self.windows.state.lock().by_target));
        windows.sort_unstable_by_key(|(to, _)| *to);
        windows.into_iter().flat_map(|(_, mut window)| window.wakers()).for_each(Waker::wake);
    }
}

/// One sender's claim on a window. If it is dropped unused, its credit goes to the next in line.
pub(crate) struct Seat {
    peer: Arc<Peer>,
    to: Target,
    ticket: u64,
    cleared: bool,
    previewed: bool,
    used: bool,
}

impl Seat {
    pub(crate) fn is_cleared(&self) -> bool {
        self.cleared
    }

    /// Waits until the message, which is encoded as `payload`, may be sent.
    pub(crate) fn wait<'a>(&'a mut self, payload: &'a Payload) -> impl Trap<Output = ()> {
        AwaitCredit { seat: self, payload }
    }

    /// The message has been committed.
    pub(crate) fn use_up(mut self) {
        self.used = true;
    }
}

impl Drop for Seat {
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
    seat: &'a mut Seat,
    payload: &'a Payload,
}

impl Trap for AwaitCredit<'_> {
    type Output = ();

    fn name(&self) -> &'static &'static str {
        &"mailbox"
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<()> {
        let Seat { ref peer, to, ticket, ref mut cleared, ref mut previewed, .. } = *self.seat;
        let parked = peer.adjust(to, |window| {
            *window.waiting.get_mut(&ticket)? = Some(cx.waker().clone());
            Some(window.reviews)
        });
        let Some(reviews) = parked.flatten() else {
            *cleared = true;
            return Step::Done(());
        };
        if reviews && self.payload.size() <= Piece::CHUNK && !std::mem::replace(previewed, true) {
            peer.post(CONTROL, Signal::Preview { to, ticket, bytes: self.payload.bytes.clone() });
        }
        Step::Park
    }
}
