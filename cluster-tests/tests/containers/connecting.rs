//! Finding and reaching nodes on other hosts.

use std::fs;

use serde_json::json;

use crate::harness::eventually;
use crate::site::Site;

/// A busy machine must not make an attempt fail, and drop what was sent.
pub(crate) const PATIENT: &str = "TRAPLINE_CONNECT_TIMEOUT=2m";

#[test]
fn t2_the_first_send_to_another_host_connects_by_itself() {
    let Some(site) = Site::new() else { return };
    let (a, b) = (site.start("a", &[PATIENT]), site.start("b", &[]));
    let printer = b.printer();
    assert_eq!(a.status()["peers"], json!([]));

    a.run("call", &["test:race", &printer, "1"]);
    assert_eq!(b.lines(3), ["{0,1}", "{0,2}", "{0,3}"]);
    let status = a.status();
    assert_eq!((&status["connect_traps"], &status["connections"]), (&json!(1), &json!(1)));
    assert_eq!((&status["peers"], &b.status()["peers"]), (&json!(["b@b"]), &json!(["a@a"])));
}

#[test]
fn t2_a_spawn_on_another_host_gives_a_pid_that_is_good_on_a_third() {
    let Some(site) = Site::new() else { return };
    let [a, b, c] = ["a", "b", "c"].map(|alive| site.start(alive, &[PATIENT]));
    let pid = a.run("call", &["test:spawn_printer", &b.atom()]);
    assert!(pid.starts_with("<b@b."), "{pid}");
    assert_eq!(b.ps("demo:print/0").len(), 1);

    c.run("send", &[&pid, "hello"]);
    assert_eq!(b.lines(1), ["hello"]);
    assert_eq!(b.status()["peers"], json!(["a@a", "c@c"]));
}

#[test]
fn a_node_that_returns_at_a_new_address_is_found_there() {
    let Some(site) = Site::new() else { return };
    let (mut b, a) = (site.start("b", &[]), site.start("a", &["TRAPLINE_SEEDS=b@b"]));
    a.wait_for_peers(&["b@b"]);
    let old = b.ip();
    b.kill();
    let squatter = site.start("squatter", &[]);
    b.restart();
    assert_ne!(b.ip(), old);

    // Only `a` dials, so it has looked the name up again.
    b.wait_for_peers(&["a@a"]);
    a.run("send", &[&b.printer(), "found"]);
    assert_eq!(b.lines(1), ["found"]);
    assert_eq!(squatter.status()["connections"], 0);
}

/// Neither node can reach the other by its name: `a` is on the host's loopback.
#[test]
fn a_node_behind_a_remapped_port_is_dialled_at_its_configured_address() {
    let Some(site) = Site::new() else { return };
    let b = site.start("b", &[]);
    let addresses = format!("[addresses]\n'b@b' = '{0}'\n'c@c' = '{0}'", b.address);
    let a = site.host.start("a", &format!("connect_timeout = '2m'\n{addresses}"));

    a.run("send", &[&b.printer(), "there"]);
    assert_eq!(b.lines(1), ["there"]);
    b.run("send", &[&a.printer(), "back"]);
    assert_eq!(a.lines(1), ["back"]);
    assert_eq!(b.status()["connections"], 1);

    let error =
        site.host.fails(1, site.host.command(&["send", &a.name, "{printer,c@c}", "astray"]));
    assert!(error.contains("the node at that address is called b@b"), "{error}");
}

#[test]
fn a_host_with_the_wrong_cookie_is_kept_out_until_it_has_the_right_one() {
    let Some(site) = Site::new() else { return };
    let a = site.start("a", &[]);
    let cookie = site.secrets.join("cookie");
    let right = fs::read(&cookie).unwrap();
    fs::write(&cookie, "another").unwrap();
    let mut b = site.start("b", &["TRAPLINE_SEEDS=a@a"]);

    for node in [&a, &b] {
        eventually("the cause in the log", || node.process.stderr().find("wrong cookie"));
    }
    let error = site.host.fails(1, site.host.command(&["status", &a.address]));
    assert!(error.contains("wrong cookie"), "{error}");
    assert_eq!(b.status()["connections"], 0);

    fs::write(&cookie, right).unwrap();
    assert_eq!(a.status()["connections"], 0);
    b.stop();
    b.restart();
    a.wait_for_peers(&["b@b"]);
}
