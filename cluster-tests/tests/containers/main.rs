//! Tests over daemons in Docker containers, each with a host name and an address of its own.

#[path = "../cluster/harness.rs"]
#[allow(dead_code, reason = "the tests on loopback use the rest")]
mod harness;
#[path = "../erlang/otp.rs"]
#[expect(dead_code, reason = "nothing is compiled here")]
mod otp;
#[path = "../../src/load/report.rs"]
mod report;
#[path = "../cluster/watching.rs"]
mod watching;

mod compose;
mod connecting;
mod discovery;
mod docker;
mod failures;
mod image;
mod load;
mod site;
mod soak;
