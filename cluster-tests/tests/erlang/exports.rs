//! Erlang code that calls Rust functions.

use crate::harness::Cluster;
use crate::otp::{compile, with_otp};

const EXPORTS: &str = env!("CARGO_BIN_EXE_exports");

fn passes(function: &str) {
    let Some(mut cluster) = with_otp(EXPORTS) else { return };
    compile(&cluster, &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/erlang/code/exports.erl")]);
    cluster.set_variable("TRAPLINE_COLLECT_ALWAYS", "true");
    cluster.ok(&["run", "--schedulers", "1", function]);
}

#[test]
fn an_exported_function_runs_in_its_caller_and_fails_only_that() {
    passes("exports:calls");
}

#[test]
fn an_async_one_can_wait_and_is_preempted_and_killed() {
    passes("exports:traps");
}

#[test]
fn a_process_function_can_be_spawned_called_and_supervised() {
    passes("exports:processes");
}

#[test]
fn an_exported_function_is_applied_by_name_without_otp() {
    let cluster = Cluster::of(EXPORTS);
    let node = cluster.start("a", "");
    assert_eq!(node.run("call", &["rust:add", "2", "-3"]), "-1");
    let error = cluster.fails(1, cluster.command(&["call", &node.name, "rust:add", "2", "x"]));
    assert!(error.contains("rust:add/2: argument 2"), "{error}");
}
