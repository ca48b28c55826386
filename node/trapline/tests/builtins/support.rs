//! A node with one scheduler, and calls by name.

use std::fmt;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use trapline::{CallError, Down, Mfa, Node, NodeBuilder, Process, Term, atom};

pub(crate) use crate::common::{term, until};

/// The bound on every test. Only a failing one comes near it.
const TEST_TIMEOUT: Duration = Duration::from_secs(300);

/// Runs a test as a process on a node with one scheduler. Tests take turns, since memory is counted
/// for the whole program.
pub(crate) async fn alone<F: Future<Output = ()> + Send + 'static>(
    test: impl FnOnce(Process<Down>) -> F + Send + 'static,
) {
    static TURN: Mutex<()> = Mutex::const_new(());

    let _turn = TURN.lock().await;
    let node = NodeBuilder::new().schedulers(1).start().await.unwrap();
    let (watcher, (passed, outcome)) = (node.mailbox(), oneshot::channel());
    let run = |p| async move {
        test(p).await;
        passed.send(()).unwrap();
    };
    watcher.spawn_monitor(run, |down| down);
    let down = watcher.receive().timeout(TEST_TIMEOUT).await.expect("the test should have ended");
    node.stop().await;
    assert!(outcome.await.is_ok(), "{}", down.reason);
}

/// The elements of a list that is given as text.
pub(crate) fn terms(list: &str) -> Vec<Term> {
    term(list).as_list().unwrap().map(Term::from).collect()
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) module: &'static str,
    pub(crate) function: &'static str,
    pub(crate) args: Vec<Term>,
}

impl Call {
    pub(crate) fn new(name: &'static str, args: impl Into<Vec<Term>>) -> Self {
        let (module, function) = name.split_once(':').unwrap();
        Self { module, function, args: args.into() }
    }

    pub(crate) fn mfa(&self) -> Mfa {
        Mfa::new(self.module, self.function, self.args.clone())
    }

    /// `{ok, Result}` or `{error, Reason}`.
    pub(crate) async fn outcome(&self, node: &Node) -> Term {
        Term::tuple(match node.apply(node.name(), self.mfa()).await {
            Ok(result) => [atom!("ok").into(), result],
            Err(CallError::Exited(reason)) => [atom!("error").into(), reason.into()],
            Err(error) => panic!("{self}: {error}"),
        })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<_> = self.args.iter().map(|arg| format!("{arg:.80}")).collect();
        write!(f, "{}:{}({})", self.module, self.function, args.join(", "))
    }
}
