//! What happens past the limits on peers, admin clients, processes and large messages.

use std::future::pending;

use bytes::Bytes;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{self as pb, Frame};
use trapline_runtime::internal::dist::Piece;
use trapline_runtime::{CallError, Cause, Mailbox, Process, Reason, Reply, SpawnError};
use trapline_term::{Term, atom, etf};

use crate::support::fake_peer::{FakePeer, message};
use crate::support::proxy::Cable;
use crate::support::*;

async fn idle(_: Process<()>) {
    pending::<()>().await;
}

#[tokio::test]
async fn a_peer_too_many_is_refused_whoever_dials() {
    let mut a = Plan::new("a");
    a.config.max_peers = 1;
    let (a, b, c) = (a.start(), Host::start("b"), Host::start("c"));
    assert_reaches(&b, &a).await;
    let why = format!("{} has reached its max_peers of 1", a.name());
    assert_eq!(c.fails_to_reach(a.name()).await, Cause::Closed(format!("refused: {why}")));
    assert_eq!(a.fails_to_reach(c.name()).await, Cause::Limit(why));
    assert_reaches(&a, &b).await;
    a.disconnect(b.name());
    assert_reaches(&c, &a).await;
}

#[tokio::test]
async fn an_admin_client_too_many_is_refused_until_another_has_left() {
    let mut a = Plan::new("a");
    a.config.max_admin_clients = 1;
    let a = a.start();
    let first = log_in(a.name()).await.unwrap();
    let refusal = log_in(a.name()).await.unwrap_err().to_string();
    assert!(refusal.ends_with("has reached its max_admin_clients of 1"), "{refusal}");
    first.status().await.unwrap();
    drop(first);
    soon(async { while log_in(a.name()).await.is_err() {} }).await;
}

#[tokio::test]
async fn every_way_to_spawn_reports_a_full_node_which_goes_on() {
    let mut a = Plan::new("a");
    a.settings.max_processes = 100;
    let (a, b) = (a.start(), Host::start("b"));
    let parent = a.observer();
    parent.trap_exit(Mail::Exit);
    let children: Vec<_> = (0..200).map_while(|_| a.spawner().spawn(idle).ok()).collect();
    assert_eq!((children.len(), a.status().processes), (99, 100));

    let system_limit = Reason::from(atom!("system_limit"));
    assert_eq!(a.spawner().spawn(idle), Err(SpawnError::SystemLimit));
    assert!(!a.is_alive(a.spawn(idle)));
    parent.spawn_link(idle);
    assert!(matches!(next(&parent).await, Mail::Exit(exit) if exit.reason == system_limit));
    parent.spawn_monitor(idle, Mail::Down);
    assert!(matches!(next(&parent).await, Mail::Down(down) if down.reason == system_limit));
    let from_afar = async || soon(b.spawn_on(a.name(), functions::doubler())).await;
    assert_eq!(from_afar().await.unwrap_err(), SpawnError::SystemLimit);
    assert_eq!(log_in(a.name()).await.unwrap().status().await.unwrap()["processes"], 100);
    assert_reaches(&b, &a).await;

    parent.send_exit(&children[0], Reason::KILL).await;
    until(|| !a.is_alive(&children[0])).await;
    from_afar().await.unwrap();
    assert_eq!(from_afar().await.unwrap_err(), SpawnError::SystemLimit);
}

const HUGE: usize = Piece::HUGE + 100;

fn announce(fake: &FakePeer, to: &Mailbox<Mail>, stream: u64, size: usize) {
    let large = Some(pb::Large { stream, size: size as u64 });
    let signal = pb::Signal { kind: Some(message(to.pid(), Vec::new())), large };
    fake.send_frame(Frame { signals: vec![signal], handshake: None });
}

#[tokio::test]
async fn n2_huge_messages_on_one_connection_go_one_after_another() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    let mailbox = b.mailbox();
    for _ in 0..3 {
        let to = a.addr(mailbox.pid());
        a.spawn(move |_: Process<()>| async move { to.send(bulk(HUGE)).await });
    }
    for _ in 0..3 {
        assert!(next(&mailbox).await == bulk(HUGE));
    }
    assert_eq!(b.status().connections, 1);

    let mut fake = FakePeer::join(b.address, "fake@host").await;
    (1..=2).for_each(|stream| announce(&fake, &mailbox, stream, HUGE));
    assert_eq!(fake.frame().await, None);
}

#[tokio::test]
async fn n2_a_third_huge_message_waits_for_its_turn_and_small_ones_do_not() {
    let body = etf::to_vec(&bulk(HUGE), etf::Limits::default()).unwrap();
    let small = etf::to_vec(&Mail::Number(1), etf::Limits::default()).unwrap();
    let mut a = Plan::new("a");
    (a.settings.limits.max_size, a.config.silence_timeout) = (body.len(), 10 * TIMEOUT);
    let a = a.start();
    let mailbox = a.mailbox();
    let mut holders = Vec::new();
    for name in ["x@host", "y@host"] {
        let fake = FakePeer::join(a.address, name).await;
        announce(&fake, &mailbox, 1, body.len());
        fake.send([message(mailbox.pid(), small.clone())]);
        assert_eq!(next(&mailbox).await, Mail::Number(1));
        holders.push(fake);
    }
    let third = FakePeer::join(a.address, "z@host").await;
    announce(&third, &mailbox, 1, body.len());
    for data in body.chunks(Piece::CHUNK).map(Bytes::copy_from_slice) {
        third.send([Kind::Chunk(pb::Chunk { stream: 1, data })]);
    }
    assert_reaches(&Host::start("b"), &a).await;
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert_eq!(mailbox.info().queue_len, 0);
    a.disconnect("x@host");
    assert!(next(&mailbox).await == bulk(HUGE));
}

/// A list that takes far more memory as a term than as bytes.
fn long_list() -> Vec<u8> {
    vec![1; 100_000]
}

fn with_small_decoded_size() -> Host {
    let mut b = Plan::new("b");
    b.settings.limits.max_decoded_size = 64 << 10;
    b.start()
}

#[tokio::test]
async fn m5_a_message_past_the_decoded_size_ends_its_connection() {
    let (a, b) = (Host::start("a"), with_small_decoded_size());
    let (sender, receiver, mailbox) = (a.observer(), b.observer(), b.mailbox::<Term>());
    a.addr(mailbox.pid()).send(long_list()).await;
    let cause = tokio::select! {
        message = mailbox.receive() => panic!("{message:?}"),
        cause = nodedown(&receiver) => cause,
    };
    assert!(matches!(cause, Cause::Limit(why) if why.contains("max_decoded_size")));
    nodedown(&sender).await;
}

#[tokio::test]
async fn m5_a_call_past_the_decoded_size_fails_and_its_connection_stays() {
    let (a, b) = (Host::start("a"), with_small_decoded_size());
    let server = b.spawn(|p: Process<(Term, Reply<()>)>| async move { drop(p.receive().await) });
    let answer = soon(a.addr(&server).call::<()>(|reply| (long_list(), reply))).await;
    assert!(matches!(answer, Err(CallError::Rejected(_))), "{answer:?}");
    assert_reaches(&a, &b).await;
    assert_eq!(b.status().connections, 1);
}

#[tokio::test]
async fn m5_a_message_that_was_buffered_before_the_limit_was_known_ends_its_connection() {
    let (mut a, mut b) = (Plan::new("a"), Plan::new("b"));
    b.settings.limits.max_size = 100_000;
    let proxy = a.proxy_to(&b).await;
    proxy.set(Cable::Pulled);
    let (a, b) = (a.start(), b.start());
    let (observer, mailbox) = (a.observer(), b.mailbox::<Mail>());
    soon(a.addr(mailbox.pid()).send(bulk(200_000)).checked()).await.unwrap();
    proxy.set(Cable::Whole);
    assert!(matches!(nodedown(&observer).await, Cause::Limit(_)));
}

#[tokio::test]
async fn m5_a_timers_message_past_the_limit_ends_its_connection() {
    let (a, mut b) = (Host::start("a"), Plan::new("b"));
    b.settings.limits.max_size = 100_000;
    let b = b.start();
    let (observer, mailbox) = (a.observer(), b.mailbox::<Mail>());
    assert_reaches(&a, &b).await;
    a.addr(mailbox.pid()).send_after(std::time::Duration::ZERO, bulk(200_000));
    assert!(matches!(nodedown(&observer).await, Cause::Limit(_)));
}

#[tokio::test]
#[ignore = "it takes 3 GiB of memory"]
async fn a_message_of_a_gibibyte_passes_by_default() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    let (mailbox, message) = (b.mailbox::<Mail>(), bulk(1 << 30));
    a.addr(mailbox.pid()).send(message.clone()).checked().await.unwrap();
    assert!(mailbox.receive().await.unwrap() == message);
}
