//! Mailboxes.
//!
//! ```text
//!           push           fetch                  scan
//! senders ───────▶ inbox ────────▶ private queue ──────▶ receive
//!                                   tried ▲ untried
//!                                    save pointer
//! ```
//!
//! Senders append to the inbox. The owner splices that onto its private queue when it runs out, and
//! scans the queue with a save pointer. A message that doesn't match stays where it is.
//!
//! | Module | What it does |
//! |---|---|
//! | [`scan`], [`receive`] | Selective receive, and its futures. Start here |
//! | [`inbox`], [`berth`] | The senders' side, and where a process lies until one of them wakes it |
//! | [`list`] | Messages, and the linked lists that both queues are |
//! | [`form`], [`reader`] | Decoding a message only when a scan reaches it |
//! | [`bound`], [`gate`], [`admission`] | A limit on the length, the line of senders at it, and what becomes of them |
//! | [`withdrawal`] | Taking back a message that has not been received |
//! | [`priority`] | Erlang's priority messages |
//! | [`visitor`] | A Rust function that reads the mailbox of its bytecode caller |

pub(crate) mod admission;
pub(crate) mod berth;
pub(crate) mod bound;
pub(crate) mod form;
pub(crate) mod gate;
pub(crate) mod inbox;
pub(crate) mod list;
pub(crate) mod priority;
pub(crate) mod reader;
pub(crate) mod receive;
pub(crate) mod scan;
pub(crate) mod visitor;
pub(crate) mod withdrawal;

use std::sync::Arc;

use self::gate::Entry;
use self::inbox::{Pushed, Queued, Sleepers, Stopped, Wakers};
use self::list::Message;
use crate::process::Pcb;
use crate::scheduler::{reductions, slice};
use crate::{Mark, Reason};

/// A sender pays a reduction for this many messages in the receiver's backlog, up to a cap. So the
/// further a receiver falls behind, the shorter its senders' slices are.
const BACKLOG_PER_REDUCTION: usize = 8;
const MOST_FOR_BACKLOG: usize = 200;

impl Pcb {
    /// Appends a message past any bound and wakes the process, or gives the message back if it is
    /// exiting.
    #[inline]
    pub(crate) fn deliver(self: &Arc<Self>, message: Message) -> Result<(), Message> {
        self.follow_up(self.push(message))
    }

    /// The half of a delivery that may be done under a lock.
    #[inline]
    pub(crate) fn push(&self, message: Message) -> Pushed {
        self.inbox.push(message, &self.held, || Entry::Exempt)
    }

    /// The half that may not.
    #[inline]
    pub(crate) fn follow_up(self: &Arc<Self>, pushed: Pushed) -> Result<(), Message> {
        pushed.map(|queued| self.queued(queued)).map_err(|stopped| self.give_back(*stopped))
    }

    #[cold]
    fn give_back(self: &Arc<Self>, stopped: Stopped) -> Message {
        match stopped {
            Stopped::OverLimit(message) => {
                self.kill_for_memory();
                message
            }
            Stopped::Closed(message) => message,
            _ => unreachable!("the bound stops no message that is exempt from it"),
        }
    }

    #[inline(always)]
    fn queued(&self, Queued { backlog, wake }: Queued) {
        reductions::spend((backlog / BACKLOG_PER_REDUCTION).min(MOST_FOR_BACKLOG));
        self.wake_sleepers(wake);
    }

    #[inline(always)]
    pub(crate) fn wake_sleepers(&self, Sleepers { owner, others }: Sleepers) {
        self.enqueue(owner);
        if !others.is_empty() {
            self.wake_others(others);
        }
    }

    #[inline(never)]
    fn wake_others(&self, others: Wakers) {
        if self.is_mailbox() { slice::defer(|| others.wake()) } else { others.wake() }
    }

    /// Whether a receive in the current slice may wait without locking anything. If so, the end of
    /// the slice sees to its wake-up.
    #[inline]
    pub(crate) fn waits_for_first_message(&self) -> bool {
        self.held.seems_idle() && !self.is_exiting() && slice::expect_mail_for(self)
    }

    pub(crate) fn enforce_memory_limit(self: &Arc<Self>) {
        if self.inbox.exceeds_limit(&self.held) {
            self.kill_for_memory();
        }
    }

    #[cold]
    fn kill_for_memory(self: &Arc<Self>) {
        tracing::error!(
            pid = %self.pid(), function = %self.origin, limit = self.inbox.memory_limit(),
            "killed a process whose mailbox passed its memory limit"
        );
        self.kill(Reason::KILLED);
    }

    pub(crate) fn mark(&self) -> Mark {
        let mut queue = self.queue.lock();
        let _ = self.inbox.fetch(&mut queue, &self.held, None);
        Mark(queue.mark_end())
    }

    /// Removes the messages that the monitor `id` sent.
    pub(crate) fn flush_monitor(self: &Arc<Self>, id: u64) {
        let mut queue = self.queue.lock();
        let _ = self.inbox.fetch(&mut queue, &self.held, None);
        self.fetch_priority(&mut queue);
        queue.seek(0);
        let mut flushed = Vec::new();
        while let Some(stamp) = queue.current().map(|cell| cell.stamp()) {
            reductions::spend(1);
            if stamp.monitor == form::monitor_stamp(id) {
                flushed.push(queue.unlink());
            } else {
                queue.advance();
            }
        }
        self.make_room(&queue);
        drop(queue);
        drop(flushed);
        self.withdraw_set_aside(.., |message| message.stamp().monitor == form::monitor_stamp(id));
    }

    /// Closes the mailbox and drops all that is in it.
    pub(crate) fn empty_mailbox(self: &Arc<Self>) {
        let (arrivals, sleepers, line) = self.inbox.drain();
        let queue = std::mem::take(&mut *self.queue.lock());
        sleepers.wake();
        line.into_iter().for_each(|line| self.let_go(line));
        drop((queue, arrivals));
    }
}
