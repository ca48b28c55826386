//! Selective receive.
//!
//! A scan holds only the number of the first message that it has not tried. So dropping it loses
//! nothing, a new arrival doesn't rescan the old ones, and several scans can share a mailbox.

use std::task::{Context, Poll, ready};

use trapline_term::Term;

use super::form::Decoder;
use super::inbox::{Fetched, Sleeper};
use super::list::{Message, Queue, Stamp};
use super::reader::{Read, Reader};
use super::visitor;
use crate::Process;
use crate::process::Wait;
use crate::scheduler::reductions::{self, Checkpoint};
use crate::scheduler::slice;

/// Chooses the messages that a receive takes.
pub trait Filter<M> {
    /// The slot is full, and must be left so. It is lent whole, so that patterns can bind by value.
    fn accepts(&mut self, slot: &mut Option<M>) -> bool;

    /// Whether the accepted message goes on counting as in the mailbox.
    #[inline]
    fn sets_aside(&mut self, _: Stamp) -> bool {
        false
    }
}

/// The filter of a receive that takes any message.
#[derive(Debug, Clone, Copy)]
pub struct AnyMessage;

impl<M> Filter<M> for AnyMessage {
    #[inline]
    fn accepts(&mut self, _: &mut Option<M>) -> bool {
        true
    }
}

impl<M, F: FnMut(&M) -> bool> Filter<M> for F {
    #[inline]
    fn accepts(&mut self, slot: &mut Option<M>) -> bool {
        slot.as_ref().is_some_and(self)
    }
}

/// Why a scan ended without a message.
pub(crate) enum Missed {
    /// It has tried all that it was to try.
    NoMatch,
    Exiting,
}

pub(crate) struct Scan<'a, M, F> {
    pub(crate) process: &'a Process<M>,
    filter: F,
    /// The number of the first message not tried yet.
    pub(crate) from: u64,
    /// Whether waiting lets senders past the bound.
    pub(crate) stretches_bound: bool,
    parked_as: Option<u32>,
    checkpoint: Checkpoint,
}

impl<'a, M: Send + 'static, F: Filter<M>> Scan<'a, M, F> {
    #[inline]
    pub(crate) fn new(process: &'a Process<M>, filter: F) -> Self {
        let checkpoint = Checkpoint::new();
        Self { process, filter, from: 0, stretches_bound: true, parked_as: None, checkpoint }
    }

    /// Looks for a match, waiting for one unless `until` gives a number to stop before.
    #[inline]
    pub(crate) fn poll(&mut self, cx: &Context<'_>, until: Option<u64>) -> Poll<Result<M, Missed>> {
        let pcb = &self.process.pcb;
        if until.is_none() && pcb.is_woken_by(cx.waker()) && pcb.waits_for_first_message() {
            slice::note(Wait::MESSAGE);
            return Poll::Pending;
        }
        let mut queue = pcb.queue.lock();
        queue.seek(self.from);
        loop {
            if pcb.is_exiting() {
                return Poll::Ready(Err(Missed::Exiting));
            }
            let Some(number) = queue.current().map(|cell| cell.stamp().number) else {
                if until.is_none() && self.stretches_bound && pcb.held.is_gated() {
                    pcb.admit_one();
                }
                let sleeper = until.is_none().then(|| match pcb.is_woken_by(cx.waker()) {
                    true => Sleeper::Owner,
                    false => Sleeper::Other(cx.waker(), &mut self.parked_as),
                });
                match pcb.inbox.fetch(&mut queue, &pcb.held, sleeper) {
                    Fetched::More => {}
                    Fetched::Closed => return Poll::Ready(Err(Missed::Exiting)),
                    Fetched::Nothing if until.is_some() => return self.no_match(cx),
                    Fetched::Nothing => {
                        slice::note(Wait::MESSAGE);
                        return Poll::Pending;
                    }
                }
                continue;
            };
            if until.is_some_and(|until| number >= until) {
                return self.no_match(cx);
            }
            ready!(self.checkpoint.pass(cx));
            self.from = number + 1;
            if let Some(message) = self.try_current(&mut queue) {
                return Poll::Ready(Ok(message));
            }
        }
    }

    /// Finding nothing is a preemption point too, or a polling loop would have none.
    fn no_match(&mut self, cx: &Context<'_>) -> Poll<Result<M, Missed>> {
        self.checkpoint.pass(cx).map(|()| Err(Missed::NoMatch))
    }

    /// Looks through what has arrived, without giving way.
    pub(crate) fn now(mut self) -> Option<M> {
        let pcb = &self.process.pcb;
        let mut queue = pcb.queue.lock();
        let mut fetched = false;
        queue.seek(0);
        while !pcb.is_exiting() {
            reductions::spend(1);
            if queue.current().is_some() {
                if let Some(message) = self.try_current(&mut queue) {
                    return Some(message);
                }
            } else if std::mem::replace(&mut fetched, true)
                || pcb.inbox.fetch(&mut queue, &pcb.held, None) != Fetched::More
            {
                break;
            }
        }
        None
    }

    /// Takes the message at the save pointer if it matches, and moves past it if not.
    #[inline]
    fn try_current(&mut self, queue: &mut Queue) -> Option<M> {
        self.process.pcb.held.count_scans(1);
        let cell = queue.current()?;
        let stamp = cell.stamp();
        let Some(slot) = cell.slot::<M>() else {
            return self.convert_current(queue);
        };
        if !self.filter.accepts(slot) {
            queue.advance();
            return None;
        }
        let value = slot.take();
        queue.unlink();
        self.taken(queue, stamp);
        value
    }

    #[inline]
    fn taken(&mut self, queue: &mut Queue, stamp: Stamp) {
        match self.filter.sets_aside(stamp) {
            true => queue.keep_counting(stamp.size),
            false => self.process.pcb.make_room(queue),
        }
    }

    /// The same for a message in another form. If it stays, it stays converted.
    fn convert_current(&mut self, queue: &mut Queue) -> Option<M> {
        let Process { pcb, reader } = self.process;
        if let Reader::Visiting(decoder) = reader {
            return self.visit_current(queue, *decoder);
        }
        if reader.skips(queue.current()?) {
            queue.advance();
            return None;
        }
        let mut original = queue.unlink()?;
        let on_arrival = *original.stamp();
        let mut converted = match reader.read(&mut original, pcb) {
            Read::Value(value) => {
                let mut slot = Some(value);
                if self.filter.accepts(&mut slot) {
                    self.taken(queue, on_arrival);
                    return slot;
                }
                Message::new(slot?, 0)
            }
            Read::Foreign(message) => message,
            Read::Unreadable => {
                pcb.make_room(queue);
                return None;
            }
        };
        *converted.stamp() = *original.stamp();
        queue.insert(converted);
        queue.advance();
        if original.stamp().size > on_arrival.size {
            pcb.held.update(queue);
            pcb.enforce_memory_limit();
        }
        None
    }

    /// The same in a [caller's mailbox](visitor), where a message that stays must stay as it is.
    #[cold]
    fn visit_current(&mut self, queue: &mut Queue, decoder: Option<Decoder<M>>) -> Option<M> {
        let pcb = &self.process.pcb;
        let cell = queue.current()?;
        let stamp = cell.stamp();
        let Some(Some(term)) = cell.slot::<Term>() else {
            return if pcb.unpack_current(queue) { self.try_current(queue) } else { None };
        };
        let mut copy = decoder
            .and_then(|decoder| visitor::decode_copy(Term::as_ref(term), decoder, &pcb.node));
        if copy.is_some() && self.filter.accepts(&mut copy) {
            queue.unlink();
            self.taken(queue, stamp);
            return copy;
        }
        visitor::drop_copy(copy, &pcb.node);
        queue.advance();
        None
    }
}

impl<M, F> Drop for Scan<'_, M, F> {
    #[inline]
    fn drop(&mut self) {
        slice::retract(|wait| wait.is(Wait::MESSAGE));
        if let Some(key) = self.parked_as {
            self.process.pcb.inbox.unpark(key);
        }
    }
}
