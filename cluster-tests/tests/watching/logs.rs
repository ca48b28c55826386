//! Logs in JSON.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::WATCHED;
use crate::harness::{Cluster, silent_port};

const AWKWARD: &str = "é\"}\n{\"level\":\"x\"}\r\\\u{1b}[2J\0\u{7f}\u{85}\u{2028}\u{202e}😀 ";

/// Runs a command that fails, and reads every line of its stderr as an event.
fn events(args: &[&str]) -> Vec<Value> {
    let cluster = Cluster::of(WATCHED);
    let mut command = cluster.command(args);
    command.args(["--log-format", "json", "--log", "debug"]).env("RUST_BACKTRACE", "1");
    let mut running = cluster.launch(command);
    assert_eq!(running.wait().code(), Some(1));
    let event = |line: &str| {
        assert!(!line.contains(|c: char| c.is_control() || c == '\u{2028}'), "{line:?}");
        let event: Value = serde_json::from_str(line).expect(line);
        assert!(
            ["timestamp", "level", "target"].iter().all(|key| event[key].is_string()),
            "{line}"
        );
        event
    };
    running.stderr().lines().map(event).collect()
}

#[test]
fn every_line_is_one_object_whatever_users_log_or_panic_with() {
    let events = events(&["run", "test:log", &trapline::Term::from(AWKWARD).to_string()]);
    let with = |pointer: &str| {
        let holds_it = |event: &&Value| event.pointer(pointer).is_some_and(|text| text == AWKWARD);
        events.iter().find(holds_it).unwrap_or_else(|| panic!("no {pointer} in {events:#?}"))
    };
    for pointer in ["/message", "/plain", "/shown", "/span/text"] {
        assert_eq!(with(pointer)["level"], "INFO");
    }
    assert_eq!(with("/fields/level")["level"], "WARN");
    assert_eq!(with("/text")["message"], "panicked");
    assert!(with("/text")["backtrace"].as_str().unwrap().contains('\n'));
    assert!(events.last().unwrap()["error"].as_str().unwrap().starts_with("test:log exited"));
}

#[test]
fn a_failure_to_start_is_an_event_too() {
    let (_taken, port) = silent_port();
    let events = events(&["start", "--name", &format!("a@127.0.0.1:{port}")]);
    let last = events.last().unwrap();
    assert_eq!((&last["level"], &last["message"]), (&"ERROR".into(), &"failed".into()));
    assert!(last["error"].as_str().unwrap().contains("in use"));
}

#[test]
fn a_failure_is_still_told_when_the_log_is_off_or_elsewhere() {
    let cluster = Cluster::of(WATCHED);
    for flags in [["--log", "off"], ["--log-file", "node.log"]] {
        let args = [&["run", "no:such", "--log-format", "json"][..], &flags].concat();
        assert!(cluster.fails(1, cluster.command(&args)).starts_with("error: undefined"));
    }
}

#[test]
fn a_misspelt_variable_is_logged() {
    let cluster = Cluster::of(WATCHED);
    let mut command = cluster.command(&["run", "no:such"]);
    command.env("TRAPLINE_SHEDULERS", "1").env("TRAPLINE_PORT", "1").env("TRAPLINE_LOG", "warn");
    let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(log.contains("did you mean TRAPLINE_SCHEDULERS?"), "{log}");
    assert_eq!(log.matches("unknown variable").count(), 1, "{log}");
}

#[test]
fn every_line_reaches_a_reader_that_is_late() {
    let cluster = Cluster::of(WATCHED);
    let mut command = cluster.command(&["run", "test:chatter", "2000"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
    std::thread::sleep(Duration::from_millis(1500));
    let output = child.wait_with_output().unwrap();
    let lines = String::from_utf8(output.stderr).unwrap().matches("chatter").count();
    assert_eq!((lines, output.status.code()), (2000, Some(0)));
}

#[test]
fn stop_timeout_ends_the_wait_for_the_logs_reader_with_a_failure() {
    let cluster = Cluster::of(WATCHED);
    let mut command = cluster.command(&["run", "test:chatter", "2000"]);
    command.env("TRAPLINE_STOP_TIMEOUT", "200ms").stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _unread = child.stderr.take();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
