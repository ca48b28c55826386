//! The order in which a priority server works.

use trapline::{Addr, CallError, Handled, Never, Process, Reason, Server, Term, To, Urgency};

use crate::support::{Fixture, Journal, NOTHING, SECOND, reason};
use crate::test_server::{Call, Cast, Info, Job, Kind, Rank, job, server};

everywhere!(
    g2_the_most_urgent_goes_first_and_the_oldest_among_equals,
    g2_the_mailbox_is_drained_before_every_message,
    g2_a_handlers_receive_scans_only_what_arrived_since,
    g3_a_dropped_message_is_not_handled_and_its_caller_is_told_at_once,
    g3_prioritising_sees_the_queues_length_and_the_state,
    g3_system_messages_and_the_parents_exit_go_first,
    g3_a_panic_in_prioritising_is_a_crash,
    pitfall_21_it_waits_only_when_both_queues_are_empty,
);

async fn g2_the_most_urgent_goes_first_and_the_oldest_among_equals(s: Fixture) {
    for (kind, order) in [
        (Kind::Plain, ["low", "first", "top", "second", "infinite", "high"]),
        (Kind::Priority, ["infinite", "top", "high", "first", "second", "low"]),
    ] {
        let server = s.server(kind).await;
        s.occupy(&server).await;
        server.cast(Cast::Do(job(-1, "low"))).await;
        server.notify(Info::Do(job(0, "first"))).await;
        server.notify(Info::Do(job(i64::MAX, "top"))).await;
        server.cast(Cast::Do(job(0, "second"))).await;
        server.cast(Cast::Do(Job(Rank::Infinity, "infinite".into()))).await;
        server.ask(|reply| Call::Do(job(5, "high"), reply)).await.unwrap();
        assert_eq!(s.written().await, order);
    }
}

async fn g2_the_mailbox_is_drained_before_every_message(s: Fixture) {
    let server = s.server(Kind::Priority).await;
    s.occupy(&server).await;
    server.cast(Cast::Nap).await;
    server.cast(Cast::Do(job(0, "queued"))).await;
    assert_eq!(s.written_after(SECOND * 3 / 2).await, NOTHING);
    server.cast(Cast::Do(job(1, "late but urgent"))).await;
    assert_eq!(s.written_after(SECOND).await, ["late but urgent", "queued"]);
}

async fn g2_a_handlers_receive_scans_only_what_arrived_since(s: Fixture) {
    const BACKLOG: u64 = 400;
    let scans = async |kind| {
        let server = s.server(kind).await;
        s.occupy(&server).await;
        let before = s.info(&server).await.scanned;
        for _ in 0..BACKLOG {
            server.cast(Cast::RoundTrip).await;
        }
        tokio::time::sleep(2 * SECOND).await;
        let scanned = s.info(&server).await.scanned - before;
        assert_eq!(server.get_state().await, Ok(Term::from(BACKLOG)));
        scanned
    };
    // Each request and each token is tried once. The plain server also passes all that is queued.
    assert_eq!(scans(Kind::Priority).await, 2 * BACKLOG);
    assert_eq!(scans(Kind::Plain).await, 2 * BACKLOG + BACKLOG * (BACKLOG - 1) / 2);
}

async fn g3_a_dropped_message_is_not_handled_and_its_caller_is_told_at_once(s: Fixture) {
    let (server, dropped) = (s.server(Kind::Priority).await, Job(Rank::Drop, "dropped".into()));
    s.occupy(&server).await;
    for _ in 0..5 {
        server.cast(Cast::Nap).await;
    }
    server.cast(Cast::Do(dropped.clone())).await;
    server.notify(Info::Do(dropped.clone())).await;
    let call = server.ask(|reply| Call::Do(dropped, reply)).timeout(SECOND * 3 / 2);
    assert_eq!(call.await, Err(CallError::Unanswered));
    assert_eq!(s.written_after(10 * SECOND).await, NOTHING);
    let info = s.info(&server).await;
    assert_eq!((info.queue_len, info.memory), (0, 0));
}

async fn g3_prioritising_sees_the_queues_length_and_the_state(s: Fixture) {
    let server = s.server(Kind::Priority).await;
    s.occupy(&server).await;
    server.cast(Cast::Do(Job(Rank::OnceDone(3), "too early".into()))).await;
    for label in 1..=5 {
        server.cast(Cast::Do(Job(Rank::UnlessQueued(3), label.to_string()))).await;
    }
    assert_eq!(s.written_after(SECOND).await, ["1", "2", "3"]);
    server.cast(Cast::Do(Job(Rank::OnceDone(3), "in time".into()))).await;
    assert_eq!(s.written().await, ["in time"]);
}

async fn g3_system_messages_and_the_parents_exit_go_first(s: Fixture) {
    let parent = s.a.mailbox::<()>();
    parent.trap_exit(drop);
    let spawner = parent.spawner().link();
    let server = spawner.spawn_on(s.b.name(), server(Kind::Priority, s.journal(), None));
    let server = server.await.unwrap();
    s.occupy(&server).await;
    server.cast(Cast::Do(job(i64::MAX, "after the state"))).await;
    assert_eq!(server.get_state().await, Ok(Term::from(0)));
    s.occupy(&server).await;
    server.cast(Cast::Do(job(i64::MAX, "never"))).await;
    parent.send_exit(&server, Reason::SHUTDOWN).await;
    assert_eq!(s.written_after(SECOND).await, ["after the state", "terminate shutdown"]);
}

async fn g3_a_panic_in_prioritising_is_a_crash(s: Fixture) {
    let server = s.server(Kind::Priority).await;
    let answer = server.ask(|reply| Call::Do(Job(Rank::Panic, "never".into()), reply)).await;
    assert_eq!(answer, Err(CallError::Exited(reason(r#"{panic,<<"no rank">>}"#))));
    assert_eq!(s.written().await, [r#"terminate {panic,<<"no rank">>}"#]);
}

async fn pitfall_21_it_waits_only_when_both_queues_are_empty(s: Fixture) {
    let server = s.server(Kind::Priority).await;
    server.cast(Cast::Timeout(5 * SECOND)).await;
    s.occupy(&server).await;
    for level in 0..100 {
        server.cast(Cast::Do(job(level % 7, "job"))).await;
    }
    // The last to be drained is one that leaves nothing to handle.
    server.cast(Cast::Do(Job(Rank::Drop, "dropped".into()))).await;
    assert_eq!(s.written_after(SECOND).await, ["job"; 100]);

    s.occupy(&server).await;
    server.cast(Cast::Do(job(0, "kept while suspended"))).await;
    server.suspend().await.unwrap();
    server.resume().await.unwrap();
    assert_eq!(s.written().await, ["kept while suspended"]);
    assert_eq!(s.written_after(5 * SECOND).await, ["timeout"]);
}

#[tokio::test(start_paused = true)]
async fn s7_a_server_is_preempted_in_its_own_queue_and_can_be_killed_there() {
    let s = Fixture::locally();
    let server = s.server(Kind::Priority).await;
    s.occupy(&server).await;
    for _ in 0..5000 {
        server.cast(Cast::Do(job(0, "job"))).await;
    }
    s.a.spawn(|p: Process<()>| async move {
        server.ask(|reply| Call::Do(job(1, "first"), reply)).await.unwrap();
        p.send_exit(&server, Reason::KILL).await;
    });
    let handled = s.written_after(2 * SECOND).await.len();
    assert!((1..=2000).contains(&handled), "{handled} in a slice of 2,000 reductions");
}

#[tokio::test(start_paused = true)]
async fn pitfall_22_a_drain_takes_only_what_was_there_when_it_began() {
    /// Each message that it drains brings another, as from a sender that never pauses.
    struct Flooded(Addr<To<Self>>, Journal);

    impl Server for Flooded {
        type Call = Never;
        type Cast = u32;
        type Info = Never;

        fn prioritise_cast(&self, &number: &u32, _: usize) -> Urgency {
            assert!(number < 1000, "the drain has no end");
            self.0.force_send(To::<Self>::cast(number + 1)).unwrap();
            Urgency::NORMAL
        }

        async fn handle_cast(&mut self, number: u32, _: &Process<Never>) -> Handled {
            self.1.write(number);
            if number == 3 { Err(trapline::Stop::NORMAL) } else { Ok(()) }
        }
    }

    let s = Fixture::locally();
    let journal = s.journal();
    let flooded = s.a.spawn(|p| Flooded(Process::addr(&p), journal).serve_by_priority(p));
    flooded.cast(1).await;
    assert_eq!(s.written().await, ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn s7_a_server_with_a_zero_timeout_is_preempted() {
    struct Restless(u32);

    impl Server for Restless {
        type Call = Never;
        type Cast = Never;
        type Info = Never;

        fn timeout(&self) -> Option<std::time::Duration> {
            Some(std::time::Duration::ZERO)
        }

        async fn handle_timeout(&mut self, _: &Process<Never>) -> Handled {
            self.0 += 1;
            assert!(self.0 < 100_000, "it has not given way");
            Ok(())
        }
    }

    let s = Fixture::locally();
    let server = s.a.spawn(|p: Process<To<Restless>>| Restless(0).serve_by_priority(p));
    let end = s.watch(&server).await;
    s.a.spawn(|p: Process<()>| async move { p.send_exit(&server, Reason::KILL).await });
    assert_eq!(end.receive().await, Ok(Reason::KILLED));
}
