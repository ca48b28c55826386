//! Seeing inside a node: metrics, `top`, `ps`, logs, completions and systemd.

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;

mod completions;
#[cfg(target_os = "linux")]
mod host;
mod logs;
mod metrics;
mod ps;
mod systemd;
mod top;
mod waits;

const WATCHED: &str = env!("CARGO_BIN_EXE_watched");
