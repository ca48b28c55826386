//! What the tests share: a node, a process to run in, and large tables.

use std::time::Duration;

use tokio::sync::oneshot;
use trapline::ets::{Access, Kind, MatchSpec, Table};
use trapline::{Down, NodeBuilder, Process, Term};

pub(crate) use crate::common::term;

pub(crate) const KINDS: [Kind; 4] = [Kind::Set, Kind::OrderedSet, Kind::Bag, Kind::DuplicateBag];

pub(crate) type Pairs = Table<u32, (u32, u32)>;

#[derive(Debug)]
pub(crate) enum Mail {
    Down(Down),
    Yours(Pairs),
}

pub(crate) fn spec(text: &str) -> MatchSpec {
    MatchSpec::new(&term(text)).unwrap()
}

pub(crate) fn items(list: &Term) -> Vec<Term> {
    list.as_list().expect("a list").map(Term::from).collect()
}

pub(crate) fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// Runs `code` as a process on a node of its own with one scheduler, where run order is fixed.
pub(crate) async fn solo<F: Future<Output: Send> + Send + 'static>(
    code: impl FnOnce(Process<Mail>) -> F + Send + 'static,
) -> F::Output {
    on_schedulers(1, code).await
}

pub(crate) async fn on_schedulers<F: Future<Output: Send> + Send + 'static>(
    schedulers: usize,
    code: impl FnOnce(Process<Mail>) -> F + Send + 'static,
) -> F::Output {
    let node = NodeBuilder::new().schedulers(schedulers).start().await.unwrap();
    let result = start(&node, code);
    let result = tokio::time::timeout(Duration::from_secs(300), result).await;
    node.stop().await;
    result.expect("the test should have ended by now")
}

/// Spawns `code` now, and gives a future of its result.
pub(crate) fn start<F, C>(
    node: &trapline::Node,
    code: C,
) -> impl Future<Output = F::Output> + use<F, C>
where
    F: Future<Output: Send> + Send + 'static,
    C: FnOnce(Process<Mail>) -> F + Send + 'static,
{
    let (sender, result) = oneshot::channel();
    node.spawn(trapline::local(|p| async move { drop(sender.send(code(p).await)) }));
    async { result.await.expect("the process should have returned") }
}

/// A public table of these rows.
pub(crate) async fn pairs(
    owner: &Process<Mail>,
    kind: Kind,
    rows: impl IntoIterator<Item = (u32, u32), IntoIter: Send>,
) -> Pairs {
    let table = Table::builder().kind(kind).access(Access::Public).create(owner).unwrap();
    table.insert_all(rows).await.unwrap();
    table
}

/// The result of `work`, and the reductions that it cost.
pub(crate) async fn metered<T>(p: &Process<Mail>, work: impl Future<Output = T>) -> (T, u64) {
    let before = p.info().reductions;
    (work.await, p.info().reductions - before)
}

pub(crate) async fn down(p: &Process<Mail>) -> Down {
    match p.receive().await {
        Mail::Down(down) => down,
        other => panic!("expected a down, not {other:?}"),
    }
}

pub(crate) async fn gift(p: &Process<Mail>) -> Pairs {
    match p.receive().await {
        Mail::Yours(table) => table,
        other => panic!("expected a table, not {other:?}"),
    }
}
