//! Erlang, Elixir and Gleam programs on real daemons.

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;
#[path = "../joining/support.rs"]
mod joining;

mod cases;
mod emulator;
mod exports;
mod languages;
mod nifs;
mod otp;
mod services;
mod upgrades;
