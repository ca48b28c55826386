//! What others can see of a process, and ask of it. It answers whenever it is polled, even in a trap.

use tokio::sync::oneshot;
use trapline_runtime::Node;
use trapline_runtime::internal::{self, Guest};
use trapline_term::{Pid, TermRef};

use super::flags::Attributes;
use super::instruction::Label;
use super::stack::Stack;

/// A process that isn't running.
pub(crate) struct ProcessView<'a> {
    pub(crate) guest: &'a Guest,
    /// The instruction that it goes on with.
    pub(crate) pc: Label,
    pub(crate) stack: &'a Stack,
    /// A map, or `[]`.
    pub(crate) dictionary: TermRef<'a>,
    /// The words in its young and its old generation.
    pub(crate) heap_words: (usize, usize),
    /// What it takes besides its heap and its stack.
    pub(crate) fixed_bytes: usize,
    pub(crate) collections: u32,
    pub(crate) attributes: Attributes,
    pub(crate) is_hibernating: bool,
    pub(crate) requests: Requests,
}

/// What the process is to do as soon as it can.
#[derive(Default)]
pub(crate) struct Requests {
    pub(crate) collect: bool,
    /// Let go of the persistent terms that have been replaced.
    pub(crate) unpin: bool,
    pub(crate) save_calls: Option<u16>,
}

type SystemTask = Box<dyn FnOnce(&mut ProcessView<'_>) + Send>;

/// Has a process on this node run `look`, if it is a bytecode process and is alive until then.
pub(crate) fn system_task<T: Send + 'static>(
    node: &Node,
    pid: Pid,
    look: impl FnOnce(&mut ProcessView<'_>) -> T + Send + 'static,
) -> impl Future<Output = Option<T>> {
    let (tell, told) = oneshot::channel();
    let task: SystemTask = Box::new(|view| drop(tell.send(look(view))));
    internal::ask(node, pid, Box::new(task));
    async { told.await.ok() }
}

impl ProcessView<'_> {
    /// What it takes beyond what the runtime counts, without its large binaries.
    pub(crate) fn bytes(&self) -> usize {
        let (young, old) = self.heap_words;
        self.fixed_bytes + (young + old + self.stack.capacity()) * size_of::<usize>()
    }

    #[inline]
    pub(crate) fn answer(&mut self) {
        if self.guest.is_asked() {
            let questions = self.guest.questions().into_iter();
            questions.filter_map(|any| any.downcast::<SystemTask>().ok()).for_each(|ask| ask(self));
        }
    }
}

impl<'a> ProcessView<'a> {
    /// The terms on the stack, and the dictionary.
    #[expect(unsafe_code)]
    pub(crate) fn roots(&self) -> Vec<TermRef<'a>> {
        // SAFETY: they are roots, and no collection can happen while the stack is borrowed.
        self.stack.terms().map(|slot| unsafe { slot.term() }).chain([self.dictionary]).collect()
    }
}
