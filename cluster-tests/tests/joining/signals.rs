//! What crosses a connection to an OTP node, and what doesn't.

use serde_json::json;

use crate::harness::eventually;
use crate::{host, passes};

#[test]
fn m5_a_corrupt_payload_is_dropped_and_counted_and_the_connection_stays() {
    let Some(host) = host() else { return };
    let r = host.start("r", "");
    r.printer();
    passes(&host, "otp_side:corrupt('r@127.0.0.1')");
    assert_eq!(r.lines(2), ["before", "'after'"]);
    let status = r.status();
    assert_eq!((&status["corrupt_dropped"], &status["connections"]), (&json!(2), &json!(1)));
}

#[test]
fn m5_a_bad_envelope_closes_only_its_connection() {
    let Some(host) = host() else { return };
    let r = host.start("r", "");
    passes(&host, "otp_side:bad_envelope('r@127.0.0.1')");
    assert_eq!(r.status()["connections"], 2);
    assert!(r.process.stderr().contains("lacks a process on the sending node"));
}

#[test]
fn n2_large_messages_go_in_fragments_both_ways() {
    let Some(host) = host() else { return };
    let r = host.start("r", "");
    passes(&host, "otp_side:large('r@127.0.0.1')");
    assert_eq!(r.status()["connections"], 1);
}

#[test]
fn m5_a_call_too_large_fails_and_a_message_too_large_or_too_many_unfinished_end_the_connection() {
    let Some(host) = host() else { return };
    let r = host.start("r", "max_message_size = '1 MiB'\nmax_reassembly = '2 MiB'");
    passes(&host, "otp_side:oversized('r@127.0.0.1'), otp_side:flood('r@127.0.0.1')");
    assert_eq!(r.status()["corrupt_dropped"], 1);
    eventually("the log to say why", || r.process.stderr().find("max_message_size of 1048576"));
    eventually("the log to say why", || r.process.stderr().find("max_reassembly of 2097152"));
}

#[test]
fn m7_past_the_hard_cap_a_process_exits_and_the_connection_stays() {
    let Some(host) = host() else { return };
    let _r = host.start("r", "");
    passes(&host, "otp_side:overflow('r@127.0.0.1')");
}

#[test]
fn a_call_that_will_get_no_answer_fails_at_once() {
    let Some(host) = host() else { return };
    let _r = host.start("r", "");
    passes(&host, "otp_side:refusals('r@127.0.0.1')");
}

#[test]
fn traced_signals_priority_messages_and_exits_to_aliases_arrive() {
    let Some(host) = host() else { return };
    let _r = host.start("r", "");
    passes(&host, "otp_side:aliases('r@127.0.0.1'), otp_side:traced('r@127.0.0.1')");
}

#[test]
fn n4_one_node_uses_both_carriers_and_what_passes_through_it_comes_back_equal() {
    let Some(host) = host() else { return };
    let (r, far) = (host.start("r", ""), host.cluster.start("far", ""));
    let _e = host.start_otp("e", &[], &format!("otp_side:relay('r@127.0.0.1', {})", far.atom()));
    let status = r.status();
    assert_eq!(status["peers"], json!(["e@127.0.0.1", far.name]));
    assert_eq!(status["erlang_peers"], json!(["e@127.0.0.1"]));
    assert_eq!(r.run("call", &["erlang:nodes"]), format!("[{}]", far.atom()));
}
