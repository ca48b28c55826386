//! Work on a whole table goes in slices, and a kill frees what it had saved.

use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use tokio::sync::oneshot;
use trapline::ets::{Access, Kind, MatchSpec, Table, TableError};
use trapline::{Addr, Node, Process, ProcessStatus, Reason, Term, atom, local, yield_now};

use crate::common::otp::ask;
use crate::support::*;

/// Enough rows for ten budgets of reductions.
const ROWS: u32 = 20_000;

/// A binary that is shared by all its copies, and a way to tell when the last is gone.
fn ballast() -> (Term, Weak<[u8]>) {
    let bytes = Arc::<[u8]>::from([7; 100]);
    let watch = Arc::downgrade(&bytes);
    (Term::binary(bytes::Bytes::from_owner(bytes)), watch)
}

fn rows(keys: std::ops::Range<u32>, ballast: Term) -> impl Iterator<Item = Term> {
    keys.map(move |n| Term::tuple([n.into(), (n % 7).into(), ballast.clone()]))
}

async fn large(owner: &Process<Mail>, kind: Kind, ballast: Term) -> Table {
    let table = Table::builder().kind(kind).access(Access::Public).create(owner).unwrap();
    table.insert_all(rows(0..ROWS, ballast)).await.unwrap();
    table
}

/// A spec that matches some of the rows, and whose results hold `ballast`.
fn some_rows(operation: &str, ballast: Term) -> MatchSpec {
    let result = match operation {
        "select_count" | "select_delete" => "true".parse().unwrap(),
        "select_replace" => term("{{'$1', {'*', '$1', '$2'}}}"),
        _ => Term::tuple([Term::tuple([term("'$1'"), ballast.clone()])]),
    };
    let guards = [term("{'>', '$2', 3}"), Term::tuple([term("'=/='"), term("'$1'"), ballast])];
    let clause = Term::tuple([term("{'$1', '$2', '_'}"), Term::list(guards), Term::list([result])]);
    MatchSpec::new(&Term::list([clause])).unwrap()
}

/// Everything that the operation saves holds `ballast`, or else the table's rows.
async fn perform(
    node: Node,
    operation: &str,
    table: Table,
    ballast: Term,
) -> Result<Term, TableError> {
    let spec = some_rows(operation, ballast.clone());
    let done = Term::from(true);
    Ok(match operation {
        "select" => Term::list(table.select(&spec).await?),
        "select_reverse" => Term::list(table.select_reverse(&spec).await?),
        "select_count" => table.select_count(&spec).await?.into(),
        "select_delete" => table.select_delete(&spec).await?.into(),
        "select_replace" => table.select_replace(&spec).await?.into(),
        "match_spec_run" => Term::list(spec.run(&node, rows(0..ROWS, ballast)).await?),
        "insert" => table.insert_all(rows(ROWS..2 * ROWS, ballast)).await.map(|()| done)?,
        "delete_all_objects" => table.clear().await.map(|()| done)?,
        "delete" => table.delete_table().await.map(|()| done)?,
        _ => panic!("no such operation: {operation}"),
    })
}

fn is_trapped_in<M: Send + 'static>(node: &Node, process: &Addr<M>, trap: &str) -> bool {
    node.process_info(process).is_some_and(|info| {
        info.status == ProcessStatus::Trapped && info.waiting_for.as_deref() == Some(trap)
    })
}

fn is_being_freed(node: &Node) -> bool {
    node.processes().iter().any(|info| info.waiting_for.as_deref() == Some("ets:free"))
}

/// Gives way until `done`, and counts the turns that took.
async fn turns_until(mut done: impl FnMut() -> bool) -> usize {
    let mut turns = 0;
    while !done() {
        assert!(turns < 1000, "this should have happened by now");
        yield_now().await;
        turns += 1;
    }
    turns
}

/// The operation's result and the rows that it leaves.
const ON_OTP: &str = "fun({Operation, Kind, Spec, Count, Ballast}) ->
    Rows = fun(First) -> [{N, N rem 7, Ballast} || N <- lists:seq(First, First + Count - 1)] end,
    T = ets:new(t, [Kind]),
    ets:insert(T, Rows(0)),
    Result = case Operation of
        match_spec_run -> ets:match_spec_run(Rows(0), ets:match_spec_compile(Spec));
        insert -> ets:insert(T, Rows(Count));
        _ when Operation == delete; Operation == delete_all_objects -> ets:Operation(T);
        _ -> ets:Operation(T, Spec)
    end,
    {Result, Try(fun() -> ets:tab2list(T) end)}
end";

async fn others_run_and_the_result_is_otps(operation: &'static str) {
    const KINDS: [Kind; 2] = [Kind::OrderedSet, Kind::DuplicateBag];

    let outcome = |kind| {
        solo(move |p| async move {
            let (node, table) = (p.node().clone(), large(&p, kind, ballast().0).await);
            let (sender, mut result) = oneshot::channel();
            let work = perform(node.clone(), operation, table.clone(), ballast().0);
            let caller = p.spawn(|_: Process<()>| work.map(|result| drop(sender.send(result))));
            let mut seen_trapped = 0;
            turns_until(|| {
                seen_trapped +=
                    u32::from(is_trapped_in(&node, &caller, &format!("ets:{operation}")));
                !result.is_empty()
            })
            .await;
            assert!(seen_trapped >= 9, "its neighbour had {seen_trapped} turns");
            let left = table.to_vec().await.map_or(atom!("badarg").into(), Term::list);
            (result.try_recv().unwrap().unwrap(), left)
        })
    };
    let ours = [outcome(KINDS[0]).await, outcome(KINDS[1]).await];

    let spec = some_rows(operation, ballast().0);
    let case = |kind| {
        Term::from_value(&(term(operation), kind, spec.source(), ROWS, ballast().0)).unwrap()
    };
    let Some(theirs) = ask(ON_OTP, &KINDS.map(case)) else { return };
    for ((kind, ours), theirs) in KINDS.into_iter().zip(ours).zip(theirs) {
        let settle = |pair: (Term, Term)| {
            <[Term; 2]>::from(pair).map(|term| match term.as_list() {
                Some(_) if kind != Kind::OrderedSet => Term::list(sorted(items(&term))),
                _ => term,
            })
        };
        assert!(settle(ours) == settle(theirs.to().unwrap()), "a {kind} differs");
    }
}

async fn a_kill_frees_its_state(operation: &'static str) {
    solo(move |p| async move {
        let ((in_rows, rows), (in_state, state)) = (ballast(), ballast());
        let table = large(&p, Kind::Set, in_rows).await;
        let work = perform(p.node().clone(), operation, table.clone(), in_state);
        let (caller, _) = p.spawn_monitor(|_: Process<()>| work.map(drop), Mail::Down);
        yield_now().await;
        assert!(is_trapped_in(p.node(), &caller, &format!("ets:{operation}")));
        assert!(state.strong_count() > 0 && rows.strong_count() > 0);

        p.node().kill(&caller).await;
        assert_eq!(down(&p).await.reason, Reason::KILLED);
        assert_eq!(state.strong_count(), 0);
        if operation.starts_with("delete") {
            assert!(turns_until(|| rows.strong_count() == 0).await >= 5, "freed in one go");
        } else {
            table.clear().await.unwrap();
            assert_eq!(rows.strong_count(), 0);
        }
    })
    .await;
}

macro_rules! trapping {
    ($($module:ident: $operation:literal,)*) => {$(
        mod $module {
            #[tokio::test]
            async fn others_run_and_the_result_is_otps() {
                super::others_run_and_the_result_is_otps($operation).await;
            }

            #[tokio::test]
            async fn a_kill_frees_its_state() {
                super::a_kill_frees_its_state($operation).await;
            }
        }
    )*};
}

trapping! {
    t1_select: "select",
    t1_select_reverse: "select_reverse",
    t1_select_count: "select_count",
    t1_select_delete: "select_delete",
    t1_select_replace: "select_replace",
    t1_match_spec_run: "match_spec_run",
    t1_insert: "insert",
    t1_delete_all_objects: "delete_all_objects",
    t1_delete: "delete",
}

#[tokio::test]
async fn t1_a_dead_owners_table_is_gone_at_once_and_freed_in_slices() {
    solo(|p| async move {
        let (ballast, rows) = ballast();
        let table =
            start(p.node(), |owner| async move { large(&owner, Kind::Set, ballast).await }).await;
        assert_eq!(table.len().await, Err(TableError::Deleted));
        turns_until(|| is_being_freed(p.node())).await;
        assert!(turns_until(|| rows.strong_count() == 0).await >= 8);
        turns_until(|| p.node().processes().len() == 1).await;
    })
    .await;
}

#[tokio::test]
async fn t1_a_scan_is_charged_for_the_rows_that_it_visits_and_stops_within_a_key() {
    solo(|p| async move {
        let none = spec("[{{'_', none}, [], [true]}]");
        for rows in [100, 10_000] {
            let table = pairs(&p, Kind::DuplicateBag, (0..rows).map(|n| (0, n))).await;
            let neighbour = p.spawn(|_: Process<()>| async {
                loop {
                    yield_now().await;
                }
            });
            yield_now().await;
            let turns = || p.node().process_info(&neighbour).unwrap().reductions;
            let before = turns();
            assert_eq!(metered(&p, table.select_count(&none)).await, (Ok(0), 1 + u64::from(rows)));
            assert_eq!(turns() - before, u64::from(rows) / 2000);
        }
    })
    .await;
}

#[tokio::test]
async fn t1_the_table_can_be_written_and_deleted_in_the_middle_of_a_select() {
    solo(|p| async move {
        let table = pairs(&p, Kind::Set, (0..ROWS).map(|n| (n, n))).await;
        let shared = table.clone();
        let selected = start(p.node(), |_| async move { shared.to_vec().await });
        yield_now().await;
        table.insert((1, 2)).await.unwrap();
        table.delete_table().await.unwrap();
        assert_eq!(selected.await, Err(TableError::Deleted));
    })
    .await;
}

#[tokio::test]
async fn t1_a_long_insert_leaves_all_of_its_rows_or_none_whenever_it_is_killed() {
    solo(|p| async move {
        let mut lens = Vec::new();
        for slices in 1..=6 {
            let table = pairs(&p, Kind::Set, []).await;
            let shared = table.clone();
            let insert = |_: Process<()>| async move {
                shared.insert_all_new((0..5000).map(|n| (n, n))).await.map(drop)
            };
            let (inserter, _) = p.spawn_monitor(local(insert), Mail::Down);
            for _ in 0..slices {
                yield_now().await;
            }
            p.node().kill(&inserter).await;
            assert_eq!(down(&p).await.reason, Reason::KILLED);
            lens.push(table.len().await.unwrap());
        }
        lens.dedup();
        assert_eq!(lens, [0, 5000]);
    })
    .await;
}

#[tokio::test]
async fn t1_a_long_insert_of_new_rows_is_refused_whole_for_one_clash() {
    solo(|p| async move {
        for clash in [0, 4999] {
            let table = pairs(&p, Kind::Set, [(clash, 1)]).await;
            assert_eq!(table.insert_all_new((0..5000).map(|n| (n, 0))).await, Ok(false));
            assert_eq!(table.to_vec().await, Ok(vec![(clash, 1)]));
        }
    })
    .await;
}
