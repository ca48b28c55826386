//! What the tests share: nodes, messages, a server, and waits that are bounded.

mod nodes;
mod server;

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, Down, Exit, Mailbox, Node, NodeDown, NodeEvent, Process, Reason};

pub(crate) use self::nodes::{Absent, Pair, Proxy, named, solo, unnamed};
pub(crate) use self::server::{Request, echo, server};
pub(crate) use crate::common::log::logged;
pub(crate) use crate::common::{
    HOUR, Host, MOMENT, TEST_TIMEOUT, info, reason, soon, until, waits_for,
};

/// Runs each function on a [`Pair`] that is one node, and on a pair of two.
macro_rules! locally_and_remotely {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn locally() {
                crate::support::soon(super::$test(crate::support::Pair::same().await)).await;
            }

            #[tokio::test]
            async fn remotely() {
                crate::support::soon(super::$test(crate::support::Pair::apart().await)).await;
            }
        }
    )*};
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mail {
    Number(u32),
    Numbered(u32, u32),
    Bulk(Binary),
    Down(Down),
    Exit(Exit),
    Node(NodeEvent),
    NodeDown(NodeDown),
}

pub(crate) fn bulk(size: usize) -> Mail {
    Mail::Bulk(vec![7; size].into())
}

/// What processes have done, in order.
#[derive(Clone)]
pub(crate) struct Trace<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Trace<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub(crate) fn events(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    /// The first `count` events, once there are as many.
    pub(crate) async fn first(&self, count: usize) -> Vec<T> {
        until(|| self.len() >= count).await;
        self.events()[..count].to_vec()
    }
}

/// Runs a closure when it is dropped.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Runs `code` as a process, and returns its result.
pub(crate) async fn run<F: Future<Output: Send> + Send + 'static>(
    node: &Node,
    code: impl FnOnce(Process<Mail>) -> F + Send + 'static,
) -> F::Output {
    crate::common::run(node, code).await
}

/// Runs `code` as a process, and returns its exit reason.
pub(crate) async fn exit_of<M: Send + 'static>(
    node: &Node,
    code: impl trapline::Spawnable<M>,
) -> Reason {
    let watcher = node.mailbox();
    watcher.spawn_monitor(code, Mail::Down);
    down(&watcher).await.reason
}

/// A process that never receives.
pub(crate) fn idler(node: &Node) -> Addr<Mail> {
    node.spawn(|_: Process<Mail>| std::future::pending::<()>())
}

pub(crate) async fn next<M: Send + 'static>(mailbox: &Mailbox<M>) -> M {
    soon(mailbox.receive()).await.unwrap()
}

pub(crate) async fn down(mailbox: &Mailbox<Mail>) -> Down {
    match next(mailbox).await {
        Mail::Down(down) => down,
        other => panic!("expected a down, not {other:?}"),
    }
}

pub(crate) async fn exit(mailbox: &Mailbox<Mail>) -> Exit {
    match next(mailbox).await {
        Mail::Exit(exit) => exit,
        other => panic!("expected an exit, not {other:?}"),
    }
}
