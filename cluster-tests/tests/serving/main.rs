//! Servers and supervision trees on real daemons.

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;

use harness::{Cluster, STOCK};
use rustix::process::Signal;

const TREE: &str = env!("CARGO_BIN_EXE_tree");
const PATIENT: &str = "stop_timeout = '50s'";
const STARTS: [&str; 3] = ["first started", "second started", "third started"];

#[test]
fn ask_reaches_demo_kv_by_name_and_by_pid_from_any_node() {
    let cluster = Cluster::of(STOCK);
    let (a, b) = (cluster.start("a", ""), cluster.start("b", ""));
    let pid = b.run("spawn", &["demo:kv", "--register", "kv"]);
    let by_name = format!("{{kv,{}}}", b.atom());
    for (node, dest, request, answer) in [
        (&b, "kv", "{get,colour}", "error"),
        (&b, "kv", "{put,colour,red}", "ok"),
        (&a, &by_name, "{get,colour}", "{ok,red}"),
        (&a, &pid, "{put,colour,undefined}", "ok"),
        (&b, &pid, "{get,colour}", "{ok,undefined}"),
        (&a, &pid, r#"{put,#{reply => 1},{-1,[2.5],<<"é"/utf8>>}}"#, "ok"),
        (&b, "kv", "{get,#{reply => 1}}", r#"{ok,{-1,[2.5],<<"é"/utf8>>}}"#),
        (&b, "kv", "{get,#{reply => 1.0}}", "error"),
    ] {
        assert_eq!(node.run("ask", &[dest, request, "--timeout", "1m"]), answer, "{request}");
    }
}

#[test]
fn ask_says_why_it_got_no_answer() {
    let cluster = Cluster::of(STOCK);
    let (a, b) = (cluster.start("a", ""), cluster.start("b", ""));
    b.run("spawn", &["demo:kv", "--register", "kv"]);
    b.printer();
    for (name, request, timeout, cause) in [
        ("nobody", "{get,1}", "1m", "no such process"),
        ("kv", "{delete,1}", "1m", "none of the variants"),
        ("kv", "{put,1}", "1m", "one more field, expected a tuple of size 4"),
        ("printer", "hello", "200ms", "time"),
    ] {
        for node in [&a, &b] {
            let dest = format!("{{{name},{}}}", b.atom());
            let ask = cluster.command(&["ask", &node.name, &dest, request, "--timeout", timeout]);
            let error = cluster.fails(1, ask);
            assert!(error.contains(name) && error.contains(cause), "{error}");
        }
    }
    cluster.fails(2, cluster.command(&["ask", &b.name, "kv", "{get,"]));
    assert_eq!(b.run("ask", &["kv", "{get,1}", "--timeout", "1m"]), "error");
}

#[test]
fn a_tree_restarts_a_child_and_when_it_gives_up_the_node_fails() {
    let cluster = Cluster::of(TREE);
    let mut a = cluster.start("a", PATIENT);
    assert_eq!(a.process.stdout().lines().collect::<Vec<_>>(), STARTS, "ready comes after them");
    let ask = |request| cluster.command(&["ask", &a.name, "second", request, "--timeout", "1m"]);
    assert!(cluster.fails(1, ask("ignore")).contains("without an answer"));
    assert!(cluster.fails(1, ask("crash")).contains("as told"));
    a.lines(5);
    assert_eq!(a.run("ask", &["second", "name", "--timeout", "1m"]), r#"<<"second">>"#);

    cluster.fails(1, ask("crash"));
    assert_eq!(a.process.wait().code(), Some(1));
    assert_eq!(a.lines(8)[6..], ["third ended: shutdown", "first ended: shutdown"]);
    let log = a.process.stderr();
    assert!(log.contains("gave up") && log.contains("supervisor exited: shutdown"), "{log}");
}

#[test]
fn sigterm_stops_the_children_in_reverse() {
    let cluster = Cluster::of(TREE);
    let mut a = cluster.start("a", PATIENT);
    a.process.signal(Signal::TERM);
    assert_eq!(a.process.wait().code(), Some(0));
    let ends = ["third ended: shutdown", "second ended: shutdown", "first ended: shutdown"];
    assert_eq!(a.lines(6), [STARTS, ends].concat());
}

#[test]
fn a_tree_that_cannot_start_fails_the_command() {
    let cluster = Cluster::of(TREE);
    let mut command = cluster.command(&["start", "--name", "a@127.0.0.1:0"]);
    command.env("BROKEN", "second");
    let mut a = cluster.launch(command);
    assert_eq!(a.wait().code(), Some(1));
    assert_eq!(a.stdout(), "first started\nfirst ended: shutdown\n");
    let error = r#"the child <<"second">> did not start: {error,<<"it is broken">>}"#;
    assert!(a.stderr().contains(error), "{}", a.stderr());
}
