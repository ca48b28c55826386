//! A selective receive in the steps that bytecode takes: look, skip, remove and wait.

use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep_until};
use trapline_term::heap::unshare;
use trapline_term::{Term, TermRef};

use super::Guest;
use crate::mailbox::form;
use crate::mailbox::inbox::{FIRST_NUMBER, Fetched, Sleeper};
use crate::mailbox::list::{Lent, Message, Queue};
use crate::process::Wait;
use crate::scheduler::{reductions, slice};

/// How far a receive has come, and its timeout.
#[derive(Default)]
pub struct SavePointer {
    /// The number of the first message not skipped.
    from: u64,
    /// Where to go on after the priority messages, or 0 until this receive has turned to those.
    resume_at: u64,
    deadline: Option<Instant>,
    has_waited: bool,
    /// It outlasts its receive, and serves each later one whose deadline is no earlier. If it fires
    /// too soon, the process wakes and sets another. So a process that makes call after call sets
    /// a timer once for each length of the timeout, and not once for each call.
    timer: Option<Pin<Box<Sleep>>>,
}

/// The message that a receive is matching. It is out of the queue, so no other reader of the mailbox
/// can change or free it. Give it to [`Guest::skip`], [`Guest::remove`] or [`Guest::put_back`].
#[must_use = "the message is lost unless it is given back"]
pub struct Peeked(Lent<Term>);

impl Peeked {
    /// The term. It has no clone, so a heap that [adopts](trapline_term::heap::Alloc::adopt) it later
    /// leaves it where it is.
    #[inline]
    pub fn term(&mut self) -> TermRef<'_> {
        Term::as_ref(self.0.value())
    }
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
        (self.from, self.resume_at, self.deadline, self.has_waited) = (0, 0, None, false);
    }

    /// Whether a [reset](Self::reset) would change anything.
    #[inline]
    pub fn is_under_way(&self) -> bool {
        self.from | self.resume_at != 0 || self.has_waited
    }

    /// Gives this receive more time, if it has a timeout.
    pub fn postpone(&mut self, by: Duration) {
        self.deadline = self.deadline.and_then(|deadline| deadline.checked_add(by));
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
    #[inline]
    pub fn peek(&self, pointer: &mut SavePointer) -> Option<Peeked> {
        let pcb = &self.pcb;
        if pcb.has_had_priority_messages() {
            self.allow_for_priority(pointer);
        }
        if pcb.waits_for_first_message() {
            return None;
        }
        let mut queue = pcb.queue.lock();
        queue.seek(pointer.from);
        loop {
            if let Some(mut message) = queue.lend() {
                pointer.from = message.number();
                pcb.held.count_scans(1);
                unshare(message.value());
                return Some(Peeked(message));
            }
            if queue.current().is_none() {
                if pcb.held.is_gated() {
                    pcb.admit_one();
                }
                match pcb.inbox.fetch(&mut queue, &pcb.held, Some(Sleeper::Owner)) {
                    Fetched::More => continue,
                    Fetched::Closed | Fetched::Nothing => return None,
                }
            }
            self.convert(&mut queue);
        }
    }

    /// Leaves a copy of the message in its place, and gives the original. The receive can go on to
    /// skip or remove it as if it still had it.
    #[cold]
    pub fn put_back(&self, Peeked(mut message): Peeked) -> Term {
        let copy = Term::as_ref(message.value()).to_term();
        let original = std::mem::replace(message.value(), copy);
        self.pcb.queue.lock().restore(message);
        original
    }

    /// Moves past the message that was last [looked at](Guest::peek), and then past those that are
    /// `unwanted`, for a reduction each. It may stop before any message.
    #[inline]
    pub fn skip(
        &self,
        pointer: &mut SavePointer,
        peeked: Option<Peeked>,
        mut unwanted: impl FnMut(TermRef<'_>) -> bool,
    ) {
        /// Few enough that a slice hardly passes its budget.
        const AT_ONCE: usize = 256;

        let mut queue = self.pcb.queue.lock();
        if let Some(Peeked(message)) = peeked {
            queue.restore(message);
        }
        pointer.from += 1;
        queue.seek(pointer.from);
        let (skipped, last) = queue.advance_while(AT_ONCE, |term: &Term| unwanted(term.as_ref()));
        pointer.from = last.map_or(pointer.from, |number| number + 1);
        self.pcb.held.count_scans(skipped);
        reductions::spend(skipped);
    }

    /// A priority message goes before the save pointer and every marker. So a receive tries those
    /// messages at its start and whenever one has come, and then goes on from where it was.
    #[cold]
    fn allow_for_priority(&self, pointer: &mut SavePointer) {
        let mut queue = self.pcb.queue.lock();
        if self.pcb.fetch_priority(&mut queue) || pointer.resume_at == 0 {
            pointer.resume_at = pointer.resume_at.max(pointer.from).max(FIRST_NUMBER);
            pointer.from = 0;
        }
        queue.seek(pointer.from);
        if queue.current().is_none_or(|cell| cell.stamp().number >= FIRST_NUMBER) {
            pointer.from = pointer.from.max(pointer.resume_at);
        }
    }

    /// Takes the message that was last looked at, which ends the receive. One that was
    /// [put back](Guest::put_back) is dropped, since its original has been given out.
    #[inline]
    pub fn remove(&self, pointer: &mut SavePointer, peeked: Option<Peeked>) -> Option<Term> {
        let mut queue = self.pcb.queue.lock();
        let term = match peeked {
            Some(Peeked(message)) => queue.consume(message),
            None => {
                remove_numbered(&mut queue, pointer.from);
                None
            }
        };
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
        let Some(Peeked(message)) = self.peek(&mut pointer) else {
            return pointer.poll_timeout(cx);
        };
        self.pcb.queue.lock().restore(message);
        Poll::Ready(())
    }

    /// The count and the bytes of the messages in the mailbox.
    pub fn mailbox_size(&self) -> (usize, usize) {
        self.pcb.inbox.size(&self.pcb.held)
    }

    /// Shows each message in the mailbox to `look`, which must not use the mailbox.
    pub fn each_message(&self, mut look: impl FnMut(&Term)) {
        self.remove_first(|message| {
            look(message);
            false
        });
    }

    /// Drops the first message that `matches`, for a reduction each that is tried.
    pub fn remove_first(&self, mut matches: impl FnMut(&Term) -> bool) {
        let mut queue = self.pcb.queue.lock();
        let _ = self.pcb.inbox.fetch(&mut queue, &self.pcb.held, None);
        self.pcb.fetch_priority(&mut queue);
        queue.seek(0);
        while let Some(cell) = queue.current() {
            reductions::spend(1);
            match cell.slot::<Term>().and_then(|slot| slot.as_ref()).map(&mut matches) {
                Some(true) => {
                    queue.unlink();
                    return self.pcb.make_room(&queue);
                }
                Some(false) => queue.advance(),
                None => self.convert(&mut queue),
            }
        }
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

#[cold]
fn remove_numbered(queue: &mut Queue, number: u64) {
    queue.seek(number);
    if queue.current().is_some_and(|cell| cell.stamp().number == number) {
        queue.unlink();
    }
}

impl fmt::Debug for Peeked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Peeked").field(&self.0.number()).finish()
    }
}

impl fmt::Debug for SavePointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavePointer").field(&self.from).finish()
    }
}
