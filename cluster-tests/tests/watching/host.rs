//! What a node owes the system that it runs on.

use std::fs;
use std::process::Command;

use crate::WATCHED;
use crate::harness::{Cluster, eventually};

#[test]
fn as_pid_1_a_node_reaps_orphans_and_leaves_its_own_children_to_their_owners() {
    let as_pid_1 = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--pid", "--mount-proc", "--kill-child"]).args(args);
        command
    };
    if !as_pid_1(&["true"]).output().is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system gives no PID namespace");
    }
    let cluster = Cluster::of(WATCHED);
    let mut run = cluster.launch(as_pid_1(&[WATCHED, "run", "test:orphan"]));
    assert!(run.wait().success(), "{}", run.stderr());
}

/// This program has the system's allocator. The case `memory_returns` covers mimalloc.
#[test]
fn an_idle_node_gives_freed_memory_back() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", "");
    let mebibytes = |field: &str| {
        let status = fs::read_to_string(format!("/proc/{}/status", a.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    };
    let before = mebibytes("VmRSS:");
    a.run("call", &["test:burst", "48"]);
    assert!(mebibytes("VmHWM:") >= before + 40);
    eventually("the memory to go back", || (mebibytes("VmRSS:") < before + 24).then_some(()));
}
