//! The connect trap.

use rustix::process::Signal;
use serde_json::json;
use trapline::Term;

use crate::harness::{Cluster, SCENARIOS, eventually, silent_port};

/// The peer is frozen in the middle of the handshake, so that the trap can be seen from outside.
#[test]
fn t2_a_hundred_first_sends_trap_while_a_neighbour_runs_and_share_one_connection() {
    let cluster = Cluster::of(SCENARIOS);
    let patient = "schedulers = 1\nconnect_trap = '2m'\nconnect_timeout = '2m'";
    let (a, b) = (cluster.start("a", patient), cluster.start("b", ""));
    let printer = b.printer();
    a.run("spawn", &["test:spin"]);
    b.process.signal(Signal::STOP);

    a.run("call", &["test:race", &printer, "100"]);
    let all_trapped = || {
        let racers = a.ps("test:racer/2");
        let trapped = racers.iter().filter(|p| p["status"] == "trapped");
        (trapped.filter(|p| p["waiting_for"] == "connect").count() == 100).then_some(())
    };
    eventually("every sender to trap", all_trapped);
    let work = || a.ps("test:spin/0")[0]["reductions"].as_u64().unwrap();
    let before = work();
    eventually("the neighbour to run", || (work() > before).then_some(()));
    assert_eq!(all_trapped(), Some(()));
    let status = a.status();
    assert_eq!((&status["peers"], &status["connecting"]), (&json!([]), &json!([b.name])));

    b.process.signal(Signal::CONT);
    let in_trap_order = (0..100).flat_map(|n| (1..=3).map(move |turn| format!("{{{n},{turn}}}")));
    assert_eq!(b.lines(300), in_trap_order.collect::<Vec<_>>());
    let (at_a, at_b) = (a.status(), b.status());
    assert_eq!((&at_a["peers"], &at_b["peers"]), (&json!([b.name]), &json!([a.name])));
    assert_eq!((&at_a["connections"], &at_b["connections"]), (&json!(1), &json!(1)));
    assert_eq!(at_a["connect_traps"], 100);
}

#[test]
fn pitfall_01_two_daemons_that_dial_each_other_at_once_lose_nothing() {
    let cluster = Cluster::of(SCENARIOS);
    let patient = "connect_timeout = '2m'";
    let (a, b) = (cluster.start("a", patient), cluster.start("b", patient));
    let (at_a, at_b) = (a.printer(), b.printer());
    std::thread::scope(|threads| {
        threads.spawn(|| a.run("call", &["test:race", &at_b, "50"]));
        threads.spawn(|| b.run("call", &["test:race", &at_a, "50"]));
    });
    for daemon in [a, b].iter() {
        assert_eq!(daemon.lines(150).len(), 150);
        assert_eq!(daemon.status()["connections"], 1);
    }
}

/// With the default settings. That the attempt outlasts the send bounds the send by the node's own
/// clock, however busy the machine is.
#[test]
fn t3_a_silent_peer_holds_a_sender_only_until_the_attempt_is_old() {
    let cluster = Cluster::of(SCENARIOS);
    let a = cluster.start("a", "");
    let (_listener, port) = silent_port();

    let result = a.run("call", &["test:probe", &format!("{{nobody,'mute@127.0.0.1:{port}'}}")]);
    let (sent_ms, still_connecting, down_ms, reason): (u64, bool, u64, String) =
        result.parse::<Term>().unwrap().to().unwrap();
    println!("the send took {sent_ms} ms, and the attempt {down_ms} ms");
    assert!(sent_ms >= 100 && still_connecting, "{result}");
    assert!(down_ms >= 3000, "{result}");
    assert_eq!(reason, "noconnection");
    assert_eq!(a.status()["connecting"], json!([]));
}

#[test]
fn two_daemons_of_the_example_spawn_its_function_on_each_other() {
    let cluster = Cluster::of(env!("CARGO_BIN_EXE_volley-example"));
    let (a, b) = (cluster.start("a", ""), cluster.start("b", ""));
    let result = a.run("call", &["volley:hit", &b.atom(), "3"]);
    let players: Result<Vec<trapline::Pid>, String> = result.parse::<Term>().unwrap().to().unwrap();
    let nodes: Vec<_> = players.unwrap().iter().map(|pid| pid.node().to_string()).collect();
    assert_eq!(nodes, [&*a.name, &b.name, &a.name, &b.name]);
}

#[test]
fn a_daemon_with_another_cookie_is_not_let_in() {
    let (ours, theirs) = (Cluster::of(SCENARIOS), Cluster::of(SCENARIOS));
    let (a, b) = (ours.start("a", ""), theirs.start("b", ""));
    assert_eq!(a.run("call", &["net_adm:ping", &b.atom()]), "pang");
    for daemon in [a, b].iter() {
        eventually("the cause in the log", || daemon.process.stderr().find("wrong cookie"));
        assert_eq!(daemon.status()["connections"], 0);
    }
}
