//! The line of senders in front of a bounded mailbox.
//!
//! A sender that has to wait leaves its message in a [`Parcel`], and the owner moves that into the
//! mailbox when there is room. Until then the sender can take it back. Both happen under the
//! inbox's lock, so a message is either committed or returned, and nobody can take the room that
//! was meant for the first in line. Another node stands in the same line for all of its senders.
//!
//! No room goes unused: the owner publishes its length before it locks the inbox to admit, and a
//! sender reads that length and joins the line under one hold of the lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use super::bound::{Bound, Overflow};
use super::inbox::{Held, Inbox, Inner, Sleepers, Stopped};
use super::list::Message;
use crate::sync::Mutex;

/// The most bytes of [previews](Preview) that wait for review. Those left out just wait their turn.
const MOST_PREVIEWED: usize = 1 << 20;

/// On what terms a message asks to get in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    /// It passes the bound.
    Exempt,
    /// Its sender will wait.
    Patient,
    /// Its sender won't.
    Impatient,
    /// Its sender is on another node, and has done its waiting there.
    Committed,
    /// It comes from a node that can't be made to wait, so only the hard cap stops it.
    Unpaced,
}

/// A message that waits. It has a lock of its own, so that it can be reviewed outside the inbox's.
pub(crate) type Parcel = Arc<Mutex<Option<Message>>>;

/// A place in the line.
#[derive(Clone)]
pub(crate) struct Ticket {
    number: u64,
    pub(crate) parcel: Parcel,
}

/// Wakes a waiting sender.
pub(crate) struct Bell {
    pub(crate) waker: Waker,
    /// Whether the sender is a plain tokio task.
    pub(crate) is_task: bool,
}

/// Tells another node how many more messages it may send.
pub(crate) type Grant = Box<dyn FnOnce(u32) + Send>;

/// A copy of a message whose sender waits on another node.
pub(crate) struct Preview {
    pub(crate) bytes: Vec<u8>,
    /// Lets that sender go on.
    pub(crate) accept: Box<dyn FnOnce() + Send>,
}

enum Waiter {
    Sender(Parcel, Option<Bell>),
    Node(Grant),
}

pub(super) struct Gate {
    pub(super) bound: Bound,
    /// The owner waits, and nothing in the mailbox matches.
    starving: bool,
    line: BTreeMap<u64, Waiter>,
    tickets: u64,
    /// The first ticket that the owner has not reviewed.
    unreviewed: u64,
    previews: VecDeque<Preview>,
    previewed_bytes: usize,
}

/// What is left to do, outside the lock, after waiters have left the line.
#[must_use]
#[derive(Default)]
pub(crate) struct Admitted {
    pub(crate) bells: Vec<Bell>,
    pub(crate) grants: Vec<(Grant, u32)>,
    /// Set if messages were enqueued.
    pub(crate) sleepers: Option<Sleepers>,
    /// Parcels that stay out. Their senders take them back, or else they are dropped with this.
    turned_away: Vec<Parcel>,
    /// The mailbox is at its hard cap: kill the process.
    pub(crate) overflowed: bool,
}

impl Gate {
    pub(super) fn new(bound: Bound) -> Self {
        Self {
            bound,
            starving: false,
            line: BTreeMap::new(),
            tickets: 0,
            unreviewed: 0,
            previews: VecDeque::new(),
            previewed_bytes: 0,
        }
    }

    fn has_room(&self, len: usize) -> bool {
        len < self.bound.limit() as usize
    }

    fn is_capped(&self, len: usize) -> bool {
        len >= self.bound.hard_cap() as usize
    }

    fn join(&mut self, waiter: Waiter) -> u64 {
        self.tickets += 1;
        self.line.insert(self.tickets, waiter);
        self.tickets
    }

    /// Lets a message into a mailbox that holds `len`, or says what has become of it. If the owner
    /// `reviews` the line, a message that would be dropped gets its chance there first.
    pub(super) fn pass(
        &mut self,
        message: Message,
        entry: Entry,
        len: usize,
        reviews: bool,
    ) -> Result<Message, Stopped> {
        let starving = std::mem::take(&mut self.starving);
        if entry == Entry::Exempt || self.line.is_empty() && self.has_room(len) {
            return Ok(message);
        }
        Err(match (self.bound.overflow(), entry) {
            (Overflow::Wait, Entry::Unpaced) if self.is_capped(len) => Stopped::Overflow(message),
            (Overflow::Wait, Entry::Committed | Entry::Unpaced) => return Ok(message),
            (Overflow::Wait, _) if starving && self.is_capped(len) => Stopped::Overflow(message),
            (Overflow::Wait, _) if starving => return Ok(message),
            (Overflow::Wait, Entry::Impatient) => Stopped::Full(message),
            (Overflow::Wait, _) => Stopped::Waiting(self.deposit(message)),
            _ if reviews && !self.is_capped(len + self.line.len()) => {
                self.deposit(message);
                Stopped::Deposited(len)
            }
            (Overflow::Drop, _) => Stopped::Dropped(message),
            (Overflow::Kill, _) => Stopped::Overflow(message),
        })
    }

    fn deposit(&mut self, message: Message) -> Ticket {
        let parcel = Arc::new(Mutex::new(Some(message)));
        Ticket { number: self.join(Waiter::Sender(Arc::clone(&parcel), None)), parcel }
    }

    /// A new gate numbers its tickets afresh, so the parcel tells whose place it is.
    fn waiter(&mut self, ticket: &Ticket) -> Option<&mut Option<Bell>> {
        match self.line.get_mut(&ticket.number)? {
            Waiter::Sender(parcel, bell) if Arc::ptr_eq(parcel, &ticket.parcel) => Some(bell),
            _ => None,
        }
    }

    fn leave(&mut self, ticket: &Ticket) -> Option<Waiter> {
        self.waiter(ticket)?;
        self.line.remove(&ticket.number)
    }

    /// Sends everyone in line away.
    pub(super) fn close(self) -> Admitted {
        let mut admitted = Admitted::default();
        for waiter in self.line.into_values() {
            if let Waiter::Sender(parcel, bell) = waiter {
                admitted.turned_away.push(parcel);
                admitted.bells.extend(bell);
            }
        }
        admitted
    }
}

impl Inner {
    /// Lets a waiter in: a sender's message, or `credit` messages from a node.
    fn admit(&mut self, waiter: Waiter, credit: u32, held: &Held, admitted: &mut Admitted) {
        match waiter {
            Waiter::Node(grant) => admitted.grants.push((grant, credit)),
            Waiter::Sender(parcel, bell) => {
                let message = parcel.lock().take();
                message.into_iter().for_each(|message| _ = self.enqueue(message, held));
                admitted.sleepers.get_or_insert_with(|| self.sleepers(held));
                admitted.bells.extend(bell);
            }
        }
    }

    /// Admits waiters for as long as `fits` the mailbox's length.
    fn admit_while(&mut self, held: &Held, fits: fn(&Gate, usize) -> bool) -> Admitted {
        let mut admitted = Admitted::default();
        loop {
            let len = self.len(held);
            let Some(gate) = self.gate().filter(|gate| fits(gate, len)) else { break };
            let Some((_, waiter)) = gate.line.pop_first() else { break };
            let credit = gate.bound.window() / 2;
            self.admit(waiter, credit, held, &mut admitted);
        }
        admitted
    }
}

impl Inbox {
    /// Sets or lifts the bound. Those in line came on other terms, so all of them get in.
    pub(crate) fn set_bound(&self, bound: Option<Bound>, held: &Held) -> Admitted {
        let mut inner = self.lock();
        let admitted = inner.admit_while(held, |_, _| true);
        let old = std::mem::replace(&mut inner.limits().gate, bound.map(Gate::new));
        held.set_gated(bound.is_some());
        drop(inner);
        drop(old);
        admitted
    }

    /// Fills the room that the owner has made.
    pub(crate) fn admit(&self, held: &Held) -> Admitted {
        self.lock().admit_while(held, Gate::has_room)
    }

    /// Lets one sender past the bound, for an owner that is about to wait with nothing matching.
    /// If none is in line, the next to come gets in.
    ///
    /// A node may have nothing to send, so each one in front of that sender gets a turn too.
    pub(crate) fn admit_one(&self, held: &Held) -> Admitted {
        let (mut inner, mut admitted) = (self.lock(), Admitted::default());
        let len = inner.len(held);
        while !inner.has_arrivals()
            && let Some(gate) = inner.gate().filter(|gate| gate.bound.overflow() == Overflow::Wait)
        {
            if gate.is_capped(len) && !gate.line.is_empty() {
                admitted.overflowed = true;
                break;
            }
            let Some((_, waiter)) = gate.line.pop_first() else {
                gate.starving = true;
                break;
            };
            inner.admit(waiter, 1, held, &mut admitted);
        }
        admitted
    }

    /// Puts another node in line.
    pub(crate) fn knock(&self, grant: Grant, held: &Held) -> Admitted {
        let mut inner = self.lock();
        let len = inner.len(held);
        let Some(gate) = inner.gate() else { return Admitted::default() };
        let credit = match gate.line.is_empty() && gate.has_room(len) {
            true => gate.bound.window() / 2,
            false if gate.starving => 1,
            false => {
                gate.join(Waiter::Node(grant));
                return Admitted::default();
            }
        };
        let overflowed = gate.is_capped(len);
        Admitted { grants: vec![(grant, credit)], overflowed, ..Admitted::default() }
    }

    /// Has `bell` rung when `ticket` leaves the line, and returns whether it is still there.
    pub(crate) fn wait(&self, ticket: &Ticket, bell: Bell) -> bool {
        match self.lock().gate().and_then(|gate| gate.waiter(ticket)) {
            Some(slot) => *slot = Some(bell),
            None => return false,
        }
        true
    }

    /// Leaves the line. Returns the message, unless it has been committed.
    pub(crate) fn withdraw(&self, ticket: &Ticket) -> Option<Message> {
        let waiter = self.lock().gate().and_then(|gate| gate.leave(ticket));
        drop(waiter);
        ticket.parcel.lock().take()
    }

    /// Lets one message in out of turn, if it still waits.
    pub(crate) fn prefer(&self, ticket: &Ticket, held: &Held) -> Admitted {
        let (mut inner, mut admitted) = (self.lock(), Admitted::default());
        if let Some(waiter) = inner.gate().and_then(|gate| gate.leave(ticket)) {
            inner.admit(waiter, 0, held, &mut admitted);
        }
        admitted
    }

    /// Keeps a remote sender's message for review.
    pub(crate) fn preview(&self, preview: Preview) {
        let mut inner = self.lock();
        let weight = |preview: &Preview| preview.bytes.len() + size_of::<Preview>();
        let Some(gate) = inner.gate() else { return };
        gate.previewed_bytes += weight(&preview);
        gate.previews.push_back(preview);
        while gate.previewed_bytes > MOST_PREVIEWED
            && let Some(oldest) = gate.previews.pop_front()
        {
            gate.previewed_bytes -= weight(&oldest);
        }
    }

    /// What has come to wait since the last review.
    pub(crate) fn unreviewed(&self) -> (Vec<Ticket>, VecDeque<Preview>) {
        let mut inner = self.lock();
        let Some(gate) = inner.gate() else { return Default::default() };
        let first = std::mem::replace(&mut gate.unreviewed, gate.tickets + 1);
        let tickets = gate.line.range(first..).filter_map(|(&number, waiter)| match waiter {
            Waiter::Sender(parcel, _) => Some(Ticket { number, parcel: Arc::clone(parcel) }),
            Waiter::Node(_) => None,
        });
        let tickets = tickets.collect();
        gate.previewed_bytes = 0;
        (tickets, std::mem::take(&mut gate.previews))
    }
}
