//! The process control block, and one slice of a process's life.

use std::any::TypeId;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use futures_util::task::{ArcWake, waker_ref};
use trapline_term::{Atom, Pid, Ref};

use super::state::{AfterSlice, AfterWake, State};
use super::ties::Life;
use crate::function::FunctionName;
use crate::mailbox::inbox::{Held, Inbox};
use crate::mailbox::list::Queue;
use crate::node::Core;
use crate::scheduler::reductions;
use crate::scheduler::slice::Slice;
use crate::sync::Mutex;
use crate::{Node, Priority, Reason};

/// The code of a process, which ends in its exit reason.
pub type Body = Pin<Box<dyn Future<Output = Reason> + Send>>;

/// Everything that the runtime keeps for one process.
///
/// Locks are taken in this order: `run`, `queue`, `life`, then `inbox` or a peer's outbox.
/// `repr(C)` keeps what senders write (`inbox`) a cache line away from what the receiver writes.
#[repr(C)]
pub(crate) struct Pcb {
    pub(crate) inbox: Inbox,
    pub(super) life: Mutex<Life>,
    pub(crate) origin: Origin,
    message_type: fn() -> TypeId,
    pub(crate) id: u64,
    pub(crate) node: Node,
    /// Numbers this process's monitors, aliases and unlinks.
    serial: AtomicU64,
    pub(super) state: State,
    priority: AtomicU8,
    /// Whether there may be questions in its ties.
    pub(crate) is_asked: AtomicBool,
    /// Whether it has ever been sent a [priority message](crate::mailbox::priority).
    pub(crate) has_had_priority: AtomicBool,
    pub(super) reductions: AtomicU64,
    /// These two are held while the process's own code runs.
    pub(super) run: Mutex<Run>,
    pub(crate) queue: Mutex<Queue>,
    pub(crate) held: Held,
}

pub(super) struct Run {
    pub(super) body: Option<Body>,
    pub(super) wait: Wait,
}

/// Why a process gave up its last slice.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Wait {
    /// It is new, or was preempted.
    Scheduler,
    Message,
    Reply,
    Trap(&'static &'static str),
    /// It awaits something that isn't the runtime's.
    Future,
}

/// What a process was started with.
#[derive(Debug, Clone, Copy)]
pub enum Origin {
    /// A function with the `process` attribute.
    Function(&'static FunctionName),
    /// A closure or a plain function, by its type's name.
    Closure(fn() -> &'static str),
    /// A function in bytecode: its module, name and arity.
    Bytecode(Atom, Atom, u8),
    /// Nothing: it is the mailbox of a tokio task.
    Mailbox,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(name) => name.fmt(f),
            Self::Closure(name) => f.write_str(name()),
            Self::Bytecode(module, name, arity) => write!(f, "{module:?}:{name:?}/{arity}"),
            Self::Mailbox => f.write_str("mailbox"),
        }
    }
}

impl Pcb {
    pub(super) fn new(node: Node, id: u64, origin: Origin, message_type: fn() -> TypeId) -> Self {
        Self {
            inbox: Inbox::default(),
            life: Mutex::new(Life::Alive { ties: None, group_leader: None }),
            origin,
            message_type,
            id,
            node,
            serial: AtomicU64::new(1),
            state: match origin {
                Origin::Mailbox => State::waiting(),
                _ => State::woken(),
            },
            priority: AtomicU8::new(Priority::Normal as u8),
            is_asked: AtomicBool::new(false),
            has_had_priority: AtomicBool::new(false),
            reductions: AtomicU64::new(0),
            run: Mutex::new(Run { body: None, wait: Wait::Scheduler }),
            queue: Mutex::default(),
            held: Held::default(),
        }
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.node.core
    }

    pub(crate) fn pid(&self) -> Pid {
        self.core().pid(self.id)
    }

    #[inline]
    pub(crate) fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Relaxed)
    }

    /// The reference of this process's monitor or alias `serial`.
    pub(crate) fn reference(&self, serial: u64) -> Ref {
        self.core().reference(self.id, serial)
    }

    /// Whether an `M` can be moved into the mailbox as it is.
    pub(crate) fn takes<M: 'static>(&self) -> bool {
        (self.message_type)() == TypeId::of::<M>()
    }

    pub(crate) fn is_mailbox(&self) -> bool {
        matches!(self.origin, Origin::Mailbox)
    }

    #[inline]
    pub(crate) fn priority(&self) -> Priority {
        Priority::ALL[usize::from(self.priority.load(Relaxed) & 3)]
    }

    pub(crate) fn set_priority(&self, priority: Priority) -> Priority {
        let previous = self.priority();
        self.priority.store(priority as u8, Relaxed);
        previous
    }

    #[inline]
    pub(crate) fn is_exiting(&self) -> bool {
        self.state.is_exiting()
    }

    /// Whether `waker` is the one that this process's scheduler polls it with.
    #[inline]
    pub(crate) fn is_woken_by(&self, waker: &Waker) -> bool {
        std::ptr::addr_eq(waker.data(), self)
    }

    #[inline]
    pub(crate) fn wake(self: &Arc<Self>) {
        if self.state.wake() == AfterWake::Enqueue {
            self.core().schedulers.enqueue(Arc::clone(self));
        }
    }

    /// Gives a new process its code, and queues it if there still are schedulers.
    pub(crate) fn launch(self: &Arc<Self>, body: Body) {
        if self.is_exiting() && self.core().is_closed() {
            return self.finish(Some(body), Reason::SHUTDOWN);
        }
        self.run.lock().body = Some(body);
        self.core().schedulers.enqueue(Arc::clone(self));
    }

    /// Runs the process until it waits, is preempted or exits.
    #[inline]
    pub(crate) fn run(self: &Arc<Self>, slice: &Slice) -> AfterSlice {
        self.state.begin();
        let mut run = self.run.lock();
        let polled = match &mut run.body {
            Some(body) if !self.is_exiting() => self.poll(body),
            _ => Poll::Pending,
        };
        let reductions = self.reductions.load(Relaxed) + reductions::spent_in(slice);
        self.reductions.store(reductions, Relaxed);
        if polled.is_pending() && !self.is_exiting() {
            run.wait = slice.wait.get();
            drop(run);
            return self.state.end();
        }
        let body = run.body.take();
        drop(run);
        self.finish(body, if let Poll::Ready(reason) = polled { reason } else { Reason::KILLED });
        AfterSlice::Leave
    }

    #[inline]
    fn poll(self: &Arc<Self>, body: &mut Body) -> Poll<Reason> {
        let waker = waker_ref(self);
        let poll = || body.as_mut().poll(&mut Context::from_waker(&waker));
        let polled = catch_unwind(AssertUnwindSafe(poll))
            .unwrap_or_else(|panic| Poll::Ready(Reason::from_panic(&*panic)));
        if let Poll::Ready(reason) = &polled
            && !reason.is_normal()
            && !reason.is_shutdown()
        {
            self.report_crash(reason);
        }
        polled
    }
}

impl ArcWake for Pcb {
    fn wake_by_ref(process: &Arc<Self>) {
        Pcb::wake(process);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every process pays for every byte, idle or not.
    #[test]
    #[cfg(target_pointer_width = "64")]
    fn a_process_control_block_stays_small() {
        assert_eq!(size_of::<Pcb>(), 304);
    }
}
