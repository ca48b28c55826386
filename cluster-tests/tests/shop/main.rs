//! The shop example, as real daemons on one SQLite file.

#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../cluster/harness.rs"]
mod harness;
mod support;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Cluster, eventually};
use crate::support::ShopNode;

const SHOP: &str = env!("CARGO_BIN_EXE_shop-example");
const TEA: &str = r#"{"add": "tea"}"#;
const CHECK_OUT: &str = r#""check_out""#;
const CUSTOMERS: usize = 24;
const ORDERS: usize = 10;

#[test]
fn a_shop_that_loses_two_of_three_nodes_keeps_every_change_and_charges_each_order_once() {
    let cluster = Cluster::of(SHOP);
    let a = ShopNode::start(&cluster, "a", "");
    let [b, c] = ["b", "c"].map(|alive| ShopNode::start(&cluster, alive, &a.daemon.name));
    let mut nodes = [&a, &b, &c];
    for node in nodes {
        eventually("a mesh", || node.daemon.status()["peers"].get(1).cloned());
    }
    let billing = eventually("billing", || nodes.iter().position(|node| node.has_billing()));
    nodes.swap(0, billing);
    let [biller, owner, survivor] = nodes;

    // A change through one node, to a cart on a second, is seen through the third.
    let mut names = (0..).map(|number| format!("watched{number}"));
    let (watched, mut views) = eventually("a cart on the second node", || {
        names.by_ref().take(10).find_map(|cart| {
            let mut views = survivor.watch(&cart);
            (views.next()?["node"] == *owner.daemon.name).then_some((cart, views))
        })
    });
    assert_eq!(biller.change(&watched, "tea", TEA).unwrap().0, 200);
    assert!(views.any(|view| view["items"] == json!({ "tea": 1 })));
    drop(views);

    let acknowledged = AtomicUsize::new(0);
    let insist = |cart: &str, id: &str, change: &str| {
        let is_done = |node: &&ShopNode<'_>| matches!(node.change(cart, id, change), Ok((200, _)));
        eventually("an acknowledgement", || nodes.into_iter().find(is_done));
        acknowledged.fetch_add(1, Relaxed);
    };
    let customers: Vec<_> = (0..CUSTOMERS).map(|number| format!("customer{number}")).collect();
    thread::scope(|scope| {
        for cart in &customers {
            scope.spawn(|| {
                for order in 0..ORDERS {
                    insist(cart, &format!("tea{order}"), TEA);
                    insist(cart, &format!("pay{order}"), CHECK_OUT);
                }
            });
        }
        eventually("some trade", || (acknowledged.load(Relaxed) > 4 * CUSTOMERS).then_some(()));
        // This checkout can't be charged before its cart's node dies too.
        biller.daemon.process.signal(Signal::KILL);
        insist(&watched, "pay", CHECK_OUT);
        owner.daemon.process.signal(Signal::KILL);
    });

    // Only its reminder can wake the watched cart.
    let count = CUSTOMERS * ORDERS + 1;
    let totals = || serde_json::from_str::<Value>(&survivor.get("/billing")).unwrap();
    eventually("every charge", || (totals()["invoices"].as_u64()? >= count as u64).then_some(()));

    // A repeat of an old id changes nothing.
    assert_eq!(survivor.change(&watched, "tea", TEA).unwrap().0, 200);
    assert_eq!(survivor.watch(&watched).next().unwrap()["items"], json!({}));

    let mut invoices = Vec::new();
    for (cart, orders) in customers.iter().map(|cart| (cart, ORDERS)).chain([(&watched, 1)]) {
        let csv = eventually("every order's invoice", || {
            Some(survivor.get(&format!("/carts/{cart}/orders.csv")))
                .filter(|it| !it.contains(",\n"))
        });
        let rows: Vec<_> = csv.strip_prefix("order,cents,invoice\n").unwrap().lines().collect();
        assert_eq!(rows.len(), orders, "{csv}");
        for (number, row) in (1..).zip(rows) {
            let invoice = row.strip_prefix(&format!("{number},350,")).expect(row);
            invoices.push(invoice.parse::<usize>().unwrap());
        }
    }
    invoices.sort_unstable();
    assert_eq!(invoices, Vec::from_iter(1..=count));
    assert_eq!(totals(), json!({ "invoices": count, "cents": 350 * count }));
}

#[test]
fn a_shop_says_what_is_wrong_with_a_request() {
    let cluster = Cluster::of(SHOP);
    let shop = ShopNode::start(&cluster, "a", "");
    let (long, large) = ("x".repeat(201), format!("{TEA:2000}"));
    for (cart, id, change, status, why) in [
        ("ada", "1", CHECK_OUT, 422, "the cart is empty"),
        ("ada", "2", r#"{"add": "gold"}"#, 422, "we don't sell \"gold\""),
        ("ada", "3", r#"{"steal": "tea"}"#, 422, "unknown variant `steal`"),
        ("ada", "4", "{", 400, "JSON"),
        ("ada", "5", &large, 413, "limit"),
        ("ada", &long, TEA, 400, "200 bytes"),
        (&long, "6", TEA, 400, "200 bytes"),
        ("%FF", "7", TEA, 400, "UTF-8"),
    ] {
        let answer = shop.change(cart, id, change).unwrap();
        assert!(answer.0 == status && answer.1.contains(why), "{why}: {answer:?}");
    }
    assert_eq!(shop.watch("ada").next().unwrap()["version"], 0);
}
