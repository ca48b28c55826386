//! Notifications, on a socket that stands in for systemd's.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::{Cluster, SCENARIOS, silent_port};

fn under_systemd() -> (Cluster, UnixDatagram) {
    let mut cluster = Cluster::of(SCENARIOS);
    let path = cluster.home().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    cluster.set_variable("NOTIFY_SOCKET", path);
    (cluster, socket)
}

fn next(socket: &UnixDatagram) -> String {
    let mut bytes = [0; 1024];
    let length = socket.recv(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}

#[test]
fn systemd_hears_of_readiness_and_of_a_stop_as_it_begins() {
    for by_signal in [true, false] {
        let (cluster, systemd) = under_systemd();
        let a = cluster.start("a", "stop_timeout = '1h'");
        assert_eq!(next(&systemd), format!("READY=1\nSTATUS=running as {}\n", a.name));
        // This process keeps the stop from ever ending.
        a.run("spawn", &["test:stubborn"]);
        a.lines(1);
        let _stop = (!by_signal).then(|| cluster.launch(cluster.command(&["stop", &a.name])));
        if by_signal {
            a.process.signal(Signal::TERM);
        }
        assert!(next(&systemd).starts_with("STOPPING=1\n"));
    }
}

#[test]
fn a_node_that_fails_to_start_is_never_reported_ready() {
    let (cluster, systemd) = under_systemd();
    let (_taken, port) = silent_port();
    cluster.fails(1, cluster.command(&["start", "--name", &format!("a@127.0.0.1:{port}")]));
    systemd.set_nonblocking(true).unwrap();
    assert!(systemd.recv(&mut [0]).is_err());
}

#[test]
#[cfg(target_os = "linux")]
fn the_socket_may_be_in_the_abstract_namespace() {
    use std::os::linux::net::SocketAddrExt;

    let mut cluster = Cluster::of(SCENARIOS);
    let name = cluster.home().to_str().unwrap().to_owned();
    let address = std::os::unix::net::SocketAddr::from_abstract_name(&name).unwrap();
    let systemd = UnixDatagram::bind_addr(&address).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    cluster.set_variable("NOTIFY_SOCKET", format!("@{name}"));
    let _a = cluster.start("a", "");
    assert!(next(&systemd).starts_with("READY=1\n"));
}
