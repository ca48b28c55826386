//! The stock binary's counters, and entities on the command line.

use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Cluster, Daemon, SCENARIOS, STOCK, eventually};

/// A cluster, and the folder that its default store would be in.
fn stock() -> (Cluster, PathBuf) {
    let mut cluster = Cluster::of(STOCK);
    let data = cluster.home().join("data");
    cluster.set_variable("XDG_DATA_HOME", &data);
    (cluster, data)
}

fn counter(key: impl std::fmt::Display) -> String {
    format!("{{via,trapline,{{counter,{key}}}}}")
}

fn rows(node: &Daemon<'_>, command: &str, flags: &[&str]) -> Vec<Value> {
    serde_json::from_str(&node.run(command, &[flags, &["--json"]].concat())).unwrap()
}

fn sum(rows: &[Value], key: &str) -> u64 {
    rows.iter().filter_map(|row| row[key].as_u64()).sum()
}

/// Waits until `count` nodes each own a fair part of the shards.
fn spread(node: &Daemon<'_>, count: usize) -> Vec<Value> {
    eventually("the shards to spread", || {
        let rows = rows(node, "entities", &[]);
        let is_owner = |row: &Value| row["shards"].as_u64() > Some(50) && row["trouble"].is_null();
        (rows.len() == count && rows.iter().all(is_owner)).then_some(rows)
    })
}

#[test]
fn counters_cost_nothing_until_used_and_then_spread_move_and_last() {
    let (cluster, data) = stock();
    let a = cluster.start("a", "");
    let seeds = format!("seeds = ['{}']", a.name);
    let mut b = cluster.start("b", &seeds);
    eventually("b to join", || (a.status()["peers"][0] == *b.name).then_some(()));
    assert_eq!(a.run("entities", &["--json"]), "[]");
    assert_eq!(b.run("call", &["erlang:registered"]), "[]");
    assert!(!data.exists());

    for key in 0..12 {
        assert_eq!(a.run("ask", &[&counter(key), "{add,5}"]), "5");
        b.run("send", &[&counter(format!("\"{key}\"")), "{add,-2}"]);
        assert_eq!(b.run("ask", &[&counter(key), "get"]), "3");
    }
    let c = cluster.start("c", &seeds);
    let nodes = spread(&c, 3);
    assert!(sum(&nodes, "shards") == 256 && sum(&nodes, "activations") >= 12, "{nodes:?}");
    let table = a.run("entities", &[]);
    assert!(table.starts_with("TYPE") && table.contains(&c.name), "{table}");
    assert_eq!(a.run("entities", &["--shards"]).lines().count(), 257);

    // A stop that left shards behind would leave their rows with this owner for a lease.
    b.run("stop", &[]);
    assert!(b.process.wait().success());
    let d = cluster.start("d", "");
    assert_eq!(d.run("ask", &[&counter(0), "get"]), "3");
    let shards = rows(&d, "entities", &["--shards"]);
    assert!(shards.iter().all(|it| it["owner"] != *b.name && it["epoch"].is_i64()), "{shards:?}");

    for mut node in [a, c, d] {
        node.run("stop", &[]);
        assert!(node.process.wait().success());
    }
    let e = cluster.start("e", "");
    for key in 0..12 {
        assert_eq!(e.run("ask", &[&counter(key), "get"]), "3");
    }
}

#[test]
fn a_bad_request_names_its_cause_and_changes_nothing() {
    let (cluster, _) = stock();
    let a = cluster.start("a", "");
    let (k, most) = (counter("k"), i64::MAX.to_string());
    assert_eq!(a.run("ask", &[&k, &format!("{{add,{most}}}")]), most);
    let long = counter(format!("\"{}\"", "x".repeat(1025)));
    for (code, command, dest, term, cause) in [
        (1, "ask", &*k, "{add,1}", "overflow"),
        (1, "ask", &k, "{add,99999999999999999999}", "rejected"),
        (1, "ask", &k, "reset", "reset"),
        (1, "ask", &long, "get", "1024 bytes"),
        (1, "send", &long, "{add,1}", "1024 bytes"),
        (1, "ask", "{via,trapline,{carts,k}}", "get", "no such type"),
        (1, "send", "{via,trapline,{carts,k}}", "get", "no such type"),
        (1, "ask", "{via,nowhere,k}", "get", "nowhere:whereis_name/1"),
        (2, "ask", "{via,trapline,counter}", "get", "{Type, Key}"),
        (2, "send", &counter("1.5"), "get", "an entity's key"),
    ] {
        let error = cluster.fails(code, cluster.command(&[command, &a.name, dest, term]));
        assert!(error.contains(cause), "{error}");
    }
    a.run("send", &[&k, "{add,1}"]);
    let less = trapline::term::to_bytes(&(trapline::atom!("add"), -1)).unwrap();
    a.run("send", &[&k, "--etf", &cluster.file("less.etf", less)]);
    assert_eq!(a.run("ask", &[&k, "get"]), (i64::MAX - 1).to_string());
    assert_eq!(sum(&rows(&a, "entities", &[]), "crashes"), 2);

    a.run("ask", &[&counter(r#""a\e[2J\nb""#), "get"]);
    let listing = a.run("ps", &[]);
    assert!(
        listing.contains(r"  counter/a\u{1b}[2J\nb") && listing.contains("proxy of counter/k"),
        "{listing}"
    );
}

#[test]
fn entities_tells_of_a_silent_owner_and_of_a_store_that_fails() {
    let (cluster, _) = stock();
    let a = cluster.start("a", "lease = '1m'");
    let b = cluster.start("b", &format!("lease = '1m'\nseeds = ['{}']", a.name));
    a.run("ask", &[&counter("k"), "get"]);
    spread(&a, 2);
    b.process.signal(Signal::STOP);
    let nodes = rows(&a, "entities", &[]);
    assert!(nodes[0]["active"].is_u64() && nodes[1]["active"].is_null(), "{nodes:?}");
    assert!(nodes[1]["trouble"].as_str().unwrap().contains("no counts"));

    let file = cluster.file("no-\x1b.db", "This is not a database. ".repeat(100));
    let args = [
        "start",
        "--name",
        "c@127.0.0.1:0",
        "--log-format",
        "json",
        "--store",
        &format!("sqlite:{file}"),
    ];
    let c = cluster.start_with(cluster.command(&args));
    let error = cluster.fails(1, cluster.command(&["ask", &c.name, &counter("k"), "get"]));
    let table = c.run("entities", &[]);
    for text in [error, table] {
        assert!(text.contains("no-") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn only_the_stock_binary_has_counters() {
    let mut cluster = Cluster::of(SCENARIOS);
    cluster.set_variable("XDG_DATA_HOME", cluster.home().join("data"));
    let a = cluster.start("a", "");
    let error = cluster.fails(1, cluster.command(&["ask", &a.name, &counter("k"), "get"]));
    assert!(error.contains("no such type"), "{error}");
}
