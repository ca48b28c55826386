//! What the test targets of this crate share. `memory.rs` is apart, since it replaces the allocator.

#![allow(dead_code, reason = "each target uses a part of it")]

pub(crate) mod log;
pub(crate) mod otp;

use std::time::Duration;

use trapline::{Dest, Mailbox, Node, ProcessInfo, Term};

/// The bound on every wait. Only a failing test comes near it.
pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A timeout that is meant to expire.
pub(crate) const MOMENT: Duration = Duration::from_millis(10);
/// A timeout that is not meant to expire.
pub(crate) const HOUR: Duration = Duration::from_secs(60 * 60);

pub(crate) async fn soon<F: Future>(future: F) -> F::Output {
    tokio::time::timeout(TEST_TIMEOUT, future).await.expect("this should have happened by now")
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

pub(crate) fn info(node: &Node, process: impl Into<Dest>) -> ProcessInfo {
    node.process_info(process).expect("the process should be alive")
}

/// Waits until the process is waiting for `what`, or is trapped there.
pub(crate) async fn waits_for(node: &Node, process: impl Into<Dest>, what: &str) {
    let process = process.into();
    until(|| info(node, process).waiting_for.as_deref() == Some(what)).await;
}

pub(crate) fn drain<M: Send + 'static>(mailbox: &Mailbox<M>) -> Vec<M> {
    std::iter::from_fn(|| mailbox.try_receive()).collect()
}

pub(crate) fn term(text: &str) -> Term {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}
