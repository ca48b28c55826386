//! Entities and singletons on real daemons and real stores, under load.

#![cfg(target_os = "linux")]

#[path = "../../src/ledger/events.rs"]
mod events;
#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;

mod faults;
mod history;
mod proxy;
mod service;
mod stores;
mod upgrade;

const LEDGER: &str = env!("CARGO_BIN_EXE_ledger");
