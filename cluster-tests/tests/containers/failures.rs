//! Hosts that die, freeze, are cut off, or restart in turn.

use crate::connecting::PATIENT;
use crate::harness::eventually;
use crate::load::{Load, NODES};
use crate::report::Report;
use crate::site::Site;
use crate::watching::{each_fired_once, watch};

const QUICK_VERDICT: &str = "TRAPLINE_SILENCE_TIMEOUT=4s";

#[test]
fn n1_a_killed_container_fires_each_tie_once_and_comes_back_as_another_node() {
    let Some(site) = Site::new() else { return };
    let (a, mut b) = (site.start("a", &[PATIENT]), site.start("b", &[]));
    let old = b.run("spawn", &["demo:print"]);
    watch(&a, &b);
    b.kill();
    assert!(each_fired_once(&a).starts_with("b@b "));

    b.restart();
    let new = b.run("spawn", &["demo:print"]);
    a.run("send", &[&old, "stale"]);
    a.run("send", &[&new, "fresh"]);
    assert_eq!(b.lines(1), ["fresh"]);
}

#[test]
fn n3_a_paused_container_is_down_after_its_silence_and_keeps_its_processes() {
    let Some(site) = Site::new() else { return };
    let (a, b) = (site.start("a", &[PATIENT, QUICK_VERDICT]), site.start("b", &[]));
    let printer = b.run("spawn", &["demo:print"]);
    watch(&a, &b);
    b.pause();
    assert_eq!(each_fired_once(&a), "b@b silent for 4s");

    b.unpause();
    a.run("send", &[&printer, "again"]);
    assert_eq!(b.lines(1), ["again"]);
    // Only the server that the call went to had no link.
    eventually("the links to fire there too", || (b.ps("test:idle/0").len() == 1).then_some(()));
}

/// A FIN or an RST would give another cause than silence.
#[test]
fn n3_both_sides_of_a_silent_partition_notice_it_and_meet_again_when_it_heals() {
    let Some(site) = Site::new() else { return };
    let settings = [QUICK_VERDICT, "TRAPLINE_SEEDS=a@a,b@b"];
    let (a, b) = (site.start("a", &settings), site.start("b", &settings));
    a.wait_for_peers(&["b@b"]);
    watch(&a, &b);
    watch(&b, &a);
    b.cut_off();
    assert_eq!(each_fired_once(&a), "b@b silent for 4s");
    assert_eq!(each_fired_once(&b), "a@a silent for 4s");
    assert_eq!(a.run("call", &["net_adm:ping", &b.atom()]), "pang");

    b.heal();
    a.wait_for_peers(&["b@b"]);
    assert_eq!(b.run("call", &["net_adm:ping", &a.atom()]), "pong");
}

#[test]
fn m8_a_rolling_restart_under_load_disturbs_only_the_node_whose_turn_it_is() {
    let Some(site) = Site::new() else { return };
    let mut load = Load::start(&site, &[]);
    load.wait_until_it_flows();
    for (turn, restarted) in NODES.iter().enumerate() {
        let others = || (0..NODES.len()).filter(move |other| *other != turn);
        let marks = load.marks();
        assert!(load.nodes[turn].stop().success());
        load.restart(turn);
        load.wait_until_it_flows();
        for report in others().flat_map(|other| load.reports(other).split_off(marks[other])) {
            let to_it = matches!(&report, Report::Round { to, .. } if to == restarted);
            assert!(to_it || report.is_whole_round(), "{report:?}");
        }
    }
    load.check();
}
