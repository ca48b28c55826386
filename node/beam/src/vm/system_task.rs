//! System tasks: work that one process has another do, since only that one may read its heap. A
//! process runs its tasks whenever it is polled, even in a trap.
//!
//! A task has a priority, by default its requester's. One of `High` or `Max` lends that to the process
//! until it has run, or it could wait for ever behind processes that it outranks.

use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::oneshot;
use trapline_runtime::internal::beam::{Core, Flag, Pcb, core};
use trapline_runtime::{Dest, Node, Priority};

use crate::vm::ProcessContext;
use trapline_term::{Pid, TermRef};

use super::flags::Attributes;
use super::instruction::Label;
use super::stack::Stack;

/// What a system task sees of the process that runs it, whose bytecode is stopped meanwhile.
pub(crate) struct ProcessView<'a> {
    pub(crate) process: &'a ProcessContext,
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

/// How many `Normal` tasks run for each `Low` one while both wait, as in OTP.
const NORMAL_PER_LOW: usize = 8;

type SystemTask = Box<dyn FnOnce(&mut ProcessView<'_>) + Send>;

/// What others have asked of a process. Its flag `Interrupted` is set while there is anything.
#[derive(Default)]
pub(crate) struct Interrupts {
    tasks: Vec<(Priority, SystemTask)>,
    /// How often it has been suspended and not resumed.
    pub(crate) suspensions: usize,
}

impl Interrupts {
    pub(crate) fn is_suspended(process: &Pcb) -> bool {
        process.read(|relations| relations.local::<Self>().is_some_and(|it| it.suspensions > 0))
    }
}

/// Leaves a task for a process and wakes it. If that has exited or exits first, the task is dropped.
pub(crate) fn interrupt(
    process: &Arc<Pcb>,
    priority: Option<Priority>,
    task: SystemTask,
) -> Option<()> {
    let (header, own) = (&process.header, || Some(Pcb::current()?.header.priority()));
    let priority = priority.or_else(own).unwrap_or(Priority::Normal);
    let lent = process.update(|relations| {
        relations.local_mut::<Interrupts>().tasks.push((priority, task));
        header.set(Flag::Interrupted, true);
        (priority > header.queue_priority().max(Priority::Normal))
            .then(|| header.borrow_priority(priority))
    })?;
    if !process.mailbox().wake_owner() && lent.is_some() {
        process.core().schedulers.promote(process);
    }
    Some(())
}

/// The process that `dest` names, if it is alive. If it is exiting, this waits until it is gone.
pub(crate) async fn outlive(core: &Core, dest: Dest) -> Option<Arc<Pcb>> {
    loop {
        let process = core.local(dest)?;
        if !process.is_exiting() {
            return Some(process);
        }
        // An exiting process runs no task, and drops them last of all.
        let (task, dropped) = oneshot::channel::<()>();
        interrupt(&process, None, Box::new(|_| drop(task)))?;
        let _ = dropped.await;
    }
}

/// Has a process on this node run `look` as a system task. `None` if it is no bytecode process, or
/// exits first.
pub(crate) fn system_task<T: Send + 'static>(
    node: &Node,
    pid: Pid,
    look: impl FnOnce(&mut ProcessView<'_>) -> T + Send + 'static,
) -> impl Future<Output = Option<T>> {
    let (sender, receiver) = oneshot::channel();
    let task: SystemTask = Box::new(|view| drop(sender.send(look(view))));
    core(node).process(pid).filter(|it| it.is_interpreted()).map(|it| interrupt(&it, None, task));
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
        let pcb = &self.process.pcb;
        if pcb.header.has(Flag::Interrupted) {
            let tasks = pcb.update(|relations| {
                let Interrupts { tasks, suspensions } = relations.local_mut();
                pcb.header.set(Flag::Interrupted, *suspensions > 0);
                pcb.header.borrow_priority(Priority::Low);
                std::mem::take(tasks)
            });
            in_turn(tasks.unwrap_or_default()).for_each(|task| task(self));
        }
    }
}

/// The highest priority comes first, but `Low` tasks take turns with `Normal` ones.
fn in_turn(tasks: Vec<(Priority, SystemTask)>) -> impl Iterator<Item = SystemTask> {
    let mut queues: [VecDeque<_>; 4] = Default::default();
    tasks.into_iter().for_each(|(priority, task)| queues[priority as usize].push_back(task));
    let [mut low, mut normal, high, max] = queues;
    let mut turns = (0..=NORMAL_PER_LOW).cycle();
    let shared = std::iter::from_fn(move || match turns.next()? {
        NORMAL_PER_LOW => low.pop_front().or_else(|| normal.pop_front()),
        _ => normal.pop_front().or_else(|| low.pop_front()),
    });
    max.into_iter().chain(high).chain(shared)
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
