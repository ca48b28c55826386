//! Daemons in a cluster with real OTP nodes, over Erlang's distribution protocol.

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;
#[path = "../erlang/otp.rs"]
mod otp;

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/watching.rs"]
mod watching;

mod calling;
mod entities;
mod failures;
mod finding;
mod guards;
mod signals;
mod support;
mod tls;

use self::harness::SCENARIOS;
use self::support::Host;

/// A host whose OTP nodes have the module `otp_side`.
fn host() -> Option<Host> {
    Host::of(SCENARIOS).inspect(compile)
}

fn compile(host: &Host) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/joining");
    otp::compile(
        &host.cluster,
        &["otp_side", "test"].map(|module| format!("{folder}/{module}.erl")),
    );
}

/// Runs `script` on the OTP node `e@127.0.0.1`, where it must not crash.
#[track_caller]
fn passes(host: &Host, script: &str) {
    passes_as(host, &["-name", "e@127.0.0.1"], script);
}

#[track_caller]
fn passes_as(host: &Host, flags: &[&str], script: &str) {
    let mut node = host.erl(flags, &format!("{script}, halt()"));
    assert!(node.wait().success(), "{}{}", node.stdout(), node.stderr());
}
