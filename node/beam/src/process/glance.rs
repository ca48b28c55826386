//! What others can see of a process, and ask of it. It answers whenever it is polled, even in a trap.

use tokio::sync::oneshot;
use trapline_runtime::Node;
use trapline_runtime::internal::{self, Guest};
use trapline_term::{Pid, TermRef};

use super::{Machine, Stack, Traits};
use crate::instruction::Label;

/// A process that isn't running.
pub(crate) struct Glance<'a> {
    pub(crate) guest: &'a Guest,
    /// The instruction that it goes on with.
    pub(crate) pc: Label,
    pub(crate) stack: &'a Stack,
    /// A map, or `[]`.
    pub(crate) dictionary: TermRef<'a>,
    /// The words in its young and its old generation.
    pub(crate) heap_words: (usize, usize),
    pub(crate) collections: u32,
    pub(crate) traits: Traits,
    pub(crate) is_hibernating: bool,
    pub(crate) wishes: Wishes,
}

/// What the process is to do as soon as it can.
#[derive(Default)]
pub(crate) struct Wishes {
    pub(crate) collect: bool,
    /// Let go of the persistent terms that have been replaced.
    pub(crate) unpin: bool,
    pub(crate) save_calls: Option<u16>,
}

type Question = Box<dyn FnOnce(&mut Glance<'_>) + Send>;

/// Has a process on this node run `look`, if it is a bytecode process and is alive until then.
pub(crate) fn glance<T: Send + 'static>(
    node: &Node,
    pid: Pid,
    look: impl FnOnce(&mut Glance<'_>) -> T + Send + 'static,
) -> impl Future<Output = Option<T>> {
    let (tell, told) = oneshot::channel();
    let question: Question = Box::new(|glance| drop(tell.send(look(glance))));
    internal::ask(node, pid, Box::new(question));
    async { told.await.ok() }
}

impl Glance<'_> {
    /// What it takes beyond what the runtime counts, without its large binaries.
    pub(crate) fn bytes(&self) -> usize {
        let (young, old) = self.heap_words;
        size_of::<Machine>() + (young + old + self.stack.capacity()) * size_of::<usize>()
    }

    #[inline]
    pub(super) fn answer(&mut self) {
        if self.guest.is_asked() {
            let questions = self.guest.questions().into_iter();
            questions.filter_map(|any| any.downcast::<Question>().ok()).for_each(|ask| ask(self));
        }
    }
}
