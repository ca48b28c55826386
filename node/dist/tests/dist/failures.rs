//! How connections end: replaced, silent or stopped.

use std::time::{Duration, Instant};

use tokio::runtime::Builder;
use tokio::time::sleep;
use trapline_dist::Listener;
use trapline_proto::v1::Frame;
use trapline_runtime::{Cause, Mailbox, NodeEvent, Process, Reason};

use crate::support::fake_peer::FakePeer;
use crate::support::proxy::Cable;
use crate::support::*;

/// Long enough that a loaded machine doesn't pass for a silent peer.
const SILENCE: Duration = Duration::from_secs(2);

fn quick_to_time_out(alive: &str) -> Plan {
    let mut plan = Plan::new(alive);
    plan.config.silence_timeout = SILENCE;
    plan
}

/// An observer on `host` that is linked to `other` and monitors it.
async fn linked_observer(host: &Host, other: &Mailbox<Mail>) -> Mailbox<Mail> {
    let observer = host.observer();
    observer.trap_exit(Mail::Exit);
    other.trap_exit(Mail::Exit);
    observer.monitor(other.pid(), Mail::Down).await;
    observer.link(other.pid()).await.unwrap();
    until(|| !other.info().links.is_empty()).await;
    observer
}

async fn assert_replaced_before_mail_from(newcomer: &Host, observer: &Mailbox<Mail>) {
    newcomer.addr(observer.pid()).send(Mail::Number(1)).await;
    let lost = Reason::NOCONNECTION;
    assert!(matches!(next(observer).await, Mail::Down(down) if down.reason == lost));
    assert!(matches!(next(observer).await, Mail::Exit(exit) if exit.reason == lost));
    let Mail::Node(NodeEvent::Down(down)) = next(observer).await else { panic!("no nodedown") };
    assert_eq!(down.cause, Cause::Replaced);
    assert!(
        matches!(next(observer).await, Mail::Node(NodeEvent::Up(up)) if up.node == newcomer.name())
    );
    assert_eq!(next(observer).await, Mail::Number(1));
}

#[tokio::test]
async fn n1_a_restarted_node_is_heard_only_after_the_old_connection_has_fired() {
    for (stays, restarts) in [("a", "b"), ("b", "a")] {
        let (mut stays, first_run) = (Plan::new(stays), Plan::new(restarts));
        let proxy = stays.proxy_to(&first_run).await;
        let (stays, first_run) = (stays.start(), first_run.start());
        assert_reaches(&stays, &first_run).await;
        let other = first_run.mailbox();
        let observer = linked_observer(&stays, &other).await;
        proxy.set(Cable::Pulled);
        let second_run = Plan { name: first_run.name(), ..Plan::new(restarts) }.start();
        assert_replaced_before_mail_from(&second_run, &observer).await;
        proxy.set(Cable::Whole);
        until(|| proxy.open() == 0).await;
        assert_reaches(&stays, &second_run).await;
    }
}

#[tokio::test]
async fn n1_a_node_that_lost_its_half_is_heard_only_after_the_other_half_has_fired() {
    for (unaware, cut_off) in [("a", "b"), ("b", "a")] {
        let (mut unaware, cut_off) = (Plan::new(unaware), Plan::new(cut_off));
        let proxy = unaware.proxy_to(&cut_off).await;
        let (unaware, cut_off) = (unaware.start(), cut_off.start());
        assert_reaches(&unaware, &cut_off).await;
        let other = cut_off.mailbox();
        let observer = linked_observer(&unaware, &other).await;
        proxy.set(Cable::Pulled);
        assert!(cut_off.disconnect(unaware.name()));
        assert_replaced_before_mail_from(&cut_off, &observer).await;
    }
}

#[tokio::test]
async fn n1_a_node_can_disconnect_and_connect_again_at_once() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    for (from, to) in [(&a, &b), (&b, &a)] {
        for _ in 0..20 {
            from.disconnect(to.name());
            assert_reaches(from, to).await;
        }
    }
    assert_eq!((a.status().connections, b.status().connections), (40, 40));
}

#[tokio::test]
async fn pitfall_06_both_ends_notice_a_pulled_cable() {
    let (mut a, b) = (quick_to_time_out("a"), quick_to_time_out("b"));
    let proxy = a.proxy_to(&b).await;
    let (a, b) = (a.start(), b.start());
    let observers = [a.observer(), b.observer()];
    assert_reaches(&a, &b).await;
    proxy.set(Cable::Pulled);
    for observer in &observers {
        assert_eq!(nodedown(observer).await, Cause::Silent(SILENCE));
    }
}

#[tokio::test]
async fn n3_heartbeats_keep_up_an_idle_connection_between_unlike_nodes() {
    let (a, b, c) = (Host::start("a"), quick_to_time_out("b").start(), Host::start("c"));
    assert_reaches(&a, &b).await;
    assert_reaches(&b, &c).await;
    sleep(SILENCE * 3 / 2).await;
    assert_eq!(b.peers(), [a.name(), c.name()]);
}

#[tokio::test]
async fn n3_a_heartbeat_is_an_empty_frame() {
    let a = Host::start("a");
    let mut fake = FakePeer::open(a.address).await;
    fake.introduce("fake@host", Duration::from_millis(100)).await;
    fake.confirm();
    for _ in 0..3 {
        assert_eq!(fake.frame().await, Some(Frame::default()));
    }
}

/// Checks that `b` keeps `a` while one message takes longer than its silence timeout to arrive, and
/// drops it once nothing arrives.
pub(crate) async fn assert_any_byte_is_a_sign_of_life(mut a: Plan, mut b: Plan) {
    b.config.silence_timeout = SILENCE;
    let proxy = a.proxy_to(&b).await;
    let (a, b) = (a.start(), b.start());
    assert_reaches(&a, &b).await;
    let observer = b.observer();
    // Even one TLS record of 16 KiB then takes ten seconds.
    proxy.set(Cable::Slow(16));
    a.addr(observer.pid()).send(bulk(60_000)).await;
    sleep(SILENCE * 3 / 2).await;
    assert_eq!((b.peers(), observer.info().queue_len), (vec![a.name()], 0));
    proxy.set(Cable::Whole);
    assert_eq!(next(&observer).await, bulk(60_000));
    proxy.set(Cable::Pulled);
    assert_eq!(nodedown(&observer).await, Cause::Silent(SILENCE));
}

/// Checks that `a` keeps `b` after it has itself been stopped for longer than its silence timeout.
pub(crate) async fn assert_keeps_its_peer_when_suspended(mut a: Plan, b: Host) {
    a.config.silence_timeout = SILENCE;
    let name = b.name();
    let suspended = tokio::task::spawn_blocking(move || {
        Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let a = a.start();
            soon(a.connect(name)).await.unwrap();
            // This is the node's only thread.
            std::thread::sleep(SILENCE * 5 / 4);
            sleep(Duration::from_millis(100)).await;
            a.peers()
        })
    });
    assert_eq!(suspended.await.unwrap(), [name]);
}

#[tokio::test]
async fn n3_any_byte_is_a_sign_of_life() {
    assert_any_byte_is_a_sign_of_life(Plan::new("a"), Plan::new("b")).await;
}

#[tokio::test]
async fn n3_a_node_that_was_suspended_keeps_its_peers() {
    assert_keeps_its_peer_when_suspended(Plan::new("a"), Host::start("b")).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn n3_heartbeats_outlast_a_hogged_scheduler() {
    let (a, b) = (quick_to_time_out("a").start(), quick_to_time_out("b").start());
    assert_reaches(&a, &b).await;
    let mailbox = b.mailbox();
    let to = a.addr(mailbox.pid());
    a.spawn(move |_: Process<()>| async move {
        to.send(Mail::Number(1)).await;
        std::thread::sleep(SILENCE * 3 / 2);
        to.send(Mail::Number(2)).await;
    });
    assert_eq!([next(&mailbox).await, next(&mailbox).await], [1, 2].map(Mail::Number));
    assert_eq!((a.status().connections, b.status().connections), (1, 1));
}

#[tokio::test]
async fn an_orderly_stop_delivers_what_was_sent_and_frees_the_port() {
    for dialler_stops in [true, false] {
        let (a, b) = (Host::start("a"), Host::start("b"));
        assert_reaches(&a, &b).await;
        let (stops, stays) = if dialler_stops { (a, b) } else { (b, a) };
        let observer = stays.observer();
        stops.addr(observer.pid()).send(bulk(5 << 20)).await;
        stops.addr(observer.pid()).force_send(Mail::Number(1)).unwrap();
        soon(stops.stop_within(2 * TIMEOUT)).await;
        Listener::bind(stops.address).unwrap();
        assert!(next(&observer).await == bulk(5 << 20));
        assert_eq!(next(&observer).await, Mail::Number(1));
        assert!(matches!(nodedown(&observer).await, Cause::Closed(_)));
    }
}

#[tokio::test]
async fn pitfall_07_a_stop_has_a_deadline_and_aborts_the_socket() {
    let (mut a, b) = (Plan::new("a"), Plan::new("b"));
    let proxy = a.proxy_to(&b).await;
    let (a, b) = (a.start(), b.start());
    assert_reaches(&a, &b).await;
    let observer = b.observer();
    proxy.set(Cable::Pulled);
    a.addr(observer.pid()).send(bulk(8 << 20)).await;
    let (started, deadline) = (Instant::now(), Duration::from_millis(300));
    soon(a.stop_within(deadline)).await;
    assert!(started.elapsed() >= deadline, "the stop didn't try to flush");
    proxy.set(Cable::Whole);
    assert!(matches!(next(&observer).await, Mail::Node(NodeEvent::Down(_))));
}
