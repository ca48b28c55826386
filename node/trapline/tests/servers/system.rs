//! System messages, and exit signals.

use trapline::{Bound, CallError, Mailbox, Reason, SendFailure, Term};

use crate::support::{Fixture, NOTHING, SECOND, reason};
use crate::test_server::{Cast, Info, Kind, TestServerAddr, job, server};

for_both_kinds!(
    a_suspended_server_answers_only_system_messages,
    stop_runs_terminate_even_while_suspended,
    system_messages_pass_the_bound,
    g1_the_parents_shutdown_runs_terminate,
    g1_other_exits_of_the_parent_do_so_only_if_exits_are_trapped,
    g1_a_strangers_exit_is_a_plain_message,
    a_parent_that_is_no_supervisor_hears_nothing_of_the_start,
);

async fn a_suspended_server_answers_only_system_messages(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    server.cast(Cast::Timeout(SECOND)).await;
    server.cast(Cast::Do(job(0, "before"))).await;
    assert_eq!(s.written().await, ["before"]);
    server.suspend().await.unwrap();
    server.cast(Cast::Do(job(0, "cast"))).await;
    server.notify(Info::Token(1)).await;
    assert_eq!(s.written_after(5 * SECOND).await, NOTHING);
    assert_eq!(server.get_state().await, Ok(Term::from(1)));
    assert_eq!(s.info(&server).await.queue_len, 2);
    server.resume().await.unwrap();
    assert_eq!(s.written().await, ["cast", "token 1"]);

    // A priority server has drained all three before it handles the first.
    s.occupy(&server).await;
    let all = tokio::join!(biased; server.suspend(), server.get_state(), server.resume());
    assert_eq!(all, (Ok(()), Ok(Term::from(2)), Ok(())));
}

async fn stop_runs_terminate_even_while_suspended(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    server.suspend().await.unwrap();
    assert_eq!(server.stop().await, Ok(()));
    assert_eq!(s.b.process_info(&server), None);
    assert_eq!(s.written().await, ["terminate normal"]);
    assert_eq!(server.stop().await, Err(CallError::NotDelivered(SendFailure::NoProcess)));
}

async fn system_messages_pass_the_bound(s: Fixture, kind: Kind) {
    let spawner = s.a.spawner().bound(Bound::wait(1));
    let server = spawner.spawn_on(s.b.name(), server(kind, s.journal(), None)).await.unwrap();
    server.suspend().await.unwrap();
    let mut sent = 0;
    while server.cast(Cast::Do(job(0, "job"))).timeout(SECOND).await.is_ok() {
        sent += 1;
        assert!(sent < 100, "a suspended server keeps to its bound");
    }
    assert_eq!(server.get_state().await, Ok(Term::from(0)));
    server.resume().await.unwrap();
    assert_eq!(s.written().await.len(), sent);
}

async fn with_parent(s: &Fixture, kind: Kind) -> (Mailbox<Term>, TestServerAddr) {
    let parent = s.a.mailbox();
    parent.trap_exit(|exit| exit.reason.into());
    let spawning = parent.spawner().link().spawn_on(s.b.name(), server(kind, s.journal(), None));
    let server = spawning.await.unwrap();
    s.cluster.idle().await;
    (parent, server)
}

async fn g1_the_parents_shutdown_runs_terminate(s: Fixture, kind: Kind) {
    let (parent, server) = with_parent(&s, kind).await;
    server.suspend().await.unwrap();
    parent.send_exit(&server, Reason::SHUTDOWN).await;
    assert_eq!(parent.receive().await, Ok(Reason::SHUTDOWN.into()));
    assert_eq!(s.written().await, ["terminate shutdown"]);
}

async fn g1_other_exits_of_the_parent_do_so_only_if_exits_are_trapped(s: Fixture, kind: Kind) {
    for (traps, written) in [(false, vec![]), (true, vec!["terminate killed"])] {
        let (parent, server) = with_parent(&s, kind).await;
        let end = s.watch(&server).await;
        if traps {
            server.cast(Cast::TrapExits).await;
        }
        s.cluster.idle().await;
        s.a.kill(&parent).await;
        assert_eq!(end.receive().await, Ok(Reason::KILLED));
        assert_eq!(s.written().await, written);
    }
}

async fn g1_a_strangers_exit_is_a_plain_message(s: Fixture, kind: Kind) {
    let (_parent, server) = with_parent(&s, kind).await;
    server.cast(Cast::TrapExits).await;
    s.cluster.idle().await;
    s.a.mailbox::<()>().send_exit(&server, reason("shutdown")).await;
    assert_eq!(s.written().await, ["exit shutdown"]);
}

async fn a_parent_that_is_no_supervisor_hears_nothing_of_the_start(s: Fixture, kind: Kind) {
    let (parent, _server) = with_parent(&s, kind).await;
    assert_eq!(parent.try_receive(), None);
    assert_eq!(s.a.status().corrupt_dropped, 0);
}
