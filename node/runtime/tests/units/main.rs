//! Tests of modules that the runtime doesn't export, which are compiled here by their paths.

#![expect(dead_code, reason = "the tests use only part of each module")]
#![expect(unreachable_pub, reason = "the modules export types from the runtime's crate")]

#[path = "../../src/mailbox/list.rs"]
mod list;
#[path = "../../src/remote/outbox.rs"]
mod outbox;
#[path = "../../src/scheduler/priority.rs"]
mod priority;

mod forwarding;
mod lanes;
mod queue;
mod scheduling;
mod throttle;

use trapline_runtime::internal::dist as signal;
