//! loom models of parking and waking.
//!
//! The modules under test are the runtime's own files, compiled here against a [`sync`] that is
//! built on loom. A lost wake-up shows as a deadlock, or as a process that was never queued.

#![expect(dead_code, reason = "the models use only part of each module")]
#![expect(unreachable_pub, reason = "the modules export types from the runtime's crate")]

#[path = "../../src/mailbox/berth.rs"]
mod berth;
#[path = "../../src/mailbox/bound.rs"]
mod bound;
#[path = "../../src/mailbox/gate.rs"]
mod gate;
#[path = "../../src/mailbox/inbox.rs"]
mod inbox;
#[path = "../../src/mailbox/list.rs"]
mod list;
#[path = "../../src/scheduler/queue.rs"]
mod queue;
#[path = "../../src/scheduler/station.rs"]
mod station;

mod admitting;
mod receiving;
mod scheduling;
mod sync;

/// What the modules need of a process.
mod process {
    #[derive(Debug, PartialEq)]
    pub(crate) struct Runnable;
    pub(crate) type Wait = ();
}

/// For models with too many interleavings to try them all: tries those with up to three preemptions.
fn bounded_model(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}
