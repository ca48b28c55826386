//! Sorting and cutting the list of processes.

use serde_json::Value;

use crate::WATCHED;
use crate::harness::{Cluster, eventually};

#[test]
fn ps_sorts_and_cuts_on_the_node() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", "");
    a.run("call", &["test:crowd", "2000"]);
    a.run("spawn", &["test:hoard", "0", "0", "--register", "fat"]);
    a.run("send", &["fat", &format!("<<\"{}\">>", "x".repeat(50_000))]);
    a.run("spawn", &["test:hoard", "50", "1", "--register", "deep"]);
    a.run("spawn", &["test:spin", "--register", "hot"]);
    let list = |flags: &[&str]| -> Vec<Value> {
        serde_json::from_str(&a.run("ps", &[&["--json"], flags].concat())).unwrap()
    };
    for (by, first) in [("queue", &["deep", "fat"][..]), ("reductions", &["hot"])] {
        eventually(by, || {
            let listed = list(&["--sort", by, "--limit", &first.len().to_string()]);
            listed.iter().map(|process| &process["name"]).eq(first).then_some(())
        });
    }
    let memory = |process: &Value| process["memory"].as_u64().unwrap();
    let all = list(&["--sort", "memory"]);
    assert_eq!(all.len(), a.status()["processes"]);
    assert!(
        memory(&all[1]) > 0 && all[0]["name"] == "fat" && all.iter().rev().map(memory).is_sorted()
    );
    assert_eq!(list(&["--limit", "2"]), list(&[])[..2]);
    assert_eq!(list(&["--limit", "0"]).len(), 0);
    assert_eq!(a.run("ps", &["--limit", "5"]).lines().count(), 6);
}
