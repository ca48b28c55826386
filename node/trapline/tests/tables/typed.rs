//! Rust types as keys and rows, and the errors that a caller sees.

use serde::{Deserialize, Serialize};
use trapline::ets::{Access, Counter, Kind, Table, TableError};
use trapline::{Addr, Term};

use crate::support::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Stock {
    Item(String, u32, Shelf),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Shelf {
    aisle: u8,
}

#[tokio::test]
async fn a_variant_is_a_record_that_specs_and_other_types_can_read() {
    solo(|p| async move {
        let stock = Table::<String, Stock>::builder().key_position(2).create(&p).unwrap();
        let item = |count, aisle| Stock::Item("pear".into(), count, Shelf { aisle });
        stock.insert(item(3, 1)).await.unwrap();
        assert_eq!(stock.update_counter("pear", 4).await, Ok(7));
        assert_eq!(stock.update_counter("pear", Counter::by(-9).limit(0, 0)).await, Ok(0));
        assert_eq!(stock.update_element("pear", 4, Shelf { aisle: 2 }).await, Ok(true));
        assert_eq!(stock.get("pear").await, Ok(Some(item(0, 2))));
        assert_eq!(stock.get(&"fig".to_owned()).await, Ok(None));

        let in_aisle = term("{item, '$1', '_', #{aisle => 2}}");
        assert_eq!(stock.match_bindings(&in_aisle).await, Ok(vec![vec!["pear".to_owned()]]));
        let rows = stock.cast::<Term, Term>().to_vec().await;
        assert_eq!(rows, Ok(vec![term(r#"{item, <<"pear">>, 0, #{aisle => 2}}"#)]));
    })
    .await;
}

#[tokio::test]
async fn an_address_from_a_table_can_be_sent_to() {
    solo(|p| async move {
        let (inbox, routes) =
            (p.node().mailbox::<u32>(), Table::<Vec<u8>, (Vec<u8>, Addr<u32>)>::new(&p).unwrap());
        routes.insert((vec![1, 2], inbox.addr())).await.unwrap();
        routes.get(&[1, 2][..]).await.unwrap().unwrap().1.send(7).await;
        assert_eq!(inbox.try_receive(), Some(7));
    })
    .await;
}

#[tokio::test]
async fn info_follows_the_rows() {
    solo(|p| async move {
        for kind in KINDS {
            let table = pairs(&p, kind, (0..100).map(|n| (n, n))).await;
            let full = table.info().await.unwrap();
            assert_eq!((full.id, full.name, full.kind), (table.id(), None, kind));
            assert_eq!((full.key_position, full.access, full.len), (1, Access::Public, 100));
            table.cast::<u32, _>().insert((1, "x".repeat(10_000))).await.unwrap();
            assert!(table.info().await.unwrap().memory > full.memory + 9000);
            table.match_delete(&term("'_'")).await.unwrap();
            assert_eq!((table.is_empty().await, table.info().await.unwrap().memory), (Ok(true), 0));
        }
    })
    .await;
}

#[tokio::test]
async fn an_error_names_its_cause_and_leaves_the_row_as_it_was() {
    solo(|p| async move {
        let (set, bag) = (pairs(&p, Kind::Set, [(1, 5)]).await, pairs(&p, Kind::Bag, []).await);
        let (one, second) = (Counter::by(1), Counter::by(1).at(3));
        let errors = [
            set.cast::<u32, _>().insert(Shelf { aisle: 1 }).await.unwrap_err(),
            set.update_counter(&2, 1).await.unwrap_err(),
            set.update_counter(&1, Counter::by("one")).await.unwrap_err(),
            set.update_counters::<i64>(&1, &[one, second], None).await.unwrap_err(),
            set.update_element(&1, 1, 0).await.unwrap_err(),
            bag.update_counter(&1, 1).await.unwrap_err(),
        ];
        let texts = [
            "a row must be a tuple with its key at position 1, not #{aisle => 1}",
            "no row has the key 2",
            r#"a counter takes integers, not <<"one">>"#,
            "the row has no position 3; positions count from 1",
            "a row's key can't be changed: keep it as it is, or delete the row and insert another",
            "that can't be done to a bag",
        ];
        assert_eq!(errors.map(|error| error.to_string()), texts);
        assert_eq!(Pairs::builder().key_position(0).create(&p), Err(TableError::BadPosition(0)));
        let deep = (0..2000).fold(serde_json::Value::Null, |inner, _| vec![inner].into());
        let too_deep = set.cast::<u32, _>().insert((1, deep)).await;
        assert!(matches!(too_deep, Err(TableError::Encode(_))));
        assert!(matches!(set.cast::<u32, Stock>().get(&1).await, Err(TableError::Decode(_))));
        assert_eq!(set.to_vec().await, Ok(vec![(1, 5)]));
    })
    .await;
}
