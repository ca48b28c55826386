//! Looking inside a bytecode process. Only it can read its heap, so it is asked.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Release};

use trapline_term::Pid;

use super::Guest;
use crate::Node;

/// Whatever the interpreter asks its processes. It is dropped if the process exits first.
pub type Question = Box<dyn Any + Send>;

/// Leaves a question for a process, and wakes it. Returns whether it is a live bytecode process of
/// this node.
pub fn ask(node: &Node, pid: Pid, question: Question) -> bool {
    let Some(process) = node.core.process(pid) else { return false };
    let Some(mut ties) = process.ties().filter(|_| process.is_bytecode()) else {
        return false;
    };
    ties.get().questions.push(question);
    drop(ties);
    process.is_asked.store(true, Release);
    process.wake();
    true
}

impl Guest {
    /// Whether there may be questions, or the process may be suspended.
    #[inline]
    pub fn is_asked(&self) -> bool {
        self.pcb.is_asked.load(Acquire)
    }

    /// Takes the questions that are waiting.
    pub fn questions(&self) -> Vec<Question> {
        let Some(mut ties) = self.pcb.ties() else { return Vec::new() };
        self.pcb.is_asked.store(ties.get().suspensions > 0, Release);
        std::mem::take(&mut ties.get().questions)
    }
}
