//! Which rows a scan visits, and how it goes on while the table changes.

use std::collections::BTreeSet;

use fastrand::Rng;
use futures_util::FutureExt;
use trapline::ets::{Kind, Table, TableError};
use trapline::yield_now;

use crate::support::*;

const ALL: &str = "[{'_', [], ['$_']}]";

#[tokio::test]
async fn a_bound_key_is_looked_up_and_not_scanned_for() {
    solo(|p| async move {
        let two = spec(
            "[{{70, '$1'}, [], ['$1']}, {{5, '$1'}, [], ['$1']}, {{5, 0}, [], [0]}, {a, [], [0]}]",
        );
        for kind in KINDS {
            let table = pairs(&p, kind, (0..5000).map(|n| (n, n + 1))).await;
            let (found, cost) = metered(&p, table.select::<u32>(&two)).await;
            assert_eq!(sorted(found.unwrap()), [6, 71]);
            assert!(cost < 10, "{cost} reductions in a {kind}");
            let (deleted, cost) = metered(&p, table.match_delete(&term("{9, '_'}"))).await;
            assert_eq!(deleted, Ok(1));
            assert!(cost < 10, "{cost} reductions in a {kind}");
        }
    })
    .await;
}

#[tokio::test]
async fn an_ordered_set_visits_only_the_keys_with_a_bound_prefix() {
    solo(|p| async move {
        let table = Table::<(u32, u32), ((u32, u32),)>::builder()
            .kind(Kind::OrderedSet)
            .create(&p)
            .unwrap();
        table.insert_all((0..5000).map(|n| ((n / 5, n % 5),))).await.unwrap();
        let one_group = spec("[{{{500, '$1'}}, [], ['$1']}]");
        let (forward, cost) = metered(&p, table.select(&one_group)).await;
        assert_eq!((forward, cost), (Ok(vec![0, 1, 2, 3, 4]), 11));
        let (backward, cost) = metered(&p, table.select_reverse(&one_group)).await;
        assert_eq!((backward, cost), (Ok(vec![4, 3, 2, 1, 0]), 11));
    })
    .await;
}

/// Between pages the table grows to many times its size and shrinks again, and loses the very row
/// that the page ended on.
#[tokio::test]
async fn pages_give_each_lasting_row_once_while_the_table_changes() {
    solo(|p| async move {
        let rng = &mut Rng::with_seed(7);
        for (kind, reverse) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
            let rows_per_key = if matches!(kind, Kind::Set | Kind::OrderedSet) { 1 } else { 20 };
            let lasting: Vec<_> = (0..400).map(|n| (n / rows_per_key * 2, n)).collect();
            let table = pairs(&p, kind, lasting.clone()).await;
            let paged = if reverse { Pairs::pages_reverse::<(u32, u32)> } else { Pairs::pages };
            let mut pages = paged(&table, &spec(ALL), 7);
            let (mut seen, mut passing) = (Vec::<(u32, u32)>::new(), BTreeSet::new());
            for round in 0.. {
                let Some(page) = pages.next().await.unwrap() else { break };
                seen.extend(page);
                table.delete_object(seen.last().unwrap()).await.unwrap();
                if round % 8 == 0 {
                    passing.extend((0..1500).map(|_| rng.u32(..1000) * 2 + 1));
                    table.insert_all(passing.iter().map(|&key| (key, 0))).await.unwrap();
                } else if round % 8 == 2 {
                    for key in std::mem::take(&mut passing) {
                        table.delete(&key).await.unwrap();
                    }
                }
            }
            seen.retain(|(key, _)| key % 2 == 0);
            match (kind, reverse) {
                (Kind::OrderedSet, false) => {}
                (Kind::OrderedSet, true) => seen.reverse(),
                // A stable sort leaves each key's rows in the order they were seen.
                _ => seen.sort_by_key(|&(key, _)| key),
            }
            assert_eq!(seen, lasting, "in a {kind}");
        }
    })
    .await;
}

#[tokio::test]
async fn stepping_visits_each_key_once_even_while_deleting_them() {
    solo(|p| async move {
        for kind in KINDS {
            let table = pairs(&p, kind, (0..2000).map(|n| (n / 2, n))).await;
            let (mut seen, mut key) = (Vec::new(), table.first().await.unwrap());
            while let Some(current) = key {
                seen.push(current);
                if current % 10 != 0 {
                    table.delete(&current).await.unwrap();
                }
                key = table.next(&current).await.unwrap();
            }
            assert_eq!(sorted(seen), Vec::from_iter(0..1000), "in a {kind}");
        }
    })
    .await;
}

#[tokio::test]
async fn pages_are_full_and_a_clone_goes_on_from_the_same_place() {
    solo(|p| async move {
        let table = pairs(&p, Kind::OrderedSet, (0..10).map(|n| (n, n % 2))).await;
        let even = spec("[{{'$1', 0}, [], ['$1']}]");
        let mut pages = table.pages::<u32>(&even, 2);
        assert_eq!(pages.next().await, Ok(Some(vec![0, 2])));
        let mut clone = pages.clone();
        for page in [Some(vec![4, 6]), Some(vec![8]), None, None] {
            assert_eq!(pages.next().await, Ok(page));
        }
        assert_eq!(clone.next().await, Ok(Some(vec![4, 6])));
        assert_eq!(table.pages::<u32>(&even, 0).next().await, Err(TableError::EmptyPage));
        table.delete_table().await.unwrap();
        assert_eq!(clone.next().await, Err(TableError::Deleted));
    })
    .await;
}

#[tokio::test]
async fn r1_a_page_that_is_dropped_half_done_loses_no_rows() {
    solo(|p| async move {
        let table = pairs(&p, Kind::OrderedSet, (0..5000).map(|n| (n, n))).await;
        let mut pages = table.pages::<(u32, u32)>(&spec(ALL), 5000);
        yield_now().await;
        assert!(pages.next().now_or_never().is_none());
        assert_eq!(pages.next().await.unwrap(), table.to_vec().await.ok());
    })
    .await;
}
