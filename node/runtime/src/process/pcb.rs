//! The process control block, and who may touch each of its fields.
//!
//! | Field | Who |
//! |---|---|
//! | `inbox` | Senders and the owner, under its lock |
//! | `state` | Anyone, under its lock. Signals take effect here |
//! | `origin`, `message_type`, `node` | Nobody changes them |
//! | `serial` | The owner, or a task that has borrowed it |
//! | `header` | Its flags: see [`Flag`]. Its code and reductions: the scheduler in whose slice it is |
//! | `queue` | Whoever receives or withdraws a message, under its lock. Never a sender |
//! | `counts` | Written under the lock of `inbox` or `queue`, and read by anyone |
//!
//! Locks are taken in this order: `queue`, `state`, then `inbox`, a connection's buffer or the timers.
//! The locks that order a connection's signals and its changes of phase come before all of those.

use std::any::TypeId;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use futures_util::task::{ArcWake, waker_ref};
use trapline_term::{Pid, Ref};
use trapline_types::{Origin, Reason, panic_reason};

use super::{Core, Node, State, exit, reference_by};
use crate::base::debug_as;
use crate::base::sync::Mutex;
use crate::mailbox::{Counts, Inbox, Limit, MailboxRef, Owner, Queue};
use crate::scheduler::{Body, Flag, Header, Runnable, Schedulers, Task, Wait, slice};

/// Everything that the runtime keeps for one process.
// `repr(C)` keeps what senders write a cache line away from what the receiver writes.
#[repr(C)]
pub struct Pcb {
    pub(crate) inbox: Inbox<Runnable<Self>>,
    pub(super) state: Mutex<State>,
    pub origin: Origin,
    message_type: fn() -> TypeId,
    pub(crate) node: Node,
    serial: AtomicU64,
    pub header: Header,
    queue: Mutex<Queue>,
    pub(crate) counts: Counts,
}

/// The lane of all code outside processes, which counts as one sender.
pub(crate) const OUTSIDE: u64 = 0;

impl Pcb {
    #[inline(always)]
    pub(super) fn new(node: Node, id: u64, origin: Origin, message_type: fn() -> TypeId) -> Self {
        let (inbox, header, (state, queue, counts)) =
            (Inbox::new(), Header::new(id), Default::default());
        Self { inbox, state, origin, message_type, node, serial: 1.into(), header, queue, counts }
    }

    /// The process that this code runs in.
    #[inline]
    pub fn current() -> Option<Arc<Self>> {
        Self::with_current(Arc::clone)
    }

    #[inline]
    pub(crate) fn with_current<R>(look: impl FnOnce(&Arc<Self>) -> R) -> Option<R> {
        slice::with(|slice| slice.task.downcast_ref().map(look))?
    }

    #[inline]
    pub fn node(&self) -> &Node {
        &self.node
    }

    #[inline]
    pub fn core(&self) -> &Core {
        &self.node.core
    }

    #[inline]
    pub fn mailbox(self: &Arc<Self>) -> MailboxRef<'_, Self> {
        MailboxRef(self)
    }

    #[inline]
    pub fn pid(&self) -> Pid {
        self.core().pid(self.header.id)
    }

    /// A number for a new monitor, alias or unlink. They count from 1.
    #[inline]
    pub fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Relaxed)
    }

    /// The reference of its monitor or alias `serial`.
    #[inline]
    pub fn reference(&self, serial: u64) -> Ref {
        reference_by(self.pid(), serial)
    }

    /// The serial of a reference, if this process made it.
    #[inline]
    pub fn serial_of(&self, reference: Ref) -> Option<u64> {
        let (maker, serial) = self.core().open_reference(reference)?;
        (maker == self.header.id).then_some(serial)
    }

    /// Whether an `M` can be moved into its mailbox as it is.
    pub fn takes<M: 'static>(&self) -> bool {
        (self.message_type)() == TypeId::of::<M>()
    }

    /// Whether it is a task's mailbox, whose code runs outside any slice.
    pub fn is_mailbox(&self) -> bool {
        matches!(self.origin, Origin::Mailbox)
    }

    pub fn is_interpreted(&self) -> bool {
        matches!(self.origin, Origin::Interpreted(..))
    }

    /// Whether it has begun to exit, and so must do nothing more.
    #[inline]
    pub fn is_exiting(&self) -> bool {
        self.header.has(Flag::Exiting)
    }

    /// The sender that its signals keep their order under, on a connection. A mailbox's task also
    /// sends as outside code, and the two must not overtake each other.
    pub(crate) fn lane(&self) -> u64 {
        if self.is_mailbox() { OUTSIDE } else { self.header.id }
    }

    /// Gives the exit reason, if the code has ended.
    #[inline]
    fn poll(self: &Arc<Self>, body: &mut Body) -> Option<Reason> {
        let (waker, mut ended) = (waker_ref(self), None);
        let poll = || {
            if let Poll::Ready(reason) = body.as_mut().poll(&mut Context::from_waker(&waker)) {
                ended = Some(reason);
            }
        };
        let reason = match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(()) => ended?,
            Err(panic) => panic_reason(&*panic),
        };
        if !reason.is_normal() && !reason.is_shutdown() {
            self.report_crash(&reason);
        }
        Some(reason)
    }
}

/// The lane of the code that is running.
#[inline]
pub(crate) fn current_lane() -> u64 {
    Pcb::with_current(|process| process.lane()).unwrap_or(OUTSIDE)
}

impl Task for Pcb {
    #[inline]
    fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    fn schedulers(&self) -> &Schedulers<Self> {
        &self.core().schedulers
    }

    #[inline]
    fn run(self: &Arc<Self>, body: &mut Option<Body>) {
        self.inbox.begin_slice(&self.counts);
        let ended = body.as_mut().filter(|_| !self.is_exiting()).and_then(|body| self.poll(body));
        if ended.is_some() || self.is_exiting() {
            self.finish(body.take(), ended.unwrap_or(Reason::KILLED));
        }
        exit::run_held();
    }

    #[inline]
    #[expect(unsafe_code)]
    fn park(runnable: Runnable<Self>, wait: Wait, expects_mail: bool) -> Option<Runnable<Self>> {
        // SAFETY: `runnable` keeps the block alive, in this frame or in the park slot. Nobody can
        // take it from there before the inbox is unlocked, which is the last use of the block here.
        let Self { inbox, counts, .. } = unsafe { &*Arc::as_ptr(runnable.task()) };
        inbox.lock().park(runnable, wait, expects_mail, counts)
    }

    fn abandon(self: &Arc<Self>, body: Option<Body>) {
        self.finish(body, Reason::KILLED);
    }
}

impl Owner for Pcb {
    #[inline]
    fn inbox(&self) -> &Inbox<Runnable<Self>> {
        &self.inbox
    }

    #[inline]
    fn queue(&self) -> &Mutex<Queue> {
        &self.queue
    }

    #[inline]
    fn counts(&self) -> &Counts {
        &self.counts
    }

    #[cold]
    fn reached(self: &Arc<Self>, limit: Limit) {
        let (pid, function) = (self.pid(), self.origin);
        match limit {
            Limit::Dropped => {
                self.inbox.lock().extras().dropped += 1;
                self.core().counters.mailbox_dropped.fetch_add(1, Relaxed);
            }
            _ if self.is_exiting() => {}
            Limit::Length => {
                let messages = self.mailbox().size().0;
                tracing::error!(%pid, %function, messages, "killed a process whose mailbox overflowed");
                self.kill(Reason::MAILBOX_OVERFLOW);
            }
            Limit::Memory => {
                let limit = self.mailbox().memory_limit();
                tracing::error!(%pid, %function, limit, "killed a process whose mailbox passed its memory limit");
                self.kill(Reason::KILLED);
            }
        }
    }
}

impl ArcWake for Pcb {
    fn wake_by_ref(process: &Arc<Self>) {
        process.mailbox().wake_owner();
    }
}

impl PartialEq for Pcb {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

// Every process pays for every byte, idle or not.
const _: () = assert!(size_of::<Pcb>() <= 304);

debug_as! { [] Pcb, |it| ("Process({})", it.pid()); }
