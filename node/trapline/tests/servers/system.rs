//! System messages, and exit signals.

use trapline::{Bound, CallError, Mailbox, Reason, SendFailure, Term};

use crate::clerk::{Cast, ClerkAddr, Info, Kind, clerk, job};
use crate::support::{NOTHING, SECOND, Scene, reason};

for_both_kinds!(
    a_suspended_server_answers_only_system_messages,
    stop_runs_terminate_even_while_suspended,
    system_messages_pass_the_bound,
    g1_the_parents_shutdown_runs_terminate,
    g1_other_exits_of_the_parent_do_so_only_if_exits_are_trapped,
    g1_a_strangers_exit_is_a_plain_message,
    a_parent_that_is_no_supervisor_hears_nothing_of_the_start,
);

async fn a_suspended_server_answers_only_system_messages(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    clerk.cast(Cast::Timeout(SECOND)).await;
    clerk.cast(Cast::Do(job(0, "before"))).await;
    assert_eq!(s.news().await, ["before"]);
    clerk.suspend().await.unwrap();
    clerk.cast(Cast::Do(job(0, "cast"))).await;
    clerk.notify(Info::Token(1)).await;
    assert_eq!(s.news_after(5 * SECOND).await, NOTHING);
    assert_eq!(clerk.get_state().await, Ok(Term::from(1)));
    assert_eq!(s.info(&clerk).await.queue_len, 2);
    clerk.resume().await.unwrap();
    assert_eq!(s.news().await, ["cast", "token 1"]);

    // A priority server has drained all three before it handles the first.
    s.occupy(&clerk).await;
    let all = tokio::join!(biased; clerk.suspend(), clerk.get_state(), clerk.resume());
    assert_eq!(all, (Ok(()), Ok(Term::from(2)), Ok(())));
}

async fn stop_runs_terminate_even_while_suspended(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    clerk.suspend().await.unwrap();
    assert_eq!(clerk.stop().await, Ok(()));
    assert_eq!(s.b.process_info(&clerk), None);
    assert_eq!(s.news().await, ["terminate normal"]);
    assert_eq!(clerk.stop().await, Err(CallError::NotDelivered(SendFailure::NoProcess)));
}

async fn system_messages_pass_the_bound(s: Scene, kind: Kind) {
    let spawner = s.a.spawner().bound(Bound::wait(1));
    let clerk = spawner.spawn_on(s.b.name(), clerk(kind, s.journal(), None)).await.unwrap();
    clerk.suspend().await.unwrap();
    let mut sent = 0;
    while clerk.cast(Cast::Do(job(0, "job"))).timeout(SECOND).await.is_ok() {
        sent += 1;
        assert!(sent < 100, "a suspended server keeps to its bound");
    }
    assert_eq!(clerk.get_state().await, Ok(Term::from(0)));
    clerk.resume().await.unwrap();
    assert_eq!(s.news().await.len(), sent);
}

async fn with_parent(s: &Scene, kind: Kind) -> (Mailbox<Term>, ClerkAddr) {
    let parent = s.a.mailbox();
    parent.trap_exit(|exit| exit.reason.into());
    let spawning = parent.spawner().link().spawn_on(s.b.name(), clerk(kind, s.journal(), None));
    let clerk = spawning.await.unwrap();
    s.cluster.idle().await;
    (parent, clerk)
}

async fn g1_the_parents_shutdown_runs_terminate(s: Scene, kind: Kind) {
    let (parent, clerk) = with_parent(&s, kind).await;
    clerk.suspend().await.unwrap();
    parent.send_exit(&clerk, Reason::SHUTDOWN).await;
    assert_eq!(parent.receive().await, Ok(Reason::SHUTDOWN.into()));
    assert_eq!(s.news().await, ["terminate shutdown"]);
}

async fn g1_other_exits_of_the_parent_do_so_only_if_exits_are_trapped(s: Scene, kind: Kind) {
    for (traps, news) in [(false, vec![]), (true, vec!["terminate killed"])] {
        let (parent, clerk) = with_parent(&s, kind).await;
        let end = s.watch(&clerk).await;
        if traps {
            clerk.cast(Cast::TrapExits).await;
        }
        s.cluster.idle().await;
        s.a.kill(&parent).await;
        assert_eq!(end.receive().await, Ok(Reason::KILLED));
        assert_eq!(s.news().await, news);
    }
}

async fn g1_a_strangers_exit_is_a_plain_message(s: Scene, kind: Kind) {
    let (_parent, clerk) = with_parent(&s, kind).await;
    clerk.cast(Cast::TrapExits).await;
    s.cluster.idle().await;
    s.a.mailbox::<()>().send_exit(&clerk, reason("shutdown")).await;
    assert_eq!(s.news().await, ["exit shutdown"]);
}

async fn a_parent_that_is_no_supervisor_hears_nothing_of_the_start(s: Scene, kind: Kind) {
    let (parent, _clerk) = with_parent(&s, kind).await;
    assert_eq!(parent.try_receive(), None);
    assert_eq!(s.a.status().corrupt_dropped, 0);
}
