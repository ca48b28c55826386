//! Looking inside a bytecode process. Only it can read its heap, so it is asked.
//!
//! An asker of `High` or `Max` priority lends that until the answer, or it could wait for ever behind
//! processes that it outranks.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Release};

use trapline_term::Pid;

use super::Guest;
use crate::process::Pcb;
use crate::scheduler::slice;
use crate::{Node, Priority};

/// Whatever the interpreter asks its processes. It is dropped if the process exits first.
pub type Question = Box<dyn Any + Send>;

/// Leaves a question for a process, and wakes it. Returns whether it is a live bytecode process of
/// this node.
pub fn ask(node: &Node, pid: Pid, question: Question) -> bool {
    node.core.process(pid).is_some_and(|process| process.is_bytecode() && process.ask(question))
}

impl Pcb {
    /// Returns whether the process is still there.
    pub(super) fn ask(&self, question: Question) -> bool {
        let Some(mut ties) = self.ties() else { return false };
        ties.get().questions.push(question);
        self.is_asked.store(true, Release);
        let lent = slice::with(|slice| slice.process.priority())
            .filter(|asker| *asker > self.queue_priority().max(Priority::Normal))
            .inspect(|asker| self.borrow_priority(*asker));
        drop(ties);
        match self.inbox.wake_owner(&self.held) {
            None if lent.is_some() => self.core().schedulers.promote(self),
            woken => self.enqueue(woken),
        }
        true
    }
}

impl Guest {
    /// Whether there may be questions, or the process may be suspended.
    #[inline]
    pub fn is_asked(&self) -> bool {
        self.pcb.is_asked.load(Acquire)
    }

    /// Whether the process has been queued at the priority of one that waits for its answer.
    pub fn has_borrowed_priority(&self) -> bool {
        self.pcb.has_borrowed_priority()
    }

    /// Takes the questions that are waiting, and goes back to the process's own priority.
    pub fn questions(&self) -> Vec<Question> {
        let Some(mut ties) = self.pcb.ties() else { return Vec::new() };
        self.pcb.is_asked.store(ties.get().suspensions > 0, Release);
        self.pcb.borrow_priority(Priority::Low);
        std::mem::take(&mut ties.get().questions)
    }
}
