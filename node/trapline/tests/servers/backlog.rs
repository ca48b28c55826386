//! A priority server's own queue counts as part of its mailbox.

use futures_util::future::join;
use trapline::{Bound, CallError, Process, Reason, SendFailure};

use crate::support::{Fixture, SECOND};
use crate::test_server::{Call, Cast, Kind, TestServerAddr, job, server};

everywhere!(
    g4_the_own_queue_counts_toward_the_reported_length_and_memory,
    g4_the_own_queue_counts_toward_the_memory_limit,
    g4_the_own_queue_counts_toward_the_bound,
    g4_a_full_server_admits_what_is_above_its_level,
    g4_a_full_server_that_drops_keeps_what_is_above_its_level,
    g4_a_full_server_is_killed_only_by_what_is_not,
);

/// Leaves `count` naps in the server's own queue, and none in its mailbox.
async fn drain_naps(s: &Fixture, server: &TestServerAddr, count: usize) {
    s.occupy(server).await;
    for _ in 0..=count {
        server.cast(Cast::Nap).await;
    }
    tokio::time::sleep(SECOND * 11 / 10).await;
}

/// Queues naps until a sender would have to wait, and returns how many.
async fn fill(s: &Fixture, server: &TestServerAddr) -> usize {
    let mut sent = 0;
    while server.try_send(trapline::ServerMessage::cast(Cast::Nap)).is_ok() {
        sent += 1;
        assert!(sent < 100, "it never fills");
        s.cluster.idle().await;
    }
    sent
}

async fn g4_the_own_queue_counts_toward_the_reported_length_and_memory(s: Fixture) {
    let server = s.server(Kind::Priority).await;
    s.occupy(&server).await;
    for _ in 0..10 {
        server.cast(Cast::Nap).await;
    }
    let before = s.info(&server).await;
    tokio::time::sleep(SECOND * 11 / 10).await;
    let drained = s.info(&server).await;
    assert_eq!(drained.scanned - before.scanned, 10);
    assert_eq!((before.queue_len, drained.queue_len), (10, 9));
    assert_eq!(drained.memory, before.memory / 10 * 9);
    tokio::time::sleep(10 * SECOND).await;
    let idle = s.info(&server).await;
    assert_eq!((idle.queue_len, idle.memory), (0, 0));
}

async fn g4_the_own_queue_counts_toward_the_memory_limit(s: Fixture) {
    let sample = s.server(Kind::Priority).await;
    drain_naps(&s, &sample, 20).await;
    let limit = s.info(&sample).await.memory as u64 * 3 / 2;

    let limited = server(Kind::Priority, s.journal(), None);
    let server = s.a.spawner().memory_limit(limit).spawn_on(s.b.name(), limited).await.unwrap();
    let end = s.watch(&server).await;
    drain_naps(&s, &server, 20).await;
    assert_eq!(end.try_receive(), None);
    for _ in 0..11 {
        server.cast(Cast::Nap).await;
    }
    s.cluster.idle().await;
    assert_eq!(end.try_receive(), Some(Reason::KILLED));
}

#[tokio::test(start_paused = true)]
async fn g4_the_own_queue_counts_toward_what_a_sender_pays() {
    let s = Fixture::locally();
    let server = s.server(Kind::Priority).await;
    let cost = async || {
        let (server, journal) = (server.clone(), s.journal());
        s.a.spawn(|p: Process<()>| async move {
            let before = p.info().reductions;
            server.cast(Cast::Nap).await;
            journal.write(p.info().reductions - before);
        });
        s.written().await[0].parse::<u64>().unwrap()
    };
    let when_idle = cost().await;
    tokio::time::sleep(2 * SECOND).await;
    drain_naps(&s, &server, 800).await;
    assert_eq!(cost().await, when_idle + 100);
}

async fn g4_the_own_queue_counts_toward_the_bound(s: Fixture) {
    let bound = Bound::wait(20);
    let server = s.bounded_server(bound, None).await;
    let most = 20 + if s.a.name() == s.b.name() { 0 } else { bound.window() as usize };
    let sender = server.clone();
    s.a.spawn(|_: Process<()>| async move {
        for number in 0..100 {
            sender.cast(Cast::Nap).await;
            sender.cast(Cast::Do(job(0, number))).await;
        }
    });
    for _ in 0..50 {
        tokio::time::sleep(SECOND).await;
        let queued = s.info(&server).await.queue_len;
        assert!((18..=most).contains(&queued), "{queued}");
    }
    let all: Vec<_> = (0..100).map(|number| number.to_string()).collect();
    assert_eq!(s.written_after(60 * SECOND).await, all);
}

async fn g4_a_full_server_admits_what_is_above_its_level(s: Fixture) {
    let server = s.bounded_server(Bound::wait(5), Some(3)).await;
    s.occupy(&server).await;
    fill(&s, &server).await;
    for _ in 0..30 {
        let server = server.clone();
        s.a.spawn(|_: Process<()>| async move { server.cast(Cast::Nap).await });
    }
    s.cluster.idle().await;
    let ask =
        |level| server.ask(move |reply| Call::Do(job(level, level), reply)).timeout(3 * SECOND);
    let (at, above) = join(ask(3), ask(4)).await;
    assert_eq!((at, above), (Err(CallError::NotDelivered(SendFailure::Timeout)), Ok(1)));
    assert_eq!(s.written_after(100 * SECOND).await, ["4"]);
}

async fn g4_a_full_server_that_drops_keeps_what_is_above_its_level(s: Fixture) {
    let server = s.bounded_server(Bound::drop_new(2), Some(3)).await;
    s.occupy(&server).await;
    for (level, label) in [(0, "first"), (0, "second"), (3, "dropped"), (4, "urgent")] {
        server.cast(Cast::Do(job(level, label))).await;
    }
    let refused = server.ask(|reply| Call::Do(job(0, "refused"), reply)).await;
    assert!(
        matches!(refused, Err(CallError::NotDelivered(SendFailure::Full) | CallError::Unanswered)),
        "{refused:?}"
    );
    assert_eq!(s.written().await, ["urgent", "first", "second"]);
    assert_eq!(s.info(&server).await.dropped, 2);
}

async fn g4_a_full_server_is_killed_only_by_what_is_not(s: Fixture) {
    let server = s.bounded_server(Bound::kill(1), Some(3)).await;
    let end = s.watch(&server).await;
    for (level, outcome) in [(4, None), (3, Some(Reason::MAILBOX_OVERFLOW))] {
        s.occupy(&server).await;
        server.cast(Cast::Do(job(0, "fills it"))).await;
        server.cast(Cast::Do(job(level, "one more"))).await;
        tokio::time::sleep(2 * SECOND).await;
        assert_eq!(end.try_receive(), outcome);
    }
    assert_eq!(s.written().await, ["one more", "fills it"]);
}
