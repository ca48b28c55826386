//! Either side dies, freezes, restarts or has nothing to say.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::wait_for;
use crate::watching::{each_fired_once, watch_node};
use crate::{host, passes};

const E: &str = "'e@127.0.0.1'";
const WATCH: &str = "otp_side:watch('r@127.0.0.1')";
const LOST: &str = "noconnection noconnection nodedown";
/// Long enough for a busy machine not to pass for a frozen one.
const TICKTIME: &str = "net_ticktime = '4s'";
const OTP_TICKTIME: &[&str] = &["-kernel", "net_ticktime", "4"];

#[test]
fn killing_the_otp_node_fires_each_link_and_monitor_exactly_once() {
    let Some(host) = host() else { return };
    let (r, e) = (host.start("r", ""), host.start_otp("e", &[], "ok"));
    watch_node(&r, E);
    e.signal(Signal::KILL);
    assert!(each_fired_once(&r).starts_with("e@127.0.0.1 the connection was closed"));
    assert_eq!(r.status()["peers"], json!([]));
}

#[test]
fn killing_the_daemon_gives_nodedown_and_noconnection() {
    let Some(host) = host() else { return };
    let (r, e) = (host.start("r", ""), host.start_otp("e", &[], WATCH));
    r.process.signal(Signal::KILL);
    wait_for(&e, LOST);
}

#[test]
fn n3_a_frozen_otp_node_is_down_after_net_ticktime_and_can_come_back() {
    let Some(host) = host() else { return };
    let (r, e) = (host.start("r", TICKTIME), host.start_otp("e", OTP_TICKTIME, "ok"));
    watch_node(&r, E);
    e.signal(Signal::STOP);
    assert_eq!(each_fired_once(&r), "e@127.0.0.1 silent for 4s");
    e.signal(Signal::CONT);
    assert_eq!(r.run("call", &["net_adm:ping", E]), "pong");
}

#[test]
fn n3_a_frozen_daemon_gives_nodedown_and_noconnection() {
    let Some(host) = host() else { return };
    let (r, e) = (host.start("r", TICKTIME), host.start_otp("e", OTP_TICKTIME, WATCH));
    r.process.signal(Signal::STOP);
    wait_for(&e, LOST);
}

#[test]
fn n3_an_idle_connection_outlives_several_tick_periods() {
    let Some(host) = host() else { return };
    // One daemon keeps the default of 60 s, and must still tick often enough for this peer.
    let (r, s) = (host.start("r", TICKTIME), host.start("s", ""));
    let e = host.start_otp("e", OTP_TICKTIME, &format!("{WATCH}, otp_side:watch('s@127.0.0.1')"));
    sleep(Duration::from_secs(13));
    assert_eq!(e.stdout(), "ready\n");
    for status in [r.status(), s.status()] {
        assert_eq!(
            (&status["peers"], &status["connections"]),
            (&json!(["e@127.0.0.1"]), &json!(1))
        );
    }
}

#[test]
fn n1_a_node_that_restarts_unseen_replaces_its_old_connection() {
    let Some(host) = host() else { return };
    let (r, old) = (host.start("r", ""), host.start_otp("e", &[], "ok"));
    watch_node(&r, E);
    // Its socket stays open, as when its host has lost power. The next run needs no place in epmd.
    old.signal(Signal::STOP);
    let _new = host.start_otp("e", &["-dist_listen", "false"], "otp_side:kv('r@127.0.0.1')");
    assert_eq!(each_fired_once(&r), "e@127.0.0.1 replaced by a new connection");
}

#[test]
fn a_link_to_a_process_of_a_peers_earlier_run_does_not_cost_the_connection() {
    let Some(host) = host() else { return };
    let r = host.start("r", "");
    passes(&host, "otp_side:stale('r@127.0.0.1')");
    assert_eq!(r.status()["connections"], 1);
}

#[test]
fn what_a_daemon_says_as_it_stops_arrives() {
    let Some(host) = host() else { return };
    let (r, e) = (host.start("r", ""), host.start_otp("e", &[], WATCH));
    r.process.signal(Signal::TERM);
    wait_for(&e, "shutdown shutdown nodedown");
}

#[test]
fn t3_a_call_that_is_first_to_need_a_slow_connection_is_not_lost() {
    let Some(host) = host() else { return };
    let (r, _e) = (host.start("r", "connect_trap = '0s'"), host.start_otp("e", &[], "ok"));
    // This monitors its server, and then sends with `noconnect`.
    let server = format!("{{application_controller,{E}}}");
    assert!(r.run("call", &["gen_server:call", &server, "which_applications"]).contains("kernel"));
}

#[test]
fn n3_a_peer_with_a_far_longer_net_ticktime_stays_up() {
    let Some(host) = host() else { return };
    let r = host.start("r", "net_ticktime = '2s'");
    let _e = host.start_otp("e", &[], "pong = net_adm:ping('r@127.0.0.1'), timer:sleep(3000)");
    let status = r.status();
    assert_eq!((&status["peers"], &status["connections"]), (&json!(["e@127.0.0.1"]), &json!(1)));
}
