//! The Prometheus endpoint.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::WATCHED;
use crate::harness::{Cluster, Daemon, eventually, silent_port};

const CONFIG: &str = "metrics = '127.0.0.1:0'\nschedulers = 2";

fn dial(daemon: &Daemon<'_>) -> TcpStream {
    let logs = daemon.process.logs();
    let line = logs.iter().find(|line| line["message"] == "serving metrics").unwrap();
    let socket = TcpStream::connect(line["address"].as_str().unwrap()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

/// All that the node says before it closes or resets the socket.
fn exchange(daemon: &Daemon<'_>, request: &str) -> String {
    let (mut socket, mut answer) = (dial(daemon), String::new());
    let _ = socket.write_all(request.as_bytes());
    let _ = socket.read_to_string(&mut answer);
    answer
}

fn scrape(daemon: &Daemon<'_>) -> BTreeMap<String, f64> {
    let answer = exchange(daemon, "GET /metrics HTTP/1.1\r\nhost: node\r\n\r\n");
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("HTTP/1.1 200") && head.contains("version=0.0.4"), "{head}");
    let sample = |line: &str| {
        let (series, value) = line.strip_prefix("trapline_").unwrap().rsplit_once(' ').unwrap();
        (series.to_owned(), value.parse().unwrap())
    };
    body.lines().filter(|line| !line.starts_with('#')).map(sample).collect()
}

fn sum(samples: &BTreeMap<String, f64>, name: &str) -> f64 {
    samples.iter().filter(|(series, _)| series.starts_with(name)).map(|(_, value)| value).sum()
}

#[test]
fn metrics_follow_processes_and_schedulers() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", CONFIG);
    let before = scrape(&a);
    assert!(before["resident_memory_bytes"] > 1e6);
    a.run("call", &["test:crowd", "1000"]);
    a.run("spawn", &["test:spin"]);
    eventually("the work to show", || {
        let now = scrape(&a);
        let growth = |name| sum(&now, name) - sum(&before, name);
        assert!(sum(&now, "scheduler_busy") <= 2.0 * (scrape(&a)["uptime_seconds"] + 0.01));
        (growth("processes") == 1001.0
            && growth("scheduler_busy_seconds_total") > 0.2
            && growth("scheduler_reductions_total") > 10_000.0)
            .then_some(())
    });
}

#[test]
fn only_a_connected_peer_has_series_and_both_ends_count_the_same_traffic() {
    let cluster = Cluster::of(WATCHED);
    let config = format!("{CONFIG}\nconnect_timeout = '1h'");
    let (a, b) = (cluster.start("é", &config), cluster.start("b", &config));
    let (_silent, port) = silent_port();
    a.run("spawn", &["net_adm:ping", &format!("'silent@127.0.0.1:{port}'")]);
    a.run("call", &["test:stream", &b.atom(), "100", "1000"]);
    a.run("call", &["test:stream", &b.atom(), "2", "200000"]);
    let traffic = |of: &Daemon<'_>, way: &str, peer: &Daemon<'_>| {
        let samples = scrape(of);
        ["signals", "bytes"]
            .map(|unit| samples[&format!("peer_{way}_{unit}_total{{peer=\"{}\"}}", peer.name)])
    };
    let [signals, bytes] = eventually("all to arrive", || {
        let received = traffic(&b, "received", &a);
        (received[1] > 500_000.0 && received == traffic(&a, "sent", &b)).then_some(received)
    });
    assert!((104.0..110.0).contains(&signals) && bytes < 502_000.0, "{signals} {bytes}");

    let samples = scrape(&a);
    assert_eq!((samples["peers"], samples["peers_connecting"]), (1.0, 1.0));
    assert!(samples.keys().all(|series| !series.contains("silent")));
    let manual = include_str!("../../../docs/monitoring.md");
    for name in samples.keys().map(|series| series.split('{').next().unwrap()) {
        assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
    }

    drop(b);
    eventually("the peer's series to go", || {
        scrape(&a).keys().all(|series| !series.contains("peer=")).then_some(())
    });
}

#[test]
fn other_requests_are_refused_and_idle_sockets_keep_no_scraper_out() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", CONFIG);
    for (request, status) in [
        ("GET / HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\ncontent-length: 99999999999\r\n\r\n", 405),
        ("\x16\x03\x01 no HTTP\r\n\r\n", 400),
        ("HEAD /metrics?x=1 HTTP/1.1\r\n\r\n", 200),
    ] {
        let answer = exchange(&a, request);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{request:?}: {answer}");
        assert!(!answer.contains("trapline_"));
    }
    let huge = format!("GET /metrics HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(100_000));
    assert!(!exchange(&a, &huge).contains("trapline_"));

    let idle: Vec<_> = (0..100).map(|_| dial(&a)).collect();
    assert!(scrape(&a).contains_key("processes"));
    let is_open = |mut socket: &TcpStream| {
        socket.set_nonblocking(true).unwrap();
        socket.read(&mut [0]).is_err()
    };
    assert!(idle.iter().filter(|socket| is_open(socket)).count() <= 32);
}

#[test]
fn a_metrics_port_in_use_fails_the_start() {
    let cluster = Cluster::of(WATCHED);
    let (_taken, port) = silent_port();
    let address = format!("127.0.0.1:{port}");
    let start = cluster.command(&["start", "--name", "a@127.0.0.1:0", "--metrics", &address]);
    let error = cluster.fails(1, start);
    assert!([&address, "metrics", "in use"].iter().all(|part| error.contains(part)), "{error}");
}

#[tokio::test]
async fn an_embedded_node_frees_its_metrics_port_when_it_stops() {
    let address = format!("127.0.0.1:{}", silent_port().1);
    let builder = trapline::NodeBuilder::new().runtime(tokio::runtime::Handle::current());
    let node = builder.metrics(&address).start().await.unwrap();
    assert!(TcpStream::connect(&address).is_ok());
    assert!(trapline::metrics::text(&node).contains("trapline_node_info{name=\"nonode@nohost\""));
    node.stop().await;
    crate::waits::until("the port to close", || TcpStream::connect(&address).is_err()).await;
}
