//! Tying one daemon to another in every way, and checking what it hears when that one is lost.

use std::collections::HashSet;

use serde_json::json;

use crate::harness::{Daemon, eventually};

const CHILDREN: usize = 20;

pub(crate) fn watch(watcher: &Daemon, watched: &Daemon) {
    watch_node(watcher, &watched.atom());
}

/// `node` is a name as an atom.
pub(crate) fn watch_node(watcher: &Daemon, node: &str) {
    let count = CHILDREN.to_string();
    watcher.run("spawn", &["test:watch", node, &count, "--register", "watcher"]);
    assert_eq!(watcher.lines(1), ["watching"]);
    eventually("the call to be made", || {
        (watcher.ps("test:caller/1").first()?["waiting_for"] == "reply").then_some(())
    });
}

/// Checks that every link and monitor and the call fired, each once. Returns the node's own news.
pub(crate) fn each_fired_once(watcher: &Daemon) -> String {
    let expected = 1 + 2 * CHILDREN + 2;
    watcher.lines(expected);
    watcher.run("send", &["watcher", "flush"]);
    let lines = watcher.lines(expected + 1);
    assert_eq!(lines[expected..], ["flushed"]);

    let after =
        |prefix| -> HashSet<_> { lines.iter().filter_map(|l| l.strip_prefix(prefix)).collect() };
    assert_eq!(after("exit noconnection ").len(), CHILDREN);
    assert_eq!(after("exit noconnection "), after("down noconnection "));
    assert_eq!(after("call lost the connection").len(), 1);
    let process = &watcher.ps("test:watch/2")[0];
    assert_eq!((&process["links"], &process["monitors"]), (&json!([]), &json!(0)));
    after("nodedown ").into_iter().collect()
}
