//! A program with its own settings, flags, commands, metrics and HTTP server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::{Cluster, Daemon, STOCK, eventually};

const HOSTED: &str = env!("CARGO_BIN_EXE_hosted");
const SECTION: &str = "[shop]\ngreeting = 'welcome'\nhttp = '127.0.0.1:0'";

fn logged(daemon: &Daemon<'_>, message: &str, field: &str) -> Option<String> {
    let line = daemon.process.logs().into_iter().find(|line| line["message"] == message)?;
    Some(line[field].as_str()?.to_owned())
}

fn send(daemon: &Daemon<'_>, server: &str, request: &str) -> TcpStream {
    let mut socket = TcpStream::connect(logged(daemon, server, "address").unwrap()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

/// An order whose handler waits for the body, as the `100 Continue` shows.
fn begin_order(daemon: &Daemon<'_>) -> TcpStream {
    let head = "POST / HTTP/1.1\r\ncontent-length: 1\r\nexpect: 100-continue\r\nconnection: close";
    let mut socket = send(daemon, "serving HTTP", &format!("{head}\r\n\r\n"));
    socket.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    socket
}

fn finish(mut socket: TcpStream, rest: &str) -> String {
    let mut answer = String::new();
    socket.write_all(rest.as_bytes()).and_then(|()| socket.read_to_string(&mut answer)).unwrap();
    answer
}

#[test]
fn settings_come_from_a_flag_a_variable_or_the_file() {
    let mut cluster = Cluster::of(HOSTED);
    let config = cluster.file("node.toml", SECTION);
    let run = ["run", "shop:greeting", "--config", &config];
    assert_eq!(cluster.ok(&run), "welcome");
    cluster.set_variable("TRAPLINE_SHOP_GREETING", "hello");
    assert_eq!(cluster.ok(&[&run[..], &["--shout"]].concat()), "HELLO");
    assert_eq!(cluster.ok(&[&run[..], &["--greeting", "hi"]].concat()), "hi");

    cluster.set_variable("TRAPLINE_SHOP_PUASE", "1s");
    let a = cluster.start("a", "");
    let hint = "unknown variable; did you mean TRAPLINE_SHOP_PAUSE?";
    assert!(logged(&a, hint, "variable").unwrap().contains("TRAPLINE_SHOP_PUASE"));
}

#[test]
fn a_bad_section_or_a_tree_that_cannot_be_built_stops_the_start() {
    let cluster = Cluster::of(HOSTED);
    for (config, error) in [
        ("", "shop.greeting: must be set, under [shop] in the config file, or as TRAPLINE_SHOP_"),
        ("[shop]\ngreting = ''", "node.toml:2: shop.greting: unknown key; did you mean greeting?"),
        ("[shop]\ngreeting = ''\ncatalogue = 'gone'", "failed to start: No such file or directory"),
    ] {
        let config = cluster.file("node.toml", config);
        for more in [&[][..], &["--detach"]] {
            let start = ["start", "--name", "a@127.0.0.1:0", "--log", "off", "--config", &config];
            let said = cluster.fails(1, cluster.command(&[&start[..], more].concat()));
            assert!(said.contains(error), "{said}");
        }
    }
}

#[test]
fn the_help_and_the_completions_are_the_programs_and_have_no_demo() {
    let cluster = Cluster::of(HOSTED);
    let (help, script) = (cluster.ok(&["--help"]), cluster.ok(&["completions", "bash"]));
    assert!(help.contains("Ask a node's till") && help.contains("Run a node until"), "{help}");
    assert!(!help.contains("demo") && !help.contains("no command's"), "{help}");
    assert!(script.contains("greet") && script.contains("--shout") && !script.contains("demo"));
    assert!(cluster.ok(&["start", "--help"]).contains("Say it in capitals"));
    assert_eq!(cluster.command(&["demo"]).output().unwrap().status.code(), Some(2));
    assert!(Cluster::of(STOCK).ok(&["--help"]).contains("demo"));
}

#[test]
fn init_lists_the_programs_keys_in_a_config_that_works() {
    let cluster = Cluster::of(HOSTED);
    cluster.ok(&["init"]);
    let written = std::fs::read_to_string(cluster.home().join("node.toml")).unwrap();
    assert!(written.ends_with("[shop]\n#greeting =\n#http =\n#pause =\n#catalogue =\n"));
    let filled =
        written.replace("#greeting =", "greeting = 'hi'").replace("#pause =", "pause = '2s'");
    assert_eq!(cluster.ok(&["settings", "--config", &cluster.file("node.toml", filled)]), "hi 2s");
}

#[test]
fn a_command_reaches_the_service_with_the_services_own_config() {
    let cluster = Cluster::of(HOSTED);
    let a = cluster.start("a", &format!("metrics = '127.0.0.1:0'\n{SECTION}"));
    let metrics = logged(&a, "serving metrics", "address").unwrap();
    let listen = a.name.split_once('@').unwrap().1;
    let config =
        format!("name = '{}'\nlisten = '{listen}'\nmetrics = '{metrics}'\n{SECTION}", a.name);
    let config = cluster.file("node.toml", config);
    assert_eq!(cluster.ok(&["greet", &a.name, "--config", &config]), "welcome");
    let said = cluster.fails(1, cluster.command(&["greet", "nobody", "--config", &config]));
    assert!(said.starts_with("error: \"nobody\" is not a node name"), "{said}");

    let mut stock = Cluster::of(STOCK);
    stock.set_variable("HOME", cluster.home());
    assert!(stock.ok(&["status", &a.name, "--config", &config]).contains(&a.name));
    assert!(
        stock.fails(1, stock.command(&["start", "--config", &config])).contains("shop: unknown")
    );
}

#[test]
fn the_programs_metrics_are_on_the_nodes_port() {
    let cluster = Cluster::of(HOSTED);
    let a = cluster.start("a", &format!("metrics = '127.0.0.1:0'\n{SECTION}"));
    assert!(finish(begin_order(&a), "x").ends_with("welcome"));
    let scraped = finish(send(&a, "serving metrics", "GET /metrics HTTP/1.1\r\n"), "\r\n");
    assert!(scraped.contains("\nshop_orders_total 1\n") && scraped.contains("trapline_processes"));
}

#[test]
fn a_request_in_flight_is_answered_by_the_tree_however_the_stop_came() {
    let cluster = Cluster::of(HOSTED);
    for by_signal in [true, false] {
        let mut a = cluster.start("a", SECTION);
        let order = begin_order(&a);
        let stop = (!by_signal).then(|| cluster.launch(cluster.command(&["stop", &a.name])));
        if by_signal {
            a.process.signal(Signal::TERM);
        }
        // The port stays this test's for as long as the order's socket is open.
        let http = order.peer_addr().unwrap();
        eventually("the listener to close", || TcpStream::connect(http).err());
        assert!(finish(order, "x").ends_with("welcome"));
        assert!(a.process.wait().success() && stop.is_none_or(|mut stop| stop.wait().success()));
    }
}

#[test]
fn a_request_that_never_ends_yields_to_the_timeout_or_a_second_signal() {
    let cluster = Cluster::of(HOSTED);
    for (timeout, signals) in [("1s", &[Signal::TERM][..]), ("1h", &[Signal::TERM, Signal::INT])] {
        let mut a = cluster.start("a", &format!("stop_timeout = '{timeout}'\n{SECTION}"));
        let _order = begin_order(&a);
        for &signal in signals {
            a.process.signal(signal);
            eventually("the stop to begin", || logged(&a, "stopping", "signal"));
        }
        assert_eq!(a.process.wait().code(), Some(1));
        assert!(a.process.stderr().contains("gave up on draining"), "{}", a.process.stderr());
    }
}
