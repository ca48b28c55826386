//! The slice in progress on this thread, through which a runtime call finds its task.

use std::any::Any;
use std::cell::Cell;
use std::ptr;
use std::task::Waker;

use parking_lot::Mutex;

use super::{Header, reductions};

thread_local! {
    /// Null outside [`Slice::enter`]. A `scoped_tls` key would cost a call on every use.
    static SLICE: Cell<*const Slice<'static>> = const { Cell::new(ptr::null()) };
}

/// What the slices of one turn share. It has no type parameter, since a thread-local can't.
pub(super) struct Turn<'a> {
    /// The address of the node's schedulers, and this one's index among them.
    pub(super) schedulers: usize,
    pub(super) index: usize,
    pub(super) budget: i64,
    pub(super) deferred: &'a Deferred,
    /// Whether a `Max` task is in the queue.
    pub(super) has_max: &'a dyn Fn() -> bool,
}

pub(crate) struct Slice<'a> {
    pub(super) turn: &'a Turn<'a>,
    /// An `Arc` of the task.
    pub(crate) task: &'a dyn Any,
    pub(super) header: &'a Header,
    /// Reductions handed to the thread's counter so far.
    pub(super) granted: Cell<i64>,
    /// What the task will be waiting for if this slice ends now.
    pub(super) wait: Cell<Wait>,
    /// Whether a receive has found the mailbox empty without parking, which the slice's end does.
    pub(super) expects_mail: Cell<bool>,
}

/// Puts back the slice that was current, also when a panic passes.
struct Outer(*const Slice<'static>);

impl Drop for Outer {
    #[inline]
    fn drop(&mut self) {
        SLICE.set(self.0);
    }
}

impl<'a> Slice<'a> {
    #[inline]
    pub(super) fn new(turn: &'a Turn<'a>, task: &'a dyn Any, header: &'a Header) -> Self {
        let (granted, expects_mail) = Default::default();
        Self { turn, task, header, granted, wait: Cell::new(Wait::FUTURE), expects_mail }
    }

    /// Runs `work` as this slice, and returns the reductions that it has spent.
    #[inline]
    pub(super) fn enter(&self, work: impl FnOnce()) -> u64 {
        let _outer = Outer(SLICE.replace(ptr::from_ref(self).cast()));
        reductions::metered(self, work)
    }
}

#[inline]
pub(crate) fn is_active() -> bool {
    !SLICE.get().is_null()
}

/// Looks at the current slice, if this code runs in a process.
#[expect(unsafe_code)]
#[inline]
pub(crate) fn with<R>(look: impl FnOnce(&Slice) -> R) -> Option<R> {
    // SAFETY: the pointer is set only while `enter` borrows its slice further up this thread's
    // stack, and the reference can't leave `look`.
    unsafe { SLICE.get().as_ref() }.map(look)
}

/// The index of the scheduler that this code runs on, if it is one of `schedulers`.
#[inline]
pub fn index_among<S>(schedulers: &S) -> Option<usize> {
    let address = ptr::from_ref(schedulers).addr();
    with(|slice| (slice.turn.schedulers == address).then_some(slice.turn.index))?
}

/// What a task awaits, as `ps` shows it: one of the constants, or a trap's name. It takes one word.
#[derive(Debug, Clone, Copy)]
pub struct Wait(pub(super) &'static &'static str);

static NOT_TRAPS: [&str; 4] = ["scheduler", "message", "reply", "future"];

impl Wait {
    /// It is new, or was preempted.
    pub(crate) const SCHEDULER: Self = Self(&NOT_TRAPS[0]);
    pub const MESSAGE: Self = Self(&NOT_TRAPS[1]);
    pub(crate) const REPLY: Self = Self(&NOT_TRAPS[2]);
    /// It awaits something that isn't the runtime's.
    pub const FUTURE: Self = Self(&NOT_TRAPS[3]);

    #[inline]
    pub(crate) fn is_trap(self) -> bool {
        !NOT_TRAPS.as_ptr_range().contains(&std::ptr::from_ref(self.0))
    }

    #[inline]
    pub(crate) fn is(self, constant: Self) -> bool {
        std::ptr::eq(self.0, constant.0)
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

impl Default for Wait {
    fn default() -> Self {
        Self::SCHEDULER
    }
}

/// Records what the current task is about to wait for.
#[inline]
pub fn note(wait: Wait) {
    with(|slice| slice.wait.set(wait));
}

/// Takes back a [`note`] when its future is dropped, since what is awaited next may leave none.
#[inline]
pub(crate) fn retract(is_own: impl FnOnce(Wait) -> bool) {
    with(|slice| slice.wait.update(|wait| if is_own(wait) { Wait::FUTURE } else { wait }));
}

/// If the slice is `task`'s, has any message wake it after the slice, and returns `true`.
#[inline]
pub(crate) fn expect_mail_for(task: &Header) -> bool {
    let expect = |slice: &Slice| ptr::eq(slice.header, task).then(|| slice.expects_mail.set(true));
    with(expect).flatten().is_some()
}

/// The wakes that a scheduler's tasks have put off until the end of its turn.
#[derive(Default)]
pub(super) struct Deferred(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Deferred {
    /// Returns whether there were any.
    pub(super) fn run(&self) -> bool {
        let wakes = std::mem::take(&mut *self.0.lock());
        let any = !wakes.is_empty();
        wakes.into_iter().for_each(|wake| wake());
        any
    }
}

/// Runs `wake` when the scheduler's turn ends, or at once outside a slice.
///
/// This is how a process wakes or spawns a tokio task. Woken at once, the task would sit in this
/// thread's LIFO slot for as long as the process hogged it. The watchdog can run a deferred wake, and
/// one wake of a connection's task serves a whole turn's sends.
pub fn defer(wake: impl FnOnce() + Send + 'static) {
    if is_active() {
        with(|slice| slice.turn.deferred.0.lock().push(Box::new(wake)));
    } else {
        wake();
    }
}

/// A waker that is [deferred](defer) if it belongs to a plain tokio task and not to a process.
pub(crate) struct TaskWaker {
    waker: Waker,
    is_tokios: bool,
}

impl TaskWaker {
    #[inline]
    pub(crate) fn new(waker: &Waker) -> Self {
        Self { waker: waker.clone(), is_tokios: !is_active() }
    }

    #[inline]
    pub(crate) fn wake(self) {
        if self.is_tokios { defer(|| self.waker.wake()) } else { self.waker.wake() }
    }
}
