//! What the test targets of this crate share. `memory.rs` is apart, since it replaces the allocator.

#![allow(dead_code, reason = "each target uses a part of it")]

pub(crate) mod log;
pub(crate) mod otp;

use std::ops::Deref;
use std::time::Duration;

use futures_util::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use trapline::{Dest, Mailbox, Node, NodeBuilder, Process, ProcessInfo, Reason, Term};

/// The bound on every wait. Only a failing test comes near it.
pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A timeout that is meant to expire.
pub(crate) const MOMENT: Duration = Duration::from_millis(10);
/// A timeout that is not meant to expire.
pub(crate) const HOUR: Duration = Duration::from_secs(60 * 60);

/// A node that stops when the test ends.
pub(crate) struct Host(pub(crate) Node);

impl Host {
    pub(crate) async fn start(builder: NodeBuilder) -> Self {
        log::record();
        Self(builder.start().await.unwrap())
    }
}

impl Deref for Host {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.0.stop_within(Duration::ZERO).now_or_never();
    }
}

/// Runs `code` as a process, and returns its result.
pub(crate) async fn run<M, F>(
    node: &Node,
    code: impl FnOnce(Process<M>) -> F + Send + 'static,
) -> F::Output
where
    M: Serialize + DeserializeOwned + Send + 'static,
    F: Future<Output: Send> + Send + 'static,
{
    let (sender, result) = oneshot::channel();
    node.spawn(|p| async move { drop(sender.send(code(p).await)) });
    soon(result).await.expect("the process should have returned")
}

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

pub(crate) fn reason(text: &str) -> Reason {
    term(text).into()
}
