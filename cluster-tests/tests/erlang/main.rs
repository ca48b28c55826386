//! Erlang, Elixir and Gleam programs on real daemons.

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;
#[path = "../joining/support.rs"]
mod joining;

// The benchmark measures the servers that are tested here.
#[path = "../../../node/bench/src/background.rs"]
mod background;
#[path = "../../../node/bench/src/servers/cowboy.rs"]
mod cowboy;
#[path = "../../../node/bench/src/servers/rabbitmq.rs"]
mod rabbitmq;

mod cases;
mod emulator;
mod exports;
mod languages;
mod nifs;
mod otp;
mod servers;
mod services;
mod upgrades;
