//! A selective receive in the steps that bytecode takes: look, skip, remove and wait.

use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep_until};
use trapline_term::heap::{Slot, unshare};
use trapline_term::{Term, TermRef};

use super::Guest;
use crate::mailbox::form;
use crate::mailbox::inbox::{Fetched, Sleeper};
use crate::mailbox::list::{Message, Queue};
use crate::process::Wait;
use crate::scheduler::{reductions, slice};

/// How far a receive has come, and its timeout.
#[derive(Default)]
pub struct SavePointer {
    /// The number of the first message not skipped.
    from: u64,
    deadline: Option<Instant>,
    has_waited: bool,
    /// It outlasts its receive, and serves each later one whose deadline is no earlier. If it fires
    /// too soon, the process wakes and sets another. So a process that makes call after call sets
    /// a timer once for each length of the timeout, and not once for each call.
    timer: Option<Pin<Box<Sleep>>>,
}

impl SavePointer {
    /// Has the next receive start where the mailbox [once ended](Guest::end_of_mailbox).
    #[inline]
    pub fn seek(&mut self, number: u64) {
        self.from = number;
    }

    /// Ends a receive: back to the front, with no timeout.
    #[inline]
    pub fn reset(&mut self) {
        (self.from, self.deadline, self.has_waited) = (0, None, false);
    }

    /// Gives this receive a timeout, unless it has one.
    #[inline]
    pub fn limit_to(&mut self, timeout: Duration) {
        self.deadline = self.deadline.or_else(|| Instant::now().checked_add(timeout));
    }

    /// Whether this receive has [polled its timeout](Self::poll_timeout) before.
    #[inline]
    pub fn has_waited(&self) -> bool {
        self.has_waited
    }

    /// Is ready if the timeout has expired. Otherwise the process is woken by that, or by a message
    /// if its last [look](Guest::peek) found none. `cx` must have the same waker each time.
    #[inline]
    pub fn poll_timeout(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.has_waited = true;
        let expired = match self.deadline {
            Some(deadline) => self.poll_timer(cx, deadline),
            None => {
                // A process that may wait for ever keeps no timer, and isn't woken by one.
                self.timer = None;
                Poll::Pending
            }
        };
        if expired.is_pending() {
            slice::note(Wait::MESSAGE);
        }
        expired
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        let timer = match &mut self.timer {
            // It has the waker from its first poll.
            Some(timer) if timer.deadline() <= deadline && !timer.is_elapsed() => {
                return Poll::Pending;
            }
            Some(timer) if timer.deadline() == deadline => timer,
            timer => timer.insert(Box::pin(sleep_until(deadline))),
        };
        // A poll that tokio's budget has cut short would leave the timer without a waker.
        pin!(unconstrained(timer)).poll(cx)
    }
}

impl Guest {
    /// The message at the save pointer, if there is one. If not, the next to come wakes the process.
    ///
    /// The term stays where it is until the process ends, and a heap that
    /// [adopts](trapline_term::heap::Alloc::adopt) it after [`Guest::remove`] won't copy it.
    #[inline]
    pub fn peek(&self, pointer: &mut SavePointer) -> Option<Slot> {
        let pcb = &self.pcb;
        if pcb.waits_for_first_message() {
            return None;
        }
        let mut queue = pcb.queue.lock();
        queue.seek(pointer.from);
        loop {
            let Some(cell) = queue.current() else {
                if pcb.held.is_gated() {
                    pcb.admit_one();
                }
                match pcb.inbox.fetch(&mut queue, &pcb.held, Some(Sleeper::Owner)) {
                    Fetched::More => continue,
                    Fetched::Closed | Fetched::Nothing => return None,
                }
            };
            pointer.from = cell.stamp().number;
            match cell.slot::<Term>() {
                Some(Some(term)) => {
                    pcb.held.count_scans(1);
                    unshare(term);
                    return Some(term.as_ref().into());
                }
                _ => self.convert(&mut queue),
            }
        }
    }

    /// Moves past the message that was last [looked at](Guest::peek), and then past those that are
    /// `unwanted`, for a reduction each. It may stop before any message.
    #[inline]
    pub fn skip(&self, pointer: &mut SavePointer, mut unwanted: impl FnMut(TermRef<'_>) -> bool) {
        /// Few enough that a slice hardly passes its budget.
        const AT_ONCE: usize = 128;

        let mut queue = self.pcb.queue.lock();
        pointer.from += 1;
        queue.seek(pointer.from);
        let (skipped, last) = queue.advance_while(AT_ONCE, |term: &Term| unwanted(term.as_ref()));
        pointer.from = last.map_or(pointer.from, |number| number + 1);
        self.pcb.held.count_scans(skipped);
        reductions::spend(skipped);
    }

    /// Whether a [look](Guest::peek) must be preceded by [`Guest::fetch_priority_messages`].
    #[inline]
    pub fn has_had_priority_messages(&self) -> bool {
        self.pcb.has_had_priority_messages()
    }

    /// Puts those that have arrived in their place, which may be behind any save pointer. Returns
    /// whether there were any.
    pub fn fetch_priority_messages(&self) -> bool {
        self.pcb.fetch_priority(&mut self.pcb.queue.lock())
    }

    /// Takes the message that was last looked at, which ends the receive.
    #[inline]
    pub fn remove(&self, pointer: &mut SavePointer) -> Option<Term> {
        let mut queue = self.pcb.queue.lock();
        queue.seek(pointer.from);
        let term = queue.unlink().and_then(|mut message| message.take());
        self.pcb.make_room(&queue);
        pointer.reset();
        term
    }

    /// Stands for the place behind all the messages that are there now.
    pub fn end_of_mailbox(&self) -> u64 {
        self.pcb.mark().0
    }

    /// Is ready when the mailbox isn't empty.
    pub fn poll_message(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut pointer = SavePointer::default();
        self.fetch_priority_messages();
        if self.peek(&mut pointer).is_some() { Poll::Ready(()) } else { pointer.poll_timeout(cx) }
    }

    /// Copies of all the messages in the mailbox.
    pub fn messages(&self) -> Vec<Term> {
        let (mut queue, mut all) = (self.pcb.queue.lock(), Vec::new());
        let _ = self.pcb.inbox.fetch(&mut queue, &self.pcb.held, None);
        self.pcb.fetch_priority(&mut queue);
        queue.seek(0);
        while let Some(cell) = queue.current() {
            match cell.slot::<Term>() {
                Some(Some(term)) => {
                    all.push(term.as_ref().to_term());
                    queue.advance();
                }
                _ => self.convert(&mut queue),
            }
        }
        all
    }

    /// Makes a term of the message at the save pointer, or drops it if it is corrupt.
    #[inline(never)]
    fn convert(&self, queue: &mut Queue) {
        let Some(mut original) = queue.unlink() else { return };
        let size_on_arrival = original.stamp().size;
        let Some(term) = form::convert(&mut original, &self.pcb, self.reader.decoder()) else {
            return self.pcb.make_room(queue);
        };
        let mut converted = Message::new(term, 0);
        *converted.stamp() = *original.stamp();
        queue.insert(converted);
        if original.stamp().size > size_on_arrival {
            self.pcb.held.update(queue);
            self.pcb.enforce_memory_limit();
        }
    }
}

impl fmt::Debug for SavePointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavePointer").field(&self.from).finish()
    }
}
