//! The process control block.

use std::any::TypeId;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::task::Waker;

use trapline_term::{Atom, Pid, Ref};

use super::runnable::Code;
use super::ties::Life;
use crate::function::FunctionName;
use crate::mailbox::inbox::{Held, Inbox};
use crate::mailbox::list::Queue;
use crate::node::Core;
use crate::sync::Mutex;
use crate::{Node, Priority};

/// Everything that the runtime keeps for one process.
///
/// Locks are taken in this order: `queue`, `life`, then `inbox` or a peer's outbox.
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
    is_exiting: AtomicBool,
    /// Whether its [`Runnable`](super::Runnable) has been made.
    pub(super) has_code: AtomicBool,
    /// Two bits for its own priority, and above them two for the one that it is queued at.
    priority: AtomicU8,
    /// Whether there may be questions in its ties.
    pub(crate) is_asked: AtomicBool,
    /// Whether it has ever been sent a [priority message](crate::mailbox::priority).
    pub(crate) has_had_priority: AtomicBool,
    pub(super) reductions: AtomicU64,
    pub(super) code: Code,
    /// A receive holds this while it runs the process's filter and decoder, so no sender takes it.
    pub(crate) queue: Mutex<Queue>,
    pub(crate) held: Held,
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
            is_exiting: AtomicBool::new(false),
            has_code: AtomicBool::new(false),
            priority: AtomicU8::new(pack(Priority::Normal, Priority::Normal)),
            is_asked: AtomicBool::new(false),
            has_had_priority: AtomicBool::new(false),
            reductions: AtomicU64::new(0),
            code: Code::default(),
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

    pub(crate) fn is_bytecode(&self) -> bool {
        matches!(self.origin, Origin::Bytecode(..))
    }

    #[inline]
    pub(crate) fn priority(&self) -> Priority {
        unpack(self.priority.load(Relaxed)).0
    }

    pub(crate) fn set_priority(&self, priority: Priority) -> Priority {
        let previous = self.priority();
        if priority != previous {
            self.change_priorities(|own, queued| {
                (priority, if queued > own { queued.max(priority) } else { priority })
            });
        }
        previous
    }

    /// The priority that it is queued at: its own, or that of a process that waits for its answer.
    #[inline]
    pub(crate) fn queue_priority(&self) -> Priority {
        unpack(self.priority.load(Relaxed)).1
    }

    /// Has it queued at `priority`, or at its own if that is higher.
    pub(crate) fn borrow_priority(&self, priority: Priority) {
        self.change_priorities(|own, _| (own, own.max(priority)));
    }

    pub(crate) fn has_borrowed_priority(&self) -> bool {
        let (own, queued) = unpack(self.priority.load(Relaxed));
        queued > own
    }

    fn change_priorities(&self, change: impl Fn(Priority, Priority) -> (Priority, Priority)) {
        let _ = self.priority.fetch_update(Relaxed, Relaxed, |bits| {
            let (own, queued) = unpack(bits);
            let (own, queued) = change(own, queued);
            Some(pack(own, queued))
        });
    }

    #[inline]
    pub(crate) fn is_exiting(&self) -> bool {
        self.is_exiting.load(Acquire)
    }

    pub(super) fn set_exiting(&self) {
        self.is_exiting.store(true, Release);
    }

    /// Whether `waker` is the one that this process's scheduler polls it with.
    #[inline]
    pub(crate) fn is_woken_by(&self, waker: &Waker) -> bool {
        std::ptr::addr_eq(waker.data(), self)
    }
}

fn pack(own: Priority, queued: Priority) -> u8 {
    own as u8 | (queued as u8) << 2
}

#[inline]
fn unpack(bits: u8) -> (Priority, Priority) {
    (Priority::ALL[usize::from(bits & 3)], Priority::ALL[usize::from(bits >> 2 & 3)])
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
