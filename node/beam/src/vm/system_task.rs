//! System tasks: work that one process has another do, since only that one may read its heap. A
//! process runs its tasks whenever it is polled, even in a trap.

use tokio::sync::oneshot;
use trapline_runtime::Node;
use trapline_runtime::internal::{self, Guest};
use trapline_term::{Pid, TermRef};

use super::flags::Attributes;
use super::instruction::Label;
use super::stack::Stack;

/// What a system task sees of the process that runs it, whose bytecode is stopped meanwhile.
pub(crate) struct ProcessView<'a> {
    pub(crate) guest: &'a Guest,
    /// The instruction that it goes on with.
    pub(crate) pc: Label,
    pub(crate) stack: &'a Stack,
    /// A map, or `[]`.
    pub(crate) dictionary: TermRef<'a>,
    /// The words in its young and its old generation.
    pub(crate) heap_words: (usize, usize),
    /// The bytes that the process takes besides its heap and its stack.
    pub(crate) fixed_bytes: usize,
    pub(crate) collections: u32,
    pub(crate) attributes: Attributes,
    pub(crate) is_hibernating: bool,
    pub(crate) requests: Requests,
}

/// What system tasks leave for their process to do, once its heap is no longer borrowed.
#[derive(Default)]
pub(crate) struct Requests {
    pub(crate) collect: bool,
    /// Let go of the persistent terms that have been replaced.
    pub(crate) unpin: bool,
    pub(crate) save_calls: Option<u16>,
}

type SystemTask = Box<dyn FnOnce(&mut ProcessView<'_>) + Send>;

/// Has a process on this node run `look` as a system task. `None` if it is no bytecode process, or
/// exits first.
pub(crate) fn system_task<T: Send + 'static>(
    node: &Node,
    pid: Pid,
    look: impl FnOnce(&mut ProcessView<'_>) -> T + Send + 'static,
) -> impl Future<Output = Option<T>> {
    let (sender, receiver) = oneshot::channel();
    let task: SystemTask = Box::new(|view| drop(sender.send(look(view))));
    internal::ask(node, pid, Box::new(task));
    async { receiver.await.ok() }
}

impl ProcessView<'_> {
    /// The process's memory beyond what the runtime counts, without its large binaries.
    pub(crate) fn bytes(&self) -> usize {
        let (young, old) = self.heap_words;
        self.fixed_bytes + (young + old + self.stack.capacity()) * size_of::<usize>()
    }

    #[inline]
    pub(crate) fn run_system_tasks(&mut self) {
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
        // SAFETY: the terms on the stack are roots, and no collection can happen while it is
        // borrowed.
        self.stack.terms().map(|slot| unsafe { slot.term() }).chain([self.dictionary]).collect()
    }
}
