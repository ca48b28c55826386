//! `init`, and TLS as the command line shows it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;

use crate::docker::{self, Scope, docker};
use crate::garbage;
use crate::harness::{Cluster, Daemon, STOCK, eventually};

/// Starts a daemon from the folder that `init` made.
fn start<'a>(cluster: &'a Cluster, alive: &str, folder: &str) -> Daemon<'a> {
    let (name, config) = (format!("{alive}@127.0.0.1:0"), format!("{folder}/node.toml"));
    let args = ["start", "--name", &name, "--config", &config, "--log-format", "json"];
    cluster.start_with(cluster.command(&args))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn init_makes_a_cluster_with_tls_and_private_keys() {
    let cluster = Cluster::of(STOCK);
    cluster.ok(&["init", "première"]);
    cluster.ok(&["init", "second", "--from", "première"]);
    for secret in ["première/ca.key", "première/node.key", "second/node.key", "second/cookie"] {
        let mode = fs::metadata(cluster.home().join(secret)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{secret}");
    }
    assert!(!cluster.home().join("second/ca.key").exists());

    let (a, b) = (start(&cluster, "a", "première"), start(&cluster, "b", "second"));
    let by_address = a.name[2..].replace("127.0.0.1", "localhost");
    let ping = ["call", &by_address, "net_adm:ping", &b.atom(), "--config", "second/node.toml"];
    assert_eq!(cluster.ok(&ping), "pong");

    let plain = cluster.command(&["status", &a.name, "--cookie-file", "second/cookie"]);
    assert_has(&cluster.fails(1, plain), &["TLS: the other end uses it", "--config"]);
    eventually("the node to say why", || a.process.stderr().find("TLS: this end uses it"));
    cluster.ok(&["init", "foreign"]);
    let foreign = cluster.command(&["status", &a.name, "--config", "foreign/node.toml"]);
    assert_has(&cluster.fails(1, foreign), &["is not from a CA in tls_ca_file"]);

    let c = cluster.start("c", "");
    let secure = cluster.command(&["status", &c.name, "--config", "second/node.toml"]);
    assert_has(&cluster.fails(1, secure), &["TLS: this end uses it"]);
    eventually("the node to say why", || c.process.stderr().find("TLS: the other end uses it"));
}

#[test]
fn a_running_node_takes_up_new_files_once_they_fit_together() {
    let cluster = Cluster::of(STOCK);
    let copy = |from: &str, to: &str| fs::copy(cluster.home().join(from), cluster.home().join(to));
    for folder in ["old", "new"] {
        cluster.ok(&["init", folder]);
    }
    cluster.ok(&["init", "a", "--from", "old"]);
    copy("old/cookie", "new/cookie").unwrap();
    let a = start(&cluster, "a", "a");
    let admits = |config| {
        cluster.launch(cluster.command(&["status", &a.name, "--config", config])).wait().success()
    };

    copy("new/node.pem", "a/node.pem").unwrap();
    eventually("the node to find half of a change", || {
        assert!(admits("old/node.toml"));
        a.process.stderr().find("the earlier ones stay in use")
    });
    copy("new/node.key", "a/node.key").unwrap();
    copy("new/ca.pem", "a/ca.pem").unwrap();
    eventually("the new files to be used", || admits("new/node.toml").then_some(()));
    assert!(!admits("old/node.toml"));
}

#[test]
fn init_writes_nothing_unless_it_can_write_everything() {
    let cluster = Cluster::of(STOCK);
    let fails = |args: &[&str]| cluster.fails(1, cluster.command(args));
    cluster.ok(&["init", "a"]);
    cluster.ok(&["init", "b"]);
    fs::create_dir(cluster.home().join("c")).unwrap();
    let key = cluster.file("c/node.key", "precious");
    assert_has(&fails(&["init", "c"]), &["c/node.key", "never overwrites"]);
    assert_eq!(fs::read_to_string(key).unwrap(), "precious");
    assert_eq!(fs::read_dir(cluster.home().join("c")).unwrap().count(), 1);

    assert_has(&fails(&["init", "d", "--from", "c"]), &["cannot read", "c/ca.pem"]);
    cluster.ok(&["init", "member", "--from", "a"]);
    assert_has(&fails(&["init", "d", "--from", "member"]), &["member/ca.key", "founded"]);
    fs::copy(cluster.home().join("b/ca.key"), cluster.home().join("a/ca.key")).unwrap();
    assert_has(&fails(&["init", "d", "--from", "a"]), &["a/ca.key", "is not the key"]);
    assert!(!cluster.home().join("d").exists());
}

#[test]
fn a_bad_tls_file_is_named_and_no_key_is_quoted() {
    let cluster = Cluster::of(STOCK);
    cluster.ok(&["init"]);
    let key = fs::read_to_string(cluster.home().join("node.key")).unwrap();
    cluster.file("cut.key", &key[..key.len() - 40]);
    cluster.file("joined.key", key.replace('\n', " "));
    cluster.file("locked.key", key.replace("PRIVATE", "ENCRYPTED PRIVATE"));
    cluster.file("binary.der", [0x30, 0x82, 0xff]);
    for (variable, value, cause) in [
        ("KEY", "ca.key", r#"tls_key_file "ca.key" is not the certificate's key"#),
        ("KEY", "cut.key", "has no whole private key"),
        ("KEY", "joined.key", "has no whole private key"),
        ("KEY", "locked.key", "is encrypted"),
        ("KEY", &key, "tls_key_file must be the path of a file"),
        ("CERT", "node.key", r#"tls_cert_file "node.key" has no certificate"#),
        ("CERT", "joined.key", "is damaged"),
        ("CERT", "binary.der", "is not valid text"),
        ("CA", "absent.pem", r#"cannot read tls_ca_file "absent.pem": No such file"#),
        ("CA", ".", "Is a directory"),
    ] {
        let mut start =
            cluster.command(&["start", "--config", "node.toml", "--name", "a@127.0.0.1:0"]);
        start.env(format!("TRAPLINE_TLS_{variable}_FILE"), value);
        let error = cluster.fails(1, start);
        assert_has(&error, &[cause]);
        assert!(!error.contains(key.lines().nth(2).unwrap()), "{error}");
    }
    let mut alone = cluster.command(&["status", "a@127.0.0.1:0", "--cookie-file", "cookie"]);
    alone.env("TRAPLINE_TLS_CA_FILE", "ca.pem");
    assert_has(&cluster.fails(1, alone), &["tls_cert_file is not set"]);
}

#[test]
fn files_as_editors_save_them_work_like_clean_ones() {
    let cluster = Cluster::of(STOCK);
    cluster.ok(&["init", "clean"]);
    let a = start(&cluster, "a", "clean");
    let ways: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.trim_end().into(),
        |text| format!("\n{}\n\n", text.replace('\n', " \n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    fs::create_dir(cluster.home().join("mes clés")).unwrap();
    for save in ways {
        for file in ["node.toml", "cookie", "ca.pem", "ca.key", "node.pem", "node.key"] {
            let clean = fs::read_to_string(cluster.home().join("clean").join(file)).unwrap();
            cluster.file(&format!("mes clés/{file}"), save(&clean));
        }
        let _ = fs::remove_dir_all(cluster.home().join("next"));
        cluster.ok(&["init", "next", "--from", "mes clés"]);
        for config in ["mes clés/node.toml", "next/node.toml"] {
            assert_eq!(a.run("call", &["erlang:node", "--config", config]), a.atom());
        }
    }
}

#[test]
fn a_cookie_in_utf16_without_its_mark_is_refused_and_not_misread() {
    let cluster = Cluster::of(STOCK);
    let file = cluster.file("wide", b"a\0b\0\r\0\n\0");
    let status = cluster.command(&["status", "a@127.0.0.1:0", "--cookie-file", &file]);
    assert_has(&cluster.fails(1, status), &["wide", "save it as UTF-8"]);
}

/// It would start without its TLS and its cookie.
#[test]
fn a_config_from_a_pipe_is_not_lost_on_the_way_to_a_daemon() {
    let cluster = Cluster::of(STOCK);
    docker::run(Command::new("mkfifo").arg(cluster.home().join("piped")));
    let start = cluster.command(&["start", "--config", "piped", "--detach"]);
    assert_has(&cluster.fails(1, start), &["piped", "is a pipe"]);
}

#[test]
fn probes_leave_nothing_in_the_log() {
    let cluster = Cluster::of(STOCK);
    let a = cluster.start("a", "handshake_timeout = '1s'");
    let before = a.process.logs().len();
    drop(TcpStream::connect(&a.name[2..]).unwrap());
    // This one asks, and then outstays its time.
    let mut probe = TcpStream::connect(&a.name[2..]).unwrap();
    probe.write_all(&garbage::calls("/grpc.health.v1.Health/Watch", 1, &[], &[0; 5])).unwrap();
    let _ = probe.read_to_end(&mut Vec::new());
    a.process.signal(Signal::TERM);
    let logs = eventually("the log's end", || {
        Some(a.process.logs()).filter(|logs| logs.iter().any(|line| line["message"] == "stopped"))
    });
    assert!(logs[before..].iter().all(|line| line["level"] != "WARN"), "{logs:?}");
}

#[test]
fn a_node_warns_if_it_listens_off_loopback_without_tls() {
    let Some(scope) = Scope::new() else { return };
    for (listen, warns) in [("0.0.0.0:7373", true), ("127.0.0.1:7373", false)] {
        let name = format!("{}-{warns}", scope.name);
        let create = ["create", "--network=none", "--env=TRAPLINE_COOKIE=c", "--name", &name];
        let run = [docker::image(), "run", "erlang:node", "--name", "a@a", "--listen", listen];
        docker(&[&create[..], &run].concat());
        let ran = Command::new("docker").args(["start", "--attach", &name]).output().unwrap();
        let log = String::from_utf8_lossy(&ran.stderr);
        assert_eq!((ran.status.success(), log.contains("without TLS")), (true, warns), "{log}");
    }
}
