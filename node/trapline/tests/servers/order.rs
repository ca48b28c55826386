//! The order in which a priority server works.

use trapline::{Addr, CallError, Handled, Never, Process, Reason, Server, Term, To, Urgency};

use crate::clerk::{Call, Cast, Info, Job, Kind, Rank, clerk, job};
use crate::support::{Journal, NOTHING, SECOND, Scene, reason};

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

async fn g2_the_most_urgent_goes_first_and_the_oldest_among_equals(s: Scene) {
    for (kind, order) in [
        (Kind::Plain, ["low", "first", "top", "second", "infinite", "high"]),
        (Kind::Priority, ["infinite", "top", "high", "first", "second", "low"]),
    ] {
        let clerk = s.clerk(kind).await;
        s.occupy(&clerk).await;
        clerk.cast(Cast::Do(job(-1, "low"))).await;
        clerk.notify(Info::Do(job(0, "first"))).await;
        clerk.notify(Info::Do(job(i64::MAX, "top"))).await;
        clerk.cast(Cast::Do(job(0, "second"))).await;
        clerk.cast(Cast::Do(Job(Rank::Infinity, "infinite".into()))).await;
        clerk.ask(|reply| Call::Do(job(5, "high"), reply)).await.unwrap();
        assert_eq!(s.news().await, order);
    }
}

async fn g2_the_mailbox_is_drained_before_every_message(s: Scene) {
    let clerk = s.clerk(Kind::Priority).await;
    s.occupy(&clerk).await;
    clerk.cast(Cast::Nap).await;
    clerk.cast(Cast::Do(job(0, "queued"))).await;
    assert_eq!(s.news_after(SECOND * 3 / 2).await, NOTHING);
    clerk.cast(Cast::Do(job(1, "late but urgent"))).await;
    assert_eq!(s.news_after(SECOND).await, ["late but urgent", "queued"]);
}

async fn g2_a_handlers_receive_scans_only_what_arrived_since(s: Scene) {
    const BACKLOG: u64 = 400;
    let scans = async |kind| {
        let clerk = s.clerk(kind).await;
        s.occupy(&clerk).await;
        let before = s.info(&clerk).await.scanned;
        for _ in 0..BACKLOG {
            clerk.cast(Cast::RoundTrip).await;
        }
        tokio::time::sleep(2 * SECOND).await;
        let scanned = s.info(&clerk).await.scanned - before;
        assert_eq!(clerk.get_state().await, Ok(Term::from(BACKLOG)));
        scanned
    };
    // Each request and each token is tried once. The plain server also passes all that is queued.
    assert_eq!(scans(Kind::Priority).await, 2 * BACKLOG);
    assert_eq!(scans(Kind::Plain).await, 2 * BACKLOG + BACKLOG * (BACKLOG - 1) / 2);
}

async fn g3_a_dropped_message_is_not_handled_and_its_caller_is_told_at_once(s: Scene) {
    let (clerk, dropped) = (s.clerk(Kind::Priority).await, Job(Rank::Drop, "dropped".into()));
    s.occupy(&clerk).await;
    for _ in 0..5 {
        clerk.cast(Cast::Nap).await;
    }
    clerk.cast(Cast::Do(dropped.clone())).await;
    clerk.notify(Info::Do(dropped.clone())).await;
    let call = clerk.ask(|reply| Call::Do(dropped, reply)).timeout(SECOND * 3 / 2);
    assert_eq!(call.await, Err(CallError::Unanswered));
    assert_eq!(s.news_after(10 * SECOND).await, NOTHING);
    let info = s.info(&clerk).await;
    assert_eq!((info.queue_len, info.memory), (0, 0));
}

async fn g3_prioritising_sees_the_queues_length_and_the_state(s: Scene) {
    let clerk = s.clerk(Kind::Priority).await;
    s.occupy(&clerk).await;
    clerk.cast(Cast::Do(Job(Rank::OnceDone(3), "too early".into()))).await;
    for label in 1..=5 {
        clerk.cast(Cast::Do(Job(Rank::UnlessQueued(3), label.to_string()))).await;
    }
    assert_eq!(s.news_after(SECOND).await, ["1", "2", "3"]);
    clerk.cast(Cast::Do(Job(Rank::OnceDone(3), "in time".into()))).await;
    assert_eq!(s.news().await, ["in time"]);
}

async fn g3_system_messages_and_the_parents_exit_go_first(s: Scene) {
    let parent = s.a.mailbox::<()>();
    parent.trap_exit(drop);
    let spawner = parent.spawner().link();
    let clerk = spawner.spawn_on(s.b.name(), clerk(Kind::Priority, s.journal(), None));
    let clerk = clerk.await.unwrap();
    s.occupy(&clerk).await;
    clerk.cast(Cast::Do(job(i64::MAX, "after the state"))).await;
    assert_eq!(clerk.get_state().await, Ok(Term::from(0)));
    s.occupy(&clerk).await;
    clerk.cast(Cast::Do(job(i64::MAX, "never"))).await;
    parent.send_exit(&clerk, Reason::SHUTDOWN).await;
    assert_eq!(s.news_after(SECOND).await, ["after the state", "terminate shutdown"]);
}

async fn g3_a_panic_in_prioritising_is_a_crash(s: Scene) {
    let clerk = s.clerk(Kind::Priority).await;
    let answer = clerk.ask(|reply| Call::Do(Job(Rank::Panic, "never".into()), reply)).await;
    assert_eq!(answer, Err(CallError::Exited(reason(r#"{panic,<<"no rank">>}"#))));
    assert_eq!(s.news().await, [r#"terminate {panic,<<"no rank">>}"#]);
}

async fn pitfall_21_it_waits_only_when_both_queues_are_empty(s: Scene) {
    let clerk = s.clerk(Kind::Priority).await;
    clerk.cast(Cast::Timeout(5 * SECOND)).await;
    s.occupy(&clerk).await;
    for level in 0..100 {
        clerk.cast(Cast::Do(job(level % 7, "job"))).await;
    }
    // The last to be drained is one that leaves nothing to handle.
    clerk.cast(Cast::Do(Job(Rank::Drop, "dropped".into()))).await;
    assert_eq!(s.news_after(SECOND).await, ["job"; 100]);

    s.occupy(&clerk).await;
    clerk.cast(Cast::Do(job(0, "kept while suspended"))).await;
    clerk.suspend().await.unwrap();
    clerk.resume().await.unwrap();
    assert_eq!(s.news().await, ["kept while suspended"]);
    assert_eq!(s.news_after(5 * SECOND).await, ["timeout"]);
}

#[tokio::test(start_paused = true)]
async fn s7_a_server_is_preempted_in_its_own_queue_and_can_be_killed_there() {
    let s = Scene::locally();
    let clerk = s.clerk(Kind::Priority).await;
    s.occupy(&clerk).await;
    for _ in 0..5000 {
        clerk.cast(Cast::Do(job(0, "job"))).await;
    }
    s.a.spawn(|p: Process<()>| async move {
        clerk.ask(|reply| Call::Do(job(1, "first"), reply)).await.unwrap();
        p.send_exit(&clerk, Reason::KILL).await;
    });
    let handled = s.news_after(2 * SECOND).await.len();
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

    let s = Scene::locally();
    let journal = s.journal();
    let flooded = s.a.spawn(|p| Flooded(Process::addr(&p), journal).serve_by_priority(p));
    flooded.cast(1).await;
    assert_eq!(s.news().await, ["1", "2", "3"]);
}
