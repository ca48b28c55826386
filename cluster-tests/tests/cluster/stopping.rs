//! Orderly stops.

use rustix::process::Signal;

use crate::harness::{Cluster, SCENARIOS, eventually, silent_port};

#[test]
fn sigterm_lets_processes_finish_and_flushes_what_they_send() {
    let cluster = Cluster::of(SCENARIOS);
    let (mut a, b) = (cluster.start("a", "stop_timeout = '50s'"), cluster.start("b", ""));
    a.run("spawn", &["test:polite", &b.printer()]);
    a.run("spawn", &["test:spin"]);
    a.lines(1);
    a.process.signal(Signal::TERM);
    assert_eq!(a.process.wait().code(), Some(0));
    assert_eq!(b.lines(1), [r#"<<"goodbye: shutdown">>"#]);
}

#[test]
fn a_stop_does_not_wait_for_a_silent_seed() {
    let cluster = Cluster::of(SCENARIOS);
    let (_listener, port) = silent_port();
    let patient = "stop_timeout = '1h'\nconnect_timeout = '1h'";
    let mut a = cluster.start("a", &format!("seeds = ['mute@127.0.0.1:{port}']\n{patient}"));
    eventually("the attempt to begin", || a.status()["connecting"].get(0).cloned());
    a.process.signal(Signal::TERM);
    assert!(a.process.wait().success());
}

#[test]
fn a_stopping_node_gives_the_stop_as_the_cause_of_a_disconnection() {
    let cluster = Cluster::of(SCENARIOS);
    let (mut a, b) = (cluster.start("a", "stop_timeout = '50s'"), cluster.start("b", ""));
    a.run("send", &[&b.printer(), "hello"]);
    a.run("stop", &[]);
    assert!(a.process.wait().success());
    let ended = a.process.logs().into_iter().find(|line| line["message"] == "disconnected");
    assert_eq!(ended.unwrap()["cause"], "this node has stopped");
}

#[test]
#[cfg(target_os = "linux")]
fn sighup_begins_an_orderly_stop_unless_it_is_ignored() {
    let cluster = Cluster::of(SCENARIOS);
    let stopped_by = |disposition: &str, signals: &[Signal]| {
        // `env` sets the disposition as `nohup` does, whatever this test inherited.
        let mut command = std::process::Command::new("env");
        command.args(["-i", disposition, "TRAPLINE_COOKIE=secret", SCENARIOS]);
        command.args(["start", "--name", "a@127.0.0.1:0", "--log-format", "json"]);
        let mut a = cluster.start_with(command);
        for &signal in signals {
            let mut status = cluster.command(&["status", &a.name]);
            assert!(status.env("TRAPLINE_COOKIE", "secret").output().unwrap().status.success());
            a.process.signal(signal);
        }
        assert_eq!(a.process.wait().code(), Some(0));
        let stopping = a.process.logs().into_iter().find(|line| line["message"] == "stopping");
        stopping.unwrap()["signal"].clone()
    };
    assert_eq!(stopped_by("--default-signal=HUP", &[Signal::HUP]), "SIGHUP");
    assert_eq!(stopped_by("--ignore-signal=HUP", &[Signal::HUP, Signal::TERM]), "SIGTERM");
}

#[test]
fn pitfall_07_a_stop_ends_despite_a_stubborn_process_a_hog_and_a_frozen_peer() {
    let cluster = Cluster::of(SCENARIOS);
    let config = "stop_timeout = '1s'\nsilence_timeout = '1h'";
    let (mut a, b) = (cluster.start("a", config), cluster.start("b", ""));
    let printer = b.printer();
    a.run("send", &[&printer, "hello"]);
    b.lines(1);
    b.process.signal(Signal::STOP);
    a.run("send", &[&printer, "--etf", &cluster.file("large", vec![0; 16 << 20])]);
    a.run("spawn", &["test:stubborn"]);
    a.lines(1);
    a.run("spawn", &["test:hog", "3600000"]);

    a.run("stop", &[]);
    assert_eq!(a.process.wait().code(), Some(1));
    let log = a.process.stderr();
    for cut in ["test:stubborn/0", "gave up on flushing a connection", "stop_timeout ran out"] {
        assert!(log.contains(cut), "{log}");
    }
}

#[test]
fn a_second_signal_cuts_a_stop_short_and_the_log_says_what_was_cut() {
    let cluster = Cluster::of(SCENARIOS);
    let mut a = cluster.start("a", "stop_timeout = '1h'");
    a.run("spawn", &["test:stubborn"]);
    a.lines(1);
    a.process.signal(Signal::TERM);
    eventually("the stop to begin", || a.process.stderr().find("stopping"));
    a.process.signal(Signal::INT);
    assert_eq!(a.process.wait().code(), Some(1));
    let logs = a.process.logs();
    assert!(logs.iter().any(|line| line["function"] == "test:stubborn/0"), "{logs:#?}");
    assert!(logs.last().unwrap()["error"].as_str().unwrap().contains("a second signal"));
}

#[test]
fn run_prints_only_what_the_program_prints_and_flushes_its_sends() {
    let cluster = Cluster::of(SCENARIOS);
    let b = cluster.start("b", "");
    let args = ["run", "--name", "once@127.0.0.1:0", "test:say", r#""hi""#, &b.printer()];
    let mut run = cluster.launch(cluster.command(&args));
    assert!(run.wait().success());
    assert_eq!((run.stdout().as_str(), run.stderr().as_str()), ("hi\n", ""));
    assert_eq!(b.lines(1), [r#"<<"hi">>"#]);
}
