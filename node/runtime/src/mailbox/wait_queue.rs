//! Where senders wait at a mailbox's bound.
//!
//! A sender leaves its message under a [`Ticket`], and the owner moves the message into the mailbox
//! when there is room. Until then the sender can take it back. Both happen under the inbox's lock,
//! so a message is either committed or returned, and nobody takes the room that was meant for the
//! first in the queue. Another node stands in the same queue, once for all of its senders.
//!
//! No room goes unused: the owner publishes its length before it locks the inbox to admit, and a
//! sender reads that length and joins the queue under one hold of the lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use trapline_types::{Bound, Overflow};

use super::inbox::{Counts, Inbox, Inner, Sleepers, Stopped};
use super::list::Message;
use crate::base::sync::Mutex;
use crate::scheduler::slice::TaskWaker;

/// The most bytes of [previews](Preview) that wait for review. Those left out just wait their turn.
const MOST_PREVIEWED: usize = 1 << 20;

/// On what terms a message asks to get in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    /// It passes the bound.
    Exempt,
    /// Its sender will wait.
    Waits,
    /// Its sender won't.
    Refuses,
    /// It gets in only if there is room, and otherwise leaves no trace, since it will be sent again.
    Probes,
    /// Its sender is on another node, and has done its waiting there.
    HasCredit,
    /// It comes from a node that can't be made to wait, so only the hard cap stops it.
    Unpaced,
}

/// A place in the wait queue.
#[derive(Clone)]
pub(crate) struct Ticket {
    number: u64,
    /// This has a lock of its own, so that it can be reviewed outside the inbox's.
    pub(super) message: Arc<Mutex<Option<Message>>>,
}

/// Tells another node how many more messages it may send.
pub(crate) type Grant = Box<dyn FnOnce(u32) + Send>;

/// A copy of a message whose sender waits on another node.
pub(crate) struct Preview {
    pub(crate) message: Message,
    /// Lets that sender go on.
    pub(crate) accept: Box<dyn FnOnce() + Send>,
}

enum Waiter {
    Sender(Ticket, Option<TaskWaker>),
    Node(Grant),
}

pub(super) struct WaitQueue {
    pub(super) bound: Bound,
    /// The owner waits, and nothing in the mailbox matches.
    starving: bool,
    waiters: BTreeMap<u64, Waiter>,
    tickets: u64,
    /// The first ticket that the owner has not reviewed.
    unreviewed: u64,
    previews: VecDeque<Preview>,
    previewed_bytes: usize,
}

/// What is left to do, outside the lock, after waiters have left the queue.
#[must_use]
pub(crate) struct Admitted<R> {
    pub(crate) senders: Vec<TaskWaker>,
    pub(crate) grants: Vec<(Grant, u32)>,
    /// Set if messages were enqueued.
    pub(crate) sleepers: Option<Sleepers<R>>,
    /// Messages that stay out. Their senders take them back, or else they are dropped with this.
    turned_away: Vec<Ticket>,
    /// The mailbox is at its hard cap, which ends the process.
    pub(crate) overflowed: bool,
}

impl<R> Admitted<R> {
    fn nobody() -> Self {
        let (senders, grants, sleepers, turned_away, overflowed) = Default::default();
        Self { senders, grants, sleepers, turned_away, overflowed }
    }
}

impl WaitQueue {
    fn new(bound: Bound) -> Self {
        let (starving, waiters, tickets, unreviewed, previews, previewed_bytes) =
            Default::default();
        Self { bound, starving, waiters, tickets, unreviewed, previews, previewed_bytes }
    }

    fn has_room(&self, len: usize) -> bool {
        len < self.bound.limit() as usize
    }

    fn is_capped(&self, len: usize) -> bool {
        len >= self.bound.hard_cap() as usize
    }

    /// Lets a message into a mailbox that holds `len`, or says what has become of it. If the owner
    /// `reviews` the queue, a message that would be dropped gets its chance there first.
    pub(super) fn pass(
        &mut self,
        message: Message,
        entry: Entry,
        len: usize,
        reviews: bool,
    ) -> Result<Message, Stopped> {
        let may_enter = entry == Entry::Exempt || self.waiters.is_empty() && self.has_room(len);
        if entry == Entry::Probes && !may_enter {
            return Err(Stopped::Full(message));
        }
        let starving = std::mem::take(&mut self.starving);
        Err(match (self.bound.overflow(), entry) {
            _ if may_enter => return Ok(message),
            (Overflow::Wait, Entry::Unpaced) if self.is_capped(len) => Stopped::Overflow(message),
            (Overflow::Wait, Entry::HasCredit | Entry::Unpaced) => return Ok(message),
            (Overflow::Wait, _) if starving && self.is_capped(len) => Stopped::Overflow(message),
            (Overflow::Wait, _) if starving => return Ok(message),
            (Overflow::Wait, Entry::Refuses) => Stopped::Full(message),
            (Overflow::Wait, _) => Stopped::Waiting(self.join(message)),
            _ if reviews && !self.is_capped(len + self.waiters.len()) => {
                self.join(message);
                Stopped::UnderReview { backlog: len }
            }
            (Overflow::Drop, _) => Stopped::Dropped(message),
            _ => Stopped::Overflow(message),
        })
    }

    fn join(&mut self, message: Message) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket { number: self.tickets, message: Arc::new(Mutex::new(Some(message))) };
        self.waiters.insert(ticket.number, Waiter::Sender(ticket.clone(), None));
        ticket
    }

    /// A new bound numbers its tickets afresh, so the message tells whose place it is.
    fn waker(&mut self, ticket: &Ticket) -> Option<&mut Option<TaskWaker>> {
        match self.waiters.get_mut(&ticket.number)? {
            Waiter::Sender(own, waker) if Arc::ptr_eq(&own.message, &ticket.message) => Some(waker),
            _ => None,
        }
    }

    fn remove(&mut self, ticket: &Ticket) -> Option<Waiter> {
        self.waker(ticket)?;
        self.waiters.remove(&ticket.number)
    }

    /// Sends every waiter away.
    pub(super) fn close<R>(self) -> Admitted<R> {
        let mut admitted = Admitted::nobody();
        for waiter in self.waiters.into_values() {
            if let Waiter::Sender(ticket, waker) = waiter {
                admitted.turned_away.push(ticket);
                admitted.senders.extend(waker);
            }
        }
        admitted
    }
}

impl<R> Inner<R> {
    /// Lets a waiter in: a sender's message, or `credit` messages from a node.
    fn admit(&mut self, waiter: Waiter, credit: u32, counts: &Counts, admitted: &mut Admitted<R>) {
        match waiter {
            Waiter::Node(grant) => admitted.grants.push((grant, credit)),
            Waiter::Sender(ticket, waker) => {
                let message = ticket.message.lock().take();
                message.into_iter().for_each(|message| _ = self.enqueue(message, counts));
                admitted.sleepers.get_or_insert_with(|| self.sleepers(counts));
                admitted.senders.extend(waker);
            }
        }
    }

    /// Admits waiters for as long as `fits` the mailbox's length.
    fn admit_while(&mut self, counts: &Counts, fits: fn(&WaitQueue, usize) -> bool) -> Admitted<R> {
        let mut admitted = Admitted::nobody();
        while let len = self.len(counts)
            && let Some(queue) = self.wait_queue().filter(|queue| fits(queue, len))
            && let Some((_, waiter)) = queue.waiters.pop_first()
        {
            let credit = queue.bound.window() / 2;
            self.admit(waiter, credit, counts, &mut admitted);
        }
        admitted
    }
}

impl<R> Inbox<R> {
    /// Sets or lifts the bound. Those who wait came on other terms, so all of them get in.
    pub(crate) fn set_bound(&self, bound: Option<Bound>, counts: &Counts) -> Admitted<R> {
        let mut inner = self.lock();
        let admitted = inner.admit_while(counts, |_, _| true);
        inner.extras().wait_queue = bound.map(WaitQueue::new);
        counts.set_bounded(bound.is_some());
        admitted
    }

    /// Fills the room that the owner has made.
    pub(crate) fn admit(&self, counts: &Counts) -> Admitted<R> {
        self.lock().admit_while(counts, WaitQueue::has_room)
    }

    /// Lets one sender past the bound, for an owner that is about to wait with nothing matching.
    /// If none waits, the next to come gets in. A node may have nothing to send, so each node in
    /// front of that sender gets a credit too.
    pub(crate) fn admit_one(&self, counts: &Counts) -> Admitted<R> {
        let (mut inner, mut admitted) = (self.lock(), Admitted::nobody());
        let len = inner.len(counts);
        while !inner.has_arrivals()
            && let Some(queue) =
                inner.wait_queue().filter(|it| it.bound.overflow() == Overflow::Wait)
        {
            if queue.is_capped(len) && !queue.waiters.is_empty() {
                admitted.overflowed = true;
                break;
            }
            let Some((_, waiter)) = queue.waiters.pop_first() else {
                queue.starving = true;
                break;
            };
            inner.admit(waiter, 1, counts, &mut admitted);
        }
        admitted
    }

    /// Grants another node credit now, or puts it in the queue.
    pub(crate) fn request_credit(&self, grant: Grant, counts: &Counts) -> Admitted<R> {
        let mut inner = self.lock();
        let len = inner.len(counts);
        let Some(queue) = inner.wait_queue() else { return Admitted::nobody() };
        let credit = match queue.waiters.is_empty() && queue.has_room(len) {
            true => queue.bound.window() / 2,
            false if queue.starving => 1,
            false => {
                queue.tickets += 1;
                queue.waiters.insert(queue.tickets, Waiter::Node(grant));
                return Admitted::nobody();
            }
        };
        let overflowed = queue.is_capped(len);
        Admitted { grants: vec![(grant, credit)], overflowed, ..Admitted::nobody() }
    }

    /// Returns whether `ticket` is still in the queue. If so, `waker` is woken when it leaves.
    pub(crate) fn wait(&self, ticket: &Ticket, waker: &Waker) -> bool {
        let mut inner = self.lock();
        let slot = inner.wait_queue().and_then(|queue| queue.waker(ticket));
        slot.map(|slot| *slot = Some(TaskWaker::new(waker))).is_some()
    }

    /// Leaves the queue. Returns the message, unless it has been committed.
    pub(crate) fn leave(&self, ticket: &Ticket) -> Option<Message> {
        self.lock().wait_queue().map(|queue| queue.remove(ticket));
        ticket.message.lock().take()
    }

    /// Lets one message in out of turn, if it still waits.
    pub(crate) fn prefer(&self, ticket: &Ticket, counts: &Counts) -> Admitted<R> {
        let (mut inner, mut admitted) = (self.lock(), Admitted::nobody());
        if let Some(waiter) = inner.wait_queue().and_then(|queue| queue.remove(ticket)) {
            inner.admit(waiter, 0, counts, &mut admitted);
        }
        admitted
    }

    /// Keeps a remote sender's message for review.
    pub(crate) fn preview(&self, preview: Preview) {
        let mut inner = self.lock();
        let Some(queue) = inner.wait_queue() else { return };
        queue.previewed_bytes += preview.message.stamp().size as usize;
        queue.previews.push_back(preview);
        while queue.previewed_bytes > MOST_PREVIEWED
            && let Some(oldest) = queue.previews.pop_front()
        {
            queue.previewed_bytes -= oldest.message.stamp().size as usize;
        }
    }

    /// What has come to wait since the last review.
    pub(crate) fn unreviewed(&self) -> (Vec<Ticket>, VecDeque<Preview>) {
        let mut inner = self.lock();
        let Some(queue) = inner.wait_queue() else { return Default::default() };
        let first = std::mem::replace(&mut queue.unreviewed, queue.tickets + 1);
        let tickets = queue.waiters.range(first..).filter_map(|(_, waiter)| match waiter {
            Waiter::Sender(ticket, _) => Some(ticket.clone()),
            Waiter::Node(_) => None,
        });
        queue.previewed_bytes = 0;
        (tickets.collect(), std::mem::take(&mut queue.previews))
    }
}
