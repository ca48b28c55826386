use std::time::{Duration, Instant};

use trapline_dist::protocol::{SilenceDetector, heartbeat_interval};
use trapline_dist::{Config, Cookie};

const SECOND: Duration = Duration::from_secs(1);

fn detector() -> (SilenceDetector, impl Fn(u32) -> Instant) {
    let start = Instant::now();
    let timeout = Config::new(Cookie::new("secret")).silence_timeout;
    (SilenceDetector::new(timeout, start), move |seconds| start + seconds * SECOND)
}

#[test]
fn n3_a_peer_is_down_15_seconds_after_its_last_byte() {
    let (mut detector, at) = detector();
    assert_eq!(detector.poll(at(14), || false), Some(at(15)));
    detector.handle_heard(at(14));
    assert_eq!(detector.poll(at(15), || false), Some(at(29)));
    assert_eq!(detector.poll(at(29), || false), None);
}

#[test]
fn n3_a_node_that_was_suspended_looks_at_the_socket_before_it_decides() {
    let (mut detector, at) = detector();
    assert_eq!(detector.poll(at(3600), || true), Some(at(3615)));
    detector.handle_heard(at(3601));
    assert_eq!(detector.poll(at(7200), || true), Some(at(7215)));
}

#[test]
fn n3_bytes_that_are_never_read_save_a_peer_only_once() {
    let (mut detector, at) = detector();
    assert_eq!(detector.poll(at(15), || true), Some(at(30)));
    detector.handle_heard(at(0));
    assert_eq!(detector.poll(at(30), || true), None);
}

#[test]
fn n3_heartbeats_suit_the_peer_but_never_become_a_stream() {
    assert_eq!(heartbeat_interval(8 * SECOND), 2 * SECOND);
    assert!(heartbeat_interval(Duration::ZERO) > Duration::ZERO);
}
