//! The demo.

use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Cluster, STOCK, eventually};

/// The OS processes that the demo says it has started.
fn daemons(narration: &str) -> Vec<u32> {
    let os_pid = |line: &str| line.split_once("OS process ")?.1.split_once(',')?.0.parse().ok();
    narration.lines().filter_map(os_pid).collect()
}

/// An orphan that has exited stays in the process table until someone reaps it.
fn is_running(os_pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{os_pid}/stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn its_counts_are_those_of_tr_sort_and_uniq_though_a_daemon_is_killed() {
    let cluster = Cluster::of(STOCK);
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/architecture.md");
    let prose = std::fs::read(manual).unwrap();
    let files = [
        cluster.file("prose", prose.repeat((3 << 20) / prose.len())),
        cluster.file("empty", ""),
        cluster.file("unfinished", b"Latin-1 caf\xe9\r\nno final newli"),
        cluster.file("last", "ne"),
    ];
    let pipeline = r#"for file; do cat "$file"; echo; done |
        tr -cs A-Za-z '\n' | tr A-Z a-z | grep . | sort | uniq -c"#;
    let mut shell = Command::new("sh");
    let expected = shell.args(["-c", pipeline, "sh"]).args(&files).env("LC_ALL", "C").output();
    let expected = String::from_utf8(expected.unwrap().stdout).unwrap();
    assert!(expected.lines().count() > 100);

    let mut command = cluster.command(&["demo", "--all"]);
    command.args(&files);
    let mut demo = cluster.launch(command);
    assert!(demo.wait().success(), "{}", demo.stderr());
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(words(&demo.stdout()), words(&expected));

    let story = demo.stderr();
    for event in ["trapped in `connect`", "SIGKILL", "fired: noconnection", "instead"] {
        assert!(story.contains(event), "no {event:?} in {story}");
    }
    assert_eq!(daemons(&story).into_iter().map(is_running).collect::<Vec<_>>(), [false; 3]);
}

#[test]
fn it_leaves_no_daemon_behind_when_it_is_killed_itself() {
    let cluster = Cluster::of(STOCK);
    // Nobody writes to this pipe, so the demo is still waiting for text when it is killed.
    let pipe = cluster.home().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let demo = cluster.launch(cluster.command(&["demo", pipe.to_str().unwrap()]));
    eventually("the demo to start counting", || demo.stderr().find("Counting words"));
    let daemons = daemons(&demo.stderr());
    assert_eq!(daemons.iter().copied().map(is_running).collect::<Vec<_>>(), [true; 3]);

    demo.signal(Signal::KILL);
    eventually("the daemons to end", || (!daemons.iter().copied().any(is_running)).then_some(()));
}
