//! One table, used from several schedulers at once.

use futures_util::future::join_all;
use trapline::ets::Kind;

use crate::support::*;

const WORKERS: u32 = 4;

/// Runs `work` in each of several processes, and gathers their results.
async fn in_parallel<F: Future<Output: Send> + Send + 'static>(
    kind: Kind,
    work: fn(Pairs, u32) -> F,
) -> (Vec<F::Output>, Vec<(u32, u32)>) {
    on_schedulers(WORKERS as usize, move |p| async move {
        let table = pairs(&p, kind, []).await;
        let workers = (0..WORKERS).map(|worker| {
            let table = table.clone();
            start(p.node(), move |_| work(table, worker))
        });
        (join_all(workers.collect::<Vec<_>>()).await, sorted(table.to_vec().await.unwrap()))
    })
    .await
}

#[tokio::test]
async fn counters_and_replacements_lose_no_update() {
    for kind in [Kind::Set, Kind::OrderedSet] {
        let (_, rows) = in_parallel(kind, |table, _| async move {
            let add_one = spec("[{{'$1', '$2'}, [], [{{'$1', {'+', '$2', 1}}}]}]");
            for _ in 0..1000 {
                table.update_counter_or(&1, 1, (0, 0)).await.unwrap();
                table.select_replace(&add_one).await.unwrap();
            }
        })
        .await;
        assert_eq!(rows, [(1, 2000 * WORKERS)]);
    }
}

#[tokio::test]
async fn each_key_is_claimed_by_one_process() {
    let (claims, rows) = in_parallel(Kind::DuplicateBag, |table, worker| async move {
        let mut claimed = Vec::new();
        for key in 0..3000 {
            if table.insert_new((key, worker)).await.unwrap() {
                claimed.push((key, worker));
            }
        }
        claimed
    })
    .await;
    assert_eq!(rows.len(), 3000);
    assert_eq!(sorted(claims.concat()), rows);
}

#[tokio::test]
async fn no_one_sees_half_of_a_long_insert_and_one_of_its_rivals_wins() {
    const BATCH: u32 = 3000;

    let (wins, rows) = in_parallel(Kind::Set, |table, worker| async move {
        let mut wins = Vec::new();
        for round in 0..5 {
            let rows = (round * BATCH..(round + 1) * BATCH).map(|key| (key, worker));
            if table.insert_all_new(rows.clone()).await.unwrap() {
                wins.extend(rows);
            }
            assert_eq!(table.len().await.unwrap() % BATCH as usize, 0);
        }
        wins
    })
    .await;
    assert_eq!(rows.len(), 5 * BATCH as usize);
    assert!(sorted(wins.concat()) == rows);
}

#[tokio::test]
async fn a_scan_sees_its_own_rows_once_while_others_resize_the_table() {
    for kind in KINDS {
        let (_, rows) = in_parallel(kind, |table, worker| async move {
            let mine = term(&format!("{{'_', {worker}}}"));
            for len in [2000, 10, 1000] {
                let rows: Vec<_> = (0..len).map(|n| (n * WORKERS + worker, worker)).collect();
                table.insert_all(rows.clone()).await.unwrap();
                assert!(sorted(table.match_object(&mine).await.unwrap()) == rows);
                assert_eq!(table.match_delete(&mine).await, Ok(rows.len()));
            }
        })
        .await;
        assert_eq!(rows, []);
    }
}
