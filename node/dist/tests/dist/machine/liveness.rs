use std::time::{Duration, Instant};

use trapline_dist::machine::Verdict::{AliveUntil, Silent};
use trapline_dist::machine::{Pulse, Watch};
use trapline_dist::{Config, Cookie};

const SECOND: Duration = Duration::from_secs(1);

fn watch() -> (Watch, impl Fn(u32) -> Instant) {
    let start = Instant::now();
    let timeout = Config::new(Cookie::new("secret")).silence_timeout;
    (Watch::new(timeout, start), move |seconds| start + seconds * SECOND)
}

#[test]
fn n3_a_peer_is_down_15_seconds_after_its_last_byte() {
    let (mut watch, at) = watch();
    assert_eq!(watch.poll(at(14), || false), AliveUntil(at(15)));
    watch.handle_heard(at(14));
    assert_eq!(watch.poll(at(15), || false), AliveUntil(at(29)));
    assert_eq!(watch.poll(at(29), || false), Silent);
}

#[test]
fn n3_a_node_that_was_suspended_looks_at_the_socket_before_the_verdict() {
    let (mut watch, at) = watch();
    assert_eq!(watch.poll(at(3600), || true), AliveUntil(at(3615)));
    watch.handle_heard(at(3601));
    assert_eq!(watch.poll(at(7200), || true), AliveUntil(at(7215)));
}

#[test]
fn n3_bytes_that_are_never_read_save_a_peer_only_once() {
    let (mut watch, at) = watch();
    assert_eq!(watch.poll(at(15), || true), AliveUntil(at(30)));
    watch.handle_heard(at(0));
    assert_eq!(watch.poll(at(30), || true), Silent);
}

#[test]
fn n3_heartbeats_suit_the_peer_and_give_way_to_traffic() {
    let start = Instant::now();
    let mut pulse = Pulse::new(8 * SECOND, start);
    assert_eq!(pulse.deadline(), start + 2 * SECOND);
    pulse.handle_sent(start + SECOND);
    assert_eq!(pulse.deadline(), start + 3 * SECOND);
    assert!(Pulse::new(Duration::ZERO, start).deadline() > start);
}
