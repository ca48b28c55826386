//! The nodes that a test runs on, and the journal that its processes write to.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::testing::TestCluster;
use trapline::{Addr, Dest, Mailbox, Node, ProcessInfo, Reason};

pub(crate) use crate::common::{reason, term};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Runs each function on one node, on one that forces the wire format, and on two.
macro_rules! everywhere {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            everywhere!(@places super::$test);
        }
    )*};
    (@places $test:path $(, $kind:expr)?) => {
        everywhere!(@place locally, $test $(, $kind)?);
        everywhere!(@place encoded, $test $(, $kind)?);
        everywhere!(@place remotely, $test $(, $kind)?);
    };
    (@place $place:ident, $test:path $(, $kind:expr)?) => {
        #[tokio::test(start_paused = true)]
        async fn $place() {
            let run = $test(crate::support::Fixture::$place() $(, $kind)?);
            tokio::time::timeout(600 * crate::support::SECOND, run).await.expect("it is stuck");
        }
    };
}

/// Runs each function [`everywhere`], for both kinds of server.
macro_rules! for_both_kinds {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            mod plain {
                everywhere!(@places super::super::$test, crate::test_server::Kind::Plain);
            }
            mod priority {
                everywhere!(@places super::super::$test, crate::test_server::Kind::Priority);
            }
        }
    )*};
}

/// The test acts from `a` on processes of `b`, which write to its journal.
pub(crate) struct Fixture {
    pub(crate) cluster: TestCluster,
    pub(crate) a: Node,
    pub(crate) b: Node,
    journal: Mailbox<String>,
}

impl Fixture {
    pub(crate) fn locally() -> Self {
        Self::new(TestCluster::new(), None)
    }

    pub(crate) fn encoded() -> Self {
        Self::new(TestCluster::new().force_wire(), None)
    }

    pub(crate) fn remotely() -> Self {
        Self::new(TestCluster::new(), Some("b"))
    }

    fn new(cluster: TestCluster, other: Option<&str>) -> Self {
        crate::common::log::record();
        let a = cluster.start("a");
        let b = other.map_or_else(|| a.clone(), |name| cluster.start(name));
        Self { journal: a.mailbox(), cluster, a, b }
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal(self.journal.addr())
    }

    /// Waits until the cluster is idle, and takes the journal's new lines.
    pub(crate) async fn written(&self) -> Vec<String> {
        self.cluster.idle().await;
        std::iter::from_fn(|| self.journal.try_receive()).collect()
    }

    pub(crate) async fn written_after(&self, wait: Duration) -> Vec<String> {
        tokio::time::sleep(wait).await;
        self.written().await
    }

    /// Waits until the cluster is idle, and describes a process on `b`.
    pub(crate) async fn info(&self, process: impl Into<Dest>) -> ProcessInfo {
        self.cluster.idle().await;
        self.b.process_info(process).expect("the process should be alive")
    }

    /// A mailbox that gets the exit reason of `process`.
    pub(crate) async fn watch(&self, process: impl Into<Dest>) -> Mailbox<Reason> {
        let watcher = self.a.mailbox();
        watcher.monitor(process, |down| down.reason).await;
        watcher
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Journal(Addr<String>);

impl Journal {
    pub(crate) fn write(&self, line: impl ToString) {
        let _ = self.0.force_send(line.to_string());
    }
}

pub(crate) const NOTHING: [&str; 0] = [];
