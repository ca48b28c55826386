//! Messages between stock daemons.

use serde_json::json;

use crate::harness::{Cluster, STOCK};

#[test]
fn m5_good_corrupt_and_good_give_two_deliveries_and_one_drop() {
    let cluster = Cluster::of(STOCK);
    let (a, b) = (cluster.start("a", ""), cluster.start("b", ""));
    let printer = b.printer();
    // A tuple that claims three elements and has one, and then the atom `last`.
    let corrupt = cluster.file("corrupt", [131, 104, 3, 97, 1]);
    let good = cluster.file("good", b"\x83\x77\x04last");

    a.run("send", &[&printer, "{first,1}"]);
    a.run("send", &[&printer, "--etf", &corrupt]);
    a.run("send", &[&printer, "--etf", &good]);

    assert_eq!(b.lines(2), ["{first,1}", "last"]);
    let status = b.status();
    assert_eq!(status["corrupt_dropped"], 1);
    assert_eq!((&status["peers"], &status["connections"]), (&json!([a.name]), &json!(1)));
    assert_eq!(a.status()["corrupt_dropped"], 0);
}

#[test]
fn a_printed_pid_is_good_on_any_node_and_text_stays_text() {
    let cluster = Cluster::of(STOCK);
    let (a, b) = (cluster.start("a", ""), cluster.start("b", ""));
    let pid = b.run("spawn", &["demo:print"]);
    a.run("send", &[&pid, r#"#{key => [-1.5, <<"é"/utf8>>, 'a\e[2J\nb']}"#]);
    assert_eq!(b.lines(1), [r#"#{key => [-1.5,<<"é"/utf8>>,'a\e[2J\nb']}"#]);
    b.run("send", &[&pid, &pid]);
    assert_eq!(b.lines(2)[1], pid);
}

#[test]
fn n4_the_command_line_is_no_peer_and_pitfall_12_it_makes_no_atoms() {
    let cluster = Cluster::of(STOCK);
    let a = cluster.start("a", "");
    let look = || {
        assert_eq!(a.run("call", &["erlang:nodes"]), "[]");
        a.run("ps", &[]);
        a.status()
    };
    let [first, .., later] = [(); 6].map(|()| look());
    assert!(first["atoms"].is_u64());
    assert_eq!((&later["atoms"], &later["connections"]), (&first["atoms"], &json!(0)));
}
