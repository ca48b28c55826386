//! loom models of parking and waking.
//!
//! The modules under test are the runtime's own files, compiled here against a [`sync`] that is
//! built on loom. A lost wake-up shows as a deadlock, or as a process that was never queued.

#![expect(dead_code, reason = "the models use only part of each module")]
#![expect(unreachable_pub, reason = "the modules export types from the runtime's crate")]

#[path = "../../src/mailbox/inbox.rs"]
mod inbox;
#[path = "../../src/mailbox/list.rs"]
mod list;
#[path = "../../src/scheduler/priority.rs"]
mod priority;
#[path = "../../src/scheduler/run_queue.rs"]
mod run_queue;
#[path = "../../src/mailbox/wait_queue.rs"]
mod wait_queue;

mod admitting;
mod receiving;
mod scheduling;
mod sync;

/// The paths by which those modules reach the rest of the runtime.
mod base {
    pub(crate) mod sync {
        pub(crate) use crate::sync::*;
    }
}

mod scheduler {
    pub(crate) mod slice {
        use std::task::Waker;

        pub(crate) type Wait = ();

        pub(crate) struct TaskWaker(Waker);

        impl TaskWaker {
            pub(crate) fn new(waker: &Waker) -> Self {
                Self(waker.clone())
            }

            pub(crate) fn wake(self) {
                self.0.wake();
            }
        }
    }
}

type SetAside = ();

/// Stands for the right to run a process.
#[derive(Debug, PartialEq)]
struct Runnable;

/// For models with too many interleavings to try them all: tries those with up to three preemptions.
fn bounded_model(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}
