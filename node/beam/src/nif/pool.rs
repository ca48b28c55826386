//! The threads for C code that may not run on a scheduler. All the nodes of an OS process share them,
//! as they share the libraries.

use std::cell::Cell;
use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{mem, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;
use trapline_runtime::internal::beam::{Pcb, as_trap};
use trapline_term::heap::Heap;

use crate::vm::Context;

/// What `enif_thread_type` says.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) enum ThreadType {
    Other,
    Scheduler,
    DirtyCpu,
    DirtyIo,
}

thread_local! {
    static TYPE: Cell<ThreadType> = const { Cell::new(ThreadType::Other) };
}

impl ThreadType {
    pub(super) fn current() -> Self {
        if Pcb::current().is_some() { Self::Scheduler } else { TYPE.get() }
    }

    /// Has this thread pass for one of this type during `work`.
    pub(super) fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = TYPE.replace(self);
        let result = work();
        TYPE.set(outer);
        result
    }
}

pub(super) static DIRTY_CPU: Pool = Pool::new("trapline-dirty-cpu", ThreadType::DirtyCpu, || {
    thread::available_parallelism().map_or(1, NonZero::get)
});
/// It has as many threads as OTP has by default.
pub(super) static DIRTY_IO: Pool = Pool::new("trapline-dirty-io", ThreadType::DirtyIo, || 10);
/// One thread, so that libraries are loaded and unloaded one at a time, in the order of the requests.
pub(super) static CALLBACKS: Pool = Pool::new("trapline-nif", ThreadType::Scheduler, || 1);

/// Threads that start when they are first needed.
pub(super) struct Pool {
    name: &'static str,
    kind: ThreadType,
    limit: fn() -> usize,
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many more threads may start, once that is known.
    spare: Option<usize>,
    idle: usize,
}

impl Pool {
    const fn new(name: &'static str, kind: ThreadType, limit: fn() -> usize) -> Self {
        let state = Mutex::new(State { jobs: VecDeque::new(), spare: None, idle: 0 });
        Self { name, kind, limit, state, has_work: Condvar::new() }
    }

    pub(super) fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.jobs.push_back(Box::new(job));
        let spare = *state.spare.get_or_insert_with(self.limit);
        if state.jobs.len() > state.idle && spare > 0 {
            let serve = || self.kind.during(|| self.serve());
            match thread::Builder::new().name(self.name.into()).spawn(serve) {
                Ok(_) => state.spare = Some(spare - 1),
                Err(error) => tracing::error!(%error, self.name, "a thread for NIFs can't start"),
            }
        }
        self.has_work.notify_one();
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            if let Some(job) = state.jobs.pop_front() {
                MutexGuard::unlocked(&mut state, job);
            } else {
                state.idle += 1;
                self.has_work.wait(&mut state);
                state.idle -= 1;
            }
        }
    }

    /// Runs `work` here with the process's heap, while the process waits.
    ///
    /// The heap moves to the job and comes back with the result. So nothing is copied, and a kill takes
    /// effect at once and yet frees no term under running C. The process's system tasks may read its
    /// terms meanwhile, since those don't change.
    pub(super) async fn run<T: Send + 'static>(
        &'static self,
        cx: &mut Context<'_>,
        work: impl FnOnce(&mut Heap) -> T + Send + 'static,
    ) -> T {
        // SAFETY: the job never collects. It always sends the heap back, so that is dropped only
        // after this future has been, and the process with it.
        let home = unsafe { cx.heap.as_heap() };
        let (mut heap, (sender, receiver)) = (mem::take(home), oneshot::channel());
        self.submit(move || {
            let result = catch_unwind(AssertUnwindSafe(|| work(&mut heap)));
            drop(sender.send((heap, result)));
        });
        let result;
        (*home, result) = as_trap(&"nif", receiver).await.expect("a pool runs every job");
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
