//! What a scheduler runs, and the right to run it.
//!
//! A task's code lies in its [`Header`] with no lock around it. That is sound because only a
//! [`Runnable`] reaches the code, through `&mut self`, and a header gives out at most one.
#![expect(unsafe_code)]

use std::cell::UnsafeCell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use trapline_types::{Priority, Reason};

use super::{Schedulers, Wait, numbered, reductions, slice};

/// The code of a process, which ends in its exit reason.
pub type Body = Pin<Box<dyn Future<Output = Reason> + Send>>;

/// What the schedulers need of a process.
pub trait Task: Send + Sync + Sized + 'static {
    /// The task's own header, which is the same on every call.
    fn header(&self) -> &Header;

    fn schedulers(&self) -> &Schedulers<Self>;

    /// Polls `body` once. A task that ends leaves `None` there.
    fn run(self: &Arc<Self>, body: &mut Option<Body>);

    /// Keeps the task until something wakes it, or gives it back if something has already.
    fn park(runnable: Runnable<Self>, wait: Wait, expects_mail: bool) -> Option<Runnable<Self>>;

    /// Ends a task that no scheduler will run again.
    fn abandon(self: &Arc<Self>, body: Option<Body>);
}

/// The schedulers' part of a task.
#[derive(Default)]
pub struct Header {
    /// Counts up from 1, and is never used again.
    pub id: u64,
    /// Two bits for the task's priority, two for the one that it is queued at, then the [`Flag`]s.
    flags: AtomicU32,
    pub(super) reductions: AtomicU64,
    body: UnsafeCell<Option<Body>>,
}

// SAFETY: one thread at a time reaches the body, as the module's header says, and it is `Send`.
unsafe impl Sync for Header {}

/// A bit in a task's word of flags. Any thread may read one.
#[derive(Clone, Copy)]
pub enum Flag {
    /// Its `Runnable` has been made.
    HasCode = 1 << 4,
    /// It runs no further than its next preemption point. Nobody clears this.
    Exiting = 1 << 5,
    /// It has a request to look at before it runs on. This changes under its relations' lock.
    Interrupted = 1 << 6,
}

impl Header {
    pub(crate) fn new(id: u64) -> Self {
        Self { id, flags: pack(Priority::Normal, Priority::Normal).into(), ..Self::default() }
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.load(Acquire) & flag as u32 != 0
    }

    /// Sets or clears `flag`, and returns whether it was set.
    #[inline]
    pub fn set(&self, flag: Flag, is_on: bool) -> bool {
        match is_on {
            true => self.flags.fetch_or(flag as u32, AcqRel) & flag as u32 != 0,
            false => self.flags.fetch_and(!(flag as u32), AcqRel) & flag as u32 != 0,
        }
    }

    #[inline]
    pub fn priority(&self) -> Priority {
        unpack(self.flags.load(Relaxed)).0
    }

    /// The priority that it is queued at: its own, or a higher one that it has borrowed.
    #[inline]
    pub fn queue_priority(&self) -> Priority {
        unpack(self.flags.load(Relaxed)).1
    }

    /// Sets its own priority, and returns the old one.
    pub fn set_priority(&self, priority: Priority) -> Priority {
        let previous = self.priority();
        if priority != previous {
            self.change_priorities(|own, queued| {
                pack(priority, if queued > own { queued.max(priority) } else { priority })
            });
        }
        previous
    }

    /// Has it queued at `priority`, or at its own if that is higher.
    pub fn borrow_priority(&self, priority: Priority) {
        self.change_priorities(|own, _| pack(own, own.max(priority)));
    }

    fn change_priorities(&self, change: impl Fn(Priority, Priority) -> u32) {
        let _ = self.flags.fetch_update(AcqRel, Acquire, |bits| {
            let (own, queued) = unpack(bits);
            Some(bits & !0b1111 | change(own, queued))
        });
    }

    /// Whether the calling code runs in this task's slice.
    #[inline]
    pub fn is_current(&self) -> bool {
        slice::with(|slice| std::ptr::eq(slice.header, self)) == Some(true)
    }

    pub fn reductions(&self) -> u64 {
        self.reductions.load(Relaxed) + if self.is_current() { reductions::spent() } else { 0 }
    }
}

fn pack(own: Priority, queued: Priority) -> u32 {
    own as u32 | (queued as u32) << 2
}

#[inline]
fn unpack(bits: u32) -> (Priority, Priority) {
    (numbered(bits), numbered(bits >> 2))
}

/// The right to run a task. It is one word, so it passes from waker to queue in a register.
pub struct Runnable<T>(Arc<T>);

impl<T: Task> Runnable<T> {
    /// Gives a task its code, unless it has had some.
    pub(crate) fn new(task: &Arc<T>, body: Body) -> Option<Self> {
        let is_first = !task.header().set(Flag::HasCode, true);
        let mut runnable = is_first.then(|| Self(Arc::clone(task)))?;
        *runnable.open().1 = Some(body);
        Some(runnable)
    }

    pub(crate) fn task(&self) -> &Arc<T> {
        &self.0
    }

    pub(super) fn open(&mut self) -> (&Arc<T>, &mut Option<Body>) {
        // SAFETY: this is the header's only `Runnable`, and is borrowed for as long as the result.
        (&self.0, unsafe { &mut *self.0.header().body.get() })
    }

    pub(super) fn abandon(mut self) {
        let (task, body) = self.open();
        task.abandon(body.take());
    }
}
