//! Daemons that die, freeze, restart or are merely busy.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Cluster, SCENARIOS, eventually};
use crate::watching::{each_fired_once, watch};

#[test]
fn killing_a_node_fires_each_link_and_monitor_exactly_once() {
    let cluster = Cluster::of(SCENARIOS);
    let (a, b) = (cluster.start("a", ""), cluster.start("b", ""));
    watch(&a, &b);
    b.process.signal(Signal::KILL);
    assert!(each_fired_once(&a).starts_with(&b.name));
    assert_eq!(a.status()["peers"], json!([]));
}

#[test]
fn n3_a_frozen_node_is_down_when_its_silence_is_over_and_can_come_back() {
    let cluster = Cluster::of(SCENARIOS);
    let (a, b) = (cluster.start("a", "silence_timeout = '3s'"), cluster.start("b", ""));
    let printer = b.printer();
    watch(&a, &b);
    b.process.signal(Signal::STOP);
    assert_eq!(each_fired_once(&a), format!("{} silent for 3s", b.name));

    b.process.signal(Signal::CONT);
    a.run("send", &[&printer, "again"]);
    assert_eq!(b.lines(1), ["again"]);
    // Only the server that the call went to had no link.
    eventually("the links to fire there too", || (b.ps("test:idle/0").len() == 1).then_some(()));
}

#[test]
fn n3_a_node_whose_only_scheduler_is_hogged_is_not_taken_for_dead() {
    let cluster = Cluster::of(SCENARIOS);
    let config = "schedulers = 1\nsilence_timeout = '2s'";
    let (a, b) = (cluster.start("a", config), cluster.start("b", config));
    assert_eq!(a.run("call", &["net_adm:ping", &b.atom()]), "pong");
    b.run("call", &["test:hog", "5000"]);
    assert_eq!(a.run("call", &["net_adm:ping", &b.atom()]), "pong");
    assert_eq!(a.status()["connections"], 1);
    assert!(b.process.logs().iter().any(|line| line["function"] == "test:hog/1"));
}

#[test]
fn n1_a_pid_from_before_a_restart_reaches_nobody() {
    let cluster = Cluster::of(SCENARIOS);
    let (a, mut b) = (cluster.start("a", ""), cluster.start("b", ""));
    let old = b.run("spawn", &["demo:print"]);
    a.run("send", &[&old, "before"]);
    assert_eq!(b.lines(1), ["before"]);
    b.process.signal(Signal::KILL);
    b.process.wait();
    eventually("the loss to be seen", || (a.status()["peers"] == json!([])).then_some(()));

    let b = cluster.start_as(&b.name, "");
    let new = b.run("spawn", &["demo:print"]);
    a.run("send", &[&old, "stale"]);
    a.run("send", &[&new, "fresh"]);
    assert_eq!(b.lines(1), ["fresh"]);
}

#[test]
fn a_panic_ends_one_process_and_is_logged_as_text() {
    let cluster = Cluster::of(SCENARIOS);
    let a = cluster.start("a", "");
    let error =
        cluster.fails(1, cluster.command(&["call", &a.name, "test:panic", r#"<<"a\nb">>"#]));
    assert!(error.contains(r#"{panic,<<"a\nb">>}"#), "{error}");
    assert_eq!(a.run("call", &["erlang:node"]), a.atom());
    eventually("the crash in the log", || a.process.stderr().find("test:panic/1"));
    assert_eq!(a.process.logs().len(), a.process.stderr().lines().count());
}
