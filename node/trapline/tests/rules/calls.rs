//! Calls, how they fail, and the drop guard that goes with a `Reply`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::testing::TestCluster;
use trapline::{Addr, CallError, Dest, Process, Reason, Reply, SendFailure};

use crate::support::*;

fn assert_not_handled(outcome: Result<u32, CallError>, failure: SendFailure) {
    let error = outcome.unwrap_err();
    assert!(!error.may_have_been_handled());
    assert_eq!(error, CallError::NotDelivered(failure));
}

fn assert_perhaps_handled(outcome: Result<u32, CallError>, expected: CallError) {
    assert!(expected.may_have_been_handled());
    assert_eq!(outcome, Err(expected));
}

async fn a_call_works_by_pid_and_by_name_from_a_task_and_from_a_process(pair: Pair) {
    let by_pid = pair.server();
    pair.b.register("echo", &by_pid).unwrap();
    let by_name = pair.a.addr(Dest::name_on("echo", pair.b.name()).unwrap());
    for server in [by_pid, by_name] {
        echo(&server).await;
        until(|| info(&pair.b, &server).monitored_by.is_empty()).await;
        run(&pair.a, |_| async move { echo(&server).await }).await;
    }
}

async fn an_answer_stands_although_the_server_exits_at_once(Pair { a, b }: Pair) {
    for _ in 0..20 {
        let server = b.spawn(|p: Process<Reply<Mail>>| async move {
            p.receive().await.send(bulk(100_000)).await;
        });
        assert!(a.addr::<Reply<Mail>>(&server).call(|reply| reply).await == Ok(bulk(100_000)));
    }
}

async fn r2_a_call_to_nobody_was_certainly_not_delivered(Pair { a, b }: Pair) {
    let gone = Dest::from(&b.mailbox::<Request>());
    for dest in [gone, Dest::name_on("nobody", b.name()).unwrap()] {
        assert_not_handled(a.addr(dest).call(Request::Ignore).await, SendFailure::NoProcess);
    }
}

async fn r2_a_call_whose_server_exits_gets_the_reason(pair: Pair) {
    let panicked = CallError::Exited(reason(r#"{panic,<<"as told">>}"#));
    assert_perhaps_handled(pair.server().call(Request::Panic).await, panicked);

    // The usual server holds the reply in its state, and `deaf` leaves it in its mailbox.
    let deaf = pair.a.addr(pair.b.spawn(|_: Process<Request>| std::future::pending::<()>()));
    for server in [pair.server(), deaf] {
        let kill = async {
            until(|| info(&pair.b, &server).monitored_by.len() == 1).await;
            pair.a.kill(&server).await;
        };
        let (outcome, ()) = tokio::join!(server.call(Request::Keep), kill);
        assert_perhaps_handled(outcome, CallError::Exited(Reason::KILLED));
    }
}

#[tokio::test]
async fn r2_a_call_whose_connection_is_lost_may_have_been_handled() {
    let pair = Pair::apart().await;
    let (server, node) = (pair.server(), pair.b.name());
    let cut = async {
        until(|| info(&pair.b, &server).monitored_by.len() == 1).await;
        pair.a.disconnect(node);
    };
    let (outcome, ()) = tokio::join!(soon(server.call(Request::Keep)), cut);
    let cause = trapline::Cause::Disconnected;
    assert_perhaps_handled(outcome, CallError::ConnectionLost { node, cause });
}

#[tokio::test]
async fn r2_a_calls_timeout_covers_connecting() {
    let (pair, _proxy) = Pair::with_proxy(named("a")).await;
    let trapped = soon(pair.server().call(Request::Ignore).timeout(MOMENT)).await;
    assert!(trapped.as_ref().is_err_and(CallError::is_timeout));
    assert_not_handled(trapped, SendFailure::Timeout);

    // A request that has entered the connection's buffer may yet arrive.
    let (pair, _proxy) = Pair::with_proxy(named("a").connect_trap(Duration::ZERO)).await;
    soon(pair.server().send(Request::Exit(Reason::NORMAL))).await;
    let buffered = soon(pair.server().call(Request::Ignore).timeout(MOMENT)).await;
    assert_perhaps_handled(buffered, CallError::Timeout);
}

async fn pitfall_15_a_reply_that_comes_after_the_timeout_goes_nowhere(pair: Pair) {
    let server = pair.server();
    echo(&server).await;
    run(&pair.a, |p| async move {
        let late = server.call(Request::Keep).timeout(MOMENT).await;
        assert_perhaps_handled(late, CallError::Timeout);
        server.send(Request::AnswerKept(1)).await;
        echo(&server).await;
        assert_eq!((p.info().queue_len, p.node().status().corrupt_dropped), (0, 0));
    })
    .await;
}

async fn r2_a_dropped_reply_fails_its_call_at_once(pair: Pair) {
    let server = pair.server();
    assert_perhaps_handled(server.call(Request::Ignore).await, CallError::Unanswered);
    echo(&server).await;
}

async fn r2_the_drop_guard_goes_with_a_forwarded_reply(pair: Pair) {
    let (front, third) = (pair.server(), Host::start(named("c")).await);
    for node in [&pair.a, &pair.b, &third] {
        let back = pair.a.addr(node.spawn(server()));
        let via = |request| Request::Forward(back.clone(), Box::new(request));
        assert_eq!(front.call(|reply| via(Request::Echo(7, reply))).await, Ok(7));
        let dropped = front.call(|reply| via(Request::Ignore(reply))).await;
        assert_perhaps_handled(dropped, CallError::Unanswered);
        let crashed = front.call(|reply| via(Request::Panic(reply))).await;
        assert_perhaps_handled(crashed, CallError::Unanswered);
    }
}

#[tokio::test(start_paused = true)]
async fn r2_a_call_fails_with_any_node_that_its_reply_was_passed_to() {
    for (way, lost) in [("ac", "c"), ("bc", "c"), ("bcd", "c"), ("bcd", "d"), ("bca", "c")] {
        let cluster = TestCluster::new();
        let nodes = ["a", "b", "c", "d"].map(|name| cluster.start(name));
        let on = |node: u8| nodes[0].addr(nodes[usize::from(node - b'a')].spawn(server()));
        let servers: Vec<_> = way.bytes().map(on).collect();
        let forward = |request, to: &Addr<Request>| Request::Forward(to.clone(), Box::new(request));
        let call =
            servers[0].call(|reply| servers[1..].iter().rfold(Request::Keep(reply), forward));
        let crash = async {
            cluster.idle().await;
            cluster.crash(lost);
        };
        let (outcome, ()) = tokio::join!(soon(call), crash);
        assert_perhaps_handled(outcome, CallError::Unanswered);
    }
}

async fn r2_a_reply_forwarded_to_nobody_fails_its_call(pair: Pair) {
    let (front, third, absent) = (pair.server(), Host::start(named("c")).await, Absent::new());
    let wrong_type = third.spawn(|p: Process<u8>| async move { _ = p.receive().await });
    let dead = [&pair.a, &pair.b, &third].map(|node| node.mailbox::<Request>().pid());
    for pid in dead.into_iter().chain([absent.pid(), wrong_type.pid().unwrap()]) {
        let forward = |reply| Request::Forward(pair.a.addr(pid), Box::new(Request::Echo(7, reply)));
        assert_perhaps_handled(front.call(forward).await, CallError::Unanswered);
    }
}

async fn r2_a_reply_can_be_a_spawned_functions_argument(Pair { a, b }: Pair) {
    #[trapline::process]
    async fn answer(reply: Reply<u32>, willing: bool) {
        if willing {
            reply.send(7).await;
        }
    }

    let front = a.mailbox::<Reply<u32>>();
    for (willing, expected) in [(true, Ok(7)), (false, Err(CallError::Unanswered))] {
        let delegate = async { a.spawn_on(b.name(), answer(next(&front).await, willing)).await };
        let addr = front.addr();
        let (outcome, spawned) = tokio::join!(addr.call(|reply| reply), delegate);
        assert_eq!((outcome, spawned.is_ok()), (expected, true));
    }
}

#[tokio::test]
async fn r2_a_reply_in_an_untagged_enum_survives_the_variants_that_do_not_fit() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Text(Reply<u32>, String),
        Flag(Reply<u32>, bool),
    }

    let Pair { a, b } = Pair::apart().await;
    let server = a.addr(b.spawn(|p: Process<Either>| async move {
        loop {
            if let Either::Flag(reply, true) = p.receive().await {
                reply.send(7).await;
            }
        }
    }));
    assert_eq!(soon(server.call(|reply| Either::Flag(reply, true))).await, Ok(7));
    let dropped = soon(server.call(|reply| Either::Flag(reply, false))).await;
    assert_perhaps_handled(dropped, CallError::Unanswered);
}

#[tokio::test]
async fn r2_an_answer_that_is_too_large_or_of_another_type_fails_the_call() {
    let a = Host::start(named("a")).await;
    let b = Host::start(named("b").max_message_size(100_000)).await;
    let server = b.spawn(|p: Process<(usize, Reply<Mail>)>| async move {
        loop {
            let (size, reply) = p.receive().await;
            reply.send(bulk(size)).await;
        }
    });
    let large = soon(a.addr(&server).call::<Mail>(|reply| (200_000, reply))).await;
    assert!(matches!(large, Err(CallError::BadAnswer(_))), "{large:?}");
    let mistyped = soon(a.addr(&server).call::<u32>(|reply| (1, reply))).await;
    assert!(matches!(mistyped, Err(CallError::BadAnswer(_))), "{mistyped:?}");
}

locally_and_remotely!(
    a_call_works_by_pid_and_by_name_from_a_task_and_from_a_process,
    an_answer_stands_although_the_server_exits_at_once,
    r2_a_call_to_nobody_was_certainly_not_delivered,
    r2_a_call_whose_server_exits_gets_the_reason,
    pitfall_15_a_reply_that_comes_after_the_timeout_goes_nowhere,
    r2_a_dropped_reply_fails_its_call_at_once,
    r2_the_drop_guard_goes_with_a_forwarded_reply,
    r2_a_reply_forwarded_to_nobody_fails_its_call,
    r2_a_reply_can_be_a_spawned_functions_argument,
);

#[tokio::test]
async fn a_call_to_oneself_fails_at_once() {
    let node = solo().await;
    let outcome = Trace::new();
    let trace = outcome.clone();
    node.spawn(trapline::local(|p: Process<Reply<()>>| async move {
        trace.push(p.addr().call(|reply| reply).await);
    }));
    assert_eq!(outcome.first(1).await, [Err(CallError::NotDelivered(SendFailure::CallingSelf))]);
}
