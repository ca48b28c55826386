//! An activation's place in its shard's table, and what becomes of the messages that it leaves unread.

use std::iter::from_fn;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use trapline_runtime::Process;
use trapline_runtime::internal::behaviours::{Failures, Pcb, Reader, Refusal, core};

use super::Entity;
use super::delivery::{Inbound, read_all};
use super::shard::Identity;
use super::slot::Backlog;

/// Casts outlast this many activations in a row that end before their first message.
const MOST_FALSE_STARTS: u8 = 20;
/// The pause after such an activation.
const RESTART_AFTER: Duration = Duration::from_millis(250);

/// It gives the place up even if its process is killed before it has run.
pub(super) struct Resident {
    pub(super) identity: Identity,
    pub(super) mailbox: Process<Inbound>,
    /// It counts this activation too, until that has begun.
    false_starts: AtomicU8,
}

impl Resident {
    pub(super) fn new<E: Entity>(pcb: Arc<Pcb>, identity: Identity, false_starts: u8) -> Self {
        let mailbox = Process { pcb, reader: Reader { decoder: None, read: read_all::<E> } };
        Self { identity, mailbox, false_starts: AtomicU8::new(false_starts + 1) }
    }

    /// How long to wait before loading the state.
    pub(super) fn pause(&self) -> Option<Duration> {
        (self.false_starts.load(Relaxed) > 1).then_some(RESTART_AFTER)
    }

    /// Notes that the activation has come as far as a message.
    #[inline]
    pub(super) fn begin(&self) {
        self.false_starts.store(0, Relaxed);
    }

    /// Logs a failure, and gives what it means for a request that has not been handled.
    pub(super) fn report(&self, why: Refusal) -> Refusal {
        let kind = self.identity.tenure.kind();
        match why {
            Refusal::Failed(why) => {
                kind.crashes.fetch_add(1, Relaxed);
                core(&kind.node).extension::<Failures>().count_crash();
                if let Some(unlogged) = kind.log.allow() {
                    let unlogged = (unlogged > 0).then_some(unlogged);
                    tracing::error!(entity = %self.identity, pid = %self.mailbox.pid(), why, unlogged, "an entity failed");
                }
                Refusal::Rejected(why)
            }
            Refusal::Interrupted(why) => Refusal::Unavailable(why),
            other => other,
        }
    }

    /// Brings the next messages of the backlog into the mailbox.
    pub(super) fn refill(&self) {
        self.identity.with_slot(&self.mailbox.pcb, |slot| {
            let backlog = slot.take_backlog();
            slot.feed(backlog);
        });
    }

    /// Shows all that is unread to `work`, under the shard's lock. The activation can read no more then.
    pub(super) fn with_unread(&self, work: impl FnOnce(&mut Backlog)) {
        self.identity.with_slot(&self.mailbox.pcb, |slot| {
            put_back(from_fn(|| self.mailbox.try_receive()), slot.backlog());
            work(slot.backlog());
        });
    }

    /// Leaves the table. What is unread goes to a new activation, but calls get the `refusal` if there
    /// is one.
    pub(super) fn hand_over(&self, refusal: Option<Refusal>) {
        self.depart(from_fn(|| self.mailbox.try_receive()), refusal);
    }

    fn depart(&self, unread: impl Iterator<Item = Inbound>, refusal: Option<Refusal>) {
        let (false_starts, mut refused) = (self.false_starts.load(Relaxed), Backlog::new());
        let gives_up = false_starts >= MOST_FALSE_STARTS;
        self.identity.depart(&self.mailbox.pcb, false_starts, |backlog| {
            put_back(unread, backlog);
            if gives_up || refusal.is_some() {
                (refused, *backlog) =
                    take(backlog).into_iter().partition(|it| gives_up || it.is_call());
            }
        });
        let kind = self.identity.tenure.kind();
        for message in refused {
            let Inbound::Delivery(delivery) = message else { continue };
            let why = refusal.clone().unwrap_or_else(|| Refusal::Unavailable(kind.why()));
            kind.turn_down(delivery.ticket, why);
        }
    }
}

/// Puts the deliveries of a mailbox before those of its backlog.
fn put_back(unread: impl Iterator<Item = Inbound>, backlog: &mut Backlog) {
    let is_delivery = |message: &Inbound| matches!(message, Inbound::Delivery(_));
    let unread: Vec<_> = unread.filter(is_delivery).collect();
    unread.into_iter().rev().for_each(|message| backlog.push_front(message));
    while backlog.pop_front_if(|message| !is_delivery(message)).is_some() {}
}

/// An activation that is killed loses only the message that it was handling.
impl Drop for Resident {
    fn drop(&mut self) {
        let salvaged = std::iter::once_with(|| self.mailbox.pcb.mailbox().salvage());
        self.depart(salvaged.flatten().filter_map(|mut message| message.take()), None);
    }
}
