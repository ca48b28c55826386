//! Who gets in over Erlang's protocol.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Daemon, eventually};
use crate::{host, passes, passes_as};

const REFUSED: &str = "false = net_kernel:connect_node('r@127.0.0.1')";

#[track_caller]
fn assert_logs(daemon: &Daemon<'_>, wanted: &str) {
    eventually(wanted, || daemon.process.stderr().find(wanted));
}

#[test]
fn a_wrong_cookie_keeps_a_node_out_whichever_side_dials() {
    let Some(host) = host() else { return };
    let (r, s) = (host.start("r", ""), host.start("s", ""));
    let _e = host.start_otp("e", &["-setcookie", "other"], REFUSED);
    assert_logs(&r, "wrong cookie");
    assert_eq!(s.run("call", &["net_adm:ping", "'e@127.0.0.1'"]), "pang");
    assert_logs(&s, "wrong cookie");
    assert_eq!((&r.status()["connections"], &s.status()["connections"]), (&json!(0), &json!(0)));
}

#[test]
fn the_cookie_for_erlang_nodes_can_differ_from_the_nodes_own() {
    let Some(host) = host() else { return };
    host.cluster.file("theirs", "tasty\n");
    let r = host.start("r", "erlang_cookie_file = 'theirs'");
    passes_as(
        &host,
        &["-name", "e@127.0.0.1", "-setcookie", "tasty"],
        "otp_side:kv('r@127.0.0.1')",
    );
    assert_eq!(r.status()["connections"], 1);
}

#[test]
fn erlangs_cookie_file_means_what_it_does_to_erl() {
    let Some(host) = host() else { return };
    let file = host.cluster.file(".erlang.cookie", " two words \r\n \n");
    fs::set_permissions(file, Permissions::from_mode(0o400)).unwrap();
    let _daemons = (host.start("r", ""), host.start("s", "erlang_cookie_file = '.erlang.cookie'"));
    passes(&host, "pong = net_adm:ping('r@127.0.0.1'), pong = net_adm:ping('s@127.0.0.1')");
}

#[test]
fn with_tls_only_listed_nodes_get_in_or_are_dialled() {
    let Some(mut host) = host() else { return };
    host.cluster.ok(&["init", "tls"]);
    for (variable, file) in [
        ("TRAPLINE_TLS_CA_FILE", "tls/ca.pem"),
        ("TRAPLINE_TLS_CERT_FILE", "tls/node.pem"),
        ("TRAPLINE_TLS_KEY_FILE", "tls/node.key"),
    ] {
        host.cluster.set_variable(variable, file);
    }
    let closed = host.start("r", "");
    assert_logs(&closed, "each must be listed in erlang_nodes");
    passes(&host, REFUSED);
    drop(closed);

    let r = host.start("r", "erlang_nodes = ['e@127.0.0.1', 'f@127.0.0.1']");
    passes_as(&host, &["-name", "g@127.0.0.1"], REFUSED);
    assert_logs(&r, "not among erlang_nodes");
    passes(&host, "otp_side:kv('r@127.0.0.1')");
    let _f = host.start_otp("f", &[], "ok");
    assert_eq!(r.run("call", &["net_adm:ping", "'f@127.0.0.1'"]), "pong");
}

#[test]
fn max_peers_counts_both_carriers() {
    let Some(host) = host() else { return };
    let (r, other) = (host.start("r", "max_peers = 1"), host.cluster.start("other", ""));
    assert_eq!(r.run("call", &["net_adm:ping", &other.atom()]), "pong");
    passes(&host, REFUSED);
    assert_logs(&r, "max_peers of 1");
}

#[test]
fn strangers_are_bounded_and_disturb_no_connection() {
    let Some(host) = host() else { return };
    let r = host.start("r", "handshake_timeout = '2s'\nmax_pending_handshakes = 4");
    let e = host.start_otp("e", &[], "otp_side:watch('r@127.0.0.1')");
    let port = host.port_of("r");
    let sized = |step: &[u8]| [&(step.len() as u16).to_be_bytes(), step].concat();
    let name =
        sized(&[&b"N\0\0\0\x0d\x07\xcf\x1f\xbc\0\0\0\x09"[..], &sized(b"e@127.0.0.1")].concat());
    let wrong_proof = [name.clone(), sized(b"strue"), sized(&[b'r'; 21])].concat();
    let inputs = [&b""[..], b"GET / HTTP/1.1\r\n\r\n", b"\0\0", b"\0\x05N", &name, &wrong_proof];
    let strangers = inputs.repeat(3).into_iter().map(|input| {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        socket.write_all(input).unwrap();
        socket
    });
    for mut socket in strangers.collect::<Vec<_>>() {
        let end = socket.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    }
    assert_eq!((e.stdout().as_str(), &r.status()["connections"]), ("ready\n", &json!(1)));
}
