//! What both kinds of server do with each kind of message.

use futures_util::future::join;
use trapline::{CallError, Group, Never, Process, Reason, Reply, Server, ServerMessage, To, local};

use crate::common::log::logged;
use crate::support::{Fixture, NOTHING, SECOND, reason};
use crate::test_server::{Call, Cast, Info, Kind, job};

for_both_kinds!(
    g1_calls_casts_and_plain_messages_are_handled_as_they_come,
    g1_a_reply_can_be_deferred,
    g1_a_late_reply_is_discarded,
    g1_a_dropped_reply_fails_its_call_and_the_server_goes_on,
    g1_the_timeout_counts_from_the_last_message,
    g1_a_failing_handler_terminates_the_server_and_its_caller_hears_why,
    g1_calls_that_wait_hear_the_reason_too,
    g1_a_panic_in_terminate_replaces_only_an_orderly_reason,
    g1_a_kill_skips_terminate,
    g1_a_handler_can_receive_selectively,
    g1_a_handler_can_call_and_monitor,
    g1_a_request_of_another_type_is_rejected,
    a_group_of_servers_can_be_cast_to,
    pitfall_23_a_crash_report_is_truncated,
);

async fn g1_calls_casts_and_plain_messages_are_handled_as_they_come(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    s.occupy(&server).await;
    server.cast(Cast::Do(job(0, "cast"))).await;
    server.notify(Info::Do(job(0, "info"))).await;
    s.a.addr(&server).send(Info::Token(7)).await;
    assert_eq!(server.ask(|reply| Call::Do(job(0, "call"), reply)).await, Ok(3));
    assert_eq!(s.written().await, ["cast", "info", "token 7", "call"]);
}

async fn a_group_of_servers_can_be_cast_to(s: Fixture, kind: Kind) {
    let here = Group::open(&s.b, "servers").await;
    for _ in 0..2 {
        here.join(&s.server(kind).await).unwrap();
    }
    let servers = Group::<ServerMessage<Call, Cast, Info>>::open(&s.a, "servers").await;
    servers.broadcast_with(|| ServerMessage::cast(Cast::Do(job(0, "all")))).await;
    assert_eq!(s.written().await, ["all", "all"]);
}

async fn g1_a_reply_can_be_deferred(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    let meanwhile = async {
        assert_eq!(server.ask(|reply| Call::Do(job(0, "other"), reply)).await, Ok(1));
        server.cast(Cast::AnswerKept(42)).await;
    };
    assert_eq!(join(server.ask(Call::Keep), meanwhile).await.0, Ok(42));
}

async fn g1_a_late_reply_is_discarded(s: Fixture, kind: Kind) {
    let (server, journal) = (s.server(kind).await, s.journal());
    s.a.spawn(|p: Process<trapline::Term>| async move {
        let late = server.ask(Call::Keep).timeout(SECOND).await;
        let answers = async {
            server.cast(Cast::AnswerKept(1)).await;
            server.cast(Cast::AnswerKept(2)).await;
        };
        let (next, ()) = join(server.ask(Call::Keep), answers).await;
        journal.write(format!("{late:?} {next:?} {:?}", p.receive().timeout(SECOND).await));
    });
    assert_eq!(s.written_after(3 * SECOND).await, ["Err(Timeout) Ok(2) Err(Timeout)"]);
}

async fn g1_a_dropped_reply_fails_its_call_and_the_server_goes_on(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    assert_eq!(server.ask(Call::Ignore).await, Err(CallError::Unanswered));
    assert_eq!(server.ask(|reply| Call::Do(job(0, "next"), reply)).await, Ok(1));
}

async fn g1_the_timeout_counts_from_the_last_message(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    server.cast(Cast::Timeout(10 * SECOND)).await;
    assert_eq!(s.written_after(9 * SECOND).await, NOTHING);
    server.notify(Info::Token(1)).await;
    assert_eq!(s.written_after(9 * SECOND).await, ["token 1"]);
    assert_eq!(s.written_after(2 * SECOND).await, ["timeout"]);
    assert_eq!(s.written_after(60 * SECOND).await, NOTHING);
}

async fn g1_a_failing_handler_terminates_the_server_and_its_caller_hears_why(
    s: Fixture,
    kind: Kind,
) {
    for (call, why) in [
        (Call::Fail as fn(_) -> _, r#"{error,<<"invalid digit found in string">>}"#),
        (Call::Panic, r#"{panic,<<"as told">>}"#),
    ] {
        assert_eq!(s.server(kind).await.ask(call).await, Err(CallError::Exited(reason(why))));
        assert_eq!(s.written().await, [format!("terminate {why}")]);
    }
}

async fn g1_calls_that_wait_hear_the_reason_too(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    s.occupy(&server).await;
    let stop = server.cast(Cast::Stop(reason("{shutdown,tired}")));
    let (kept, (), queued) =
        tokio::join!(biased; server.ask(Call::Keep), stop, server.ask(Call::Keep));
    let exited = Err(CallError::Exited(reason("{shutdown,tired}")));
    assert_eq!((kept, queued), (exited.clone(), exited));
}

async fn g1_a_panic_in_terminate_replaces_only_an_orderly_reason(s: Fixture, kind: Kind) {
    for (given, seen) in [("normal", r#"{panic,<<"in terminate">>}"#), ("broken", "broken")] {
        let server = s.server(kind).await;
        let end = s.watch(&server).await;
        server.cast(Cast::PanicInTerminate).await;
        server.cast(Cast::Stop(reason(given))).await;
        assert_eq!(end.receive().await, Ok(reason(seen)));
    }
}

async fn g1_a_kill_skips_terminate(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    let end = s.watch(&server).await;
    server.ready().await.unwrap();
    s.a.kill(&server).await;
    assert_eq!(end.receive().await, Ok(Reason::KILLED));
    assert_eq!(s.written().await, NOTHING);
}

async fn g1_a_handler_can_receive_selectively(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    let meanwhile = async {
        s.cluster.idle().await;
        server.cast(Cast::Do(job(0, "cast"))).await;
        server.notify(Info::Token(1)).await;
        let call = server.ask(|reply| Call::Do(job(0, "call"), reply));
        let token = async {
            assert_eq!(s.written().await, NOTHING);
            server.notify(Info::Token(9)).await;
        };
        join(call, token).await.0
    };
    let waiting = server.ask(|reply| Call::AwaitToken(5, reply));
    assert_eq!(join(waiting, meanwhile).await, (Ok(9), Ok(2)));
    assert_eq!(s.written().await, ["cast", "token 1", "call"]);
}

async fn g1_a_handler_can_call_and_monitor(s: Fixture, kind: Kind) {
    let (server, other) = (s.server(kind).await, s.server(kind).await);
    assert_eq!(server.ask(|reply| Call::Consult(other.clone(), reply)).await, Ok(Ok(1)));
    let itself = server.ask(|reply| Call::Consult(server.clone(), reply)).await.unwrap();
    assert!(itself.unwrap_err().contains("can't call itself"));

    server.cast(Cast::Watch(other.dest())).await;
    server.ready().await.unwrap();
    assert_eq!(s.written().await, ["consulted"]);
    s.a.kill(&other).await;
    assert_eq!(s.written().await, ["down killed"]);
}

async fn g1_a_request_of_another_type_is_rejected(s: Fixture, kind: Kind) {
    type Other = trapline::ServerMessage<(String, Reply<u32>), Never, Never>;
    let server = s.server(kind).await;
    let answer = s.a.addr::<Other>(&server).ask(|reply| ("what".into(), reply)).await;
    assert!(matches!(answer, Err(CallError::Rejected(_))), "{answer:?}");
    assert_eq!(server.ask(|reply| Call::Do(job(0, "next"), reply)).await, Ok(1));
    assert_eq!(s.b.status().corrupt_dropped, 1);
}

async fn pitfall_23_a_crash_report_is_truncated(s: Fixture, kind: Kind) {
    let server = s.server(kind).await;
    let (state, why) = ("s".repeat(1 << 20), trapline::Term::from("r".repeat(1 << 20)));
    let end = s.watch(&server).await;
    server.cast(Cast::Hoard(state)).await;
    s.occupy(&server).await;
    server.cast(Cast::Stop(why.clone().into())).await;
    for _ in 0..1000 {
        server.cast(Cast::Do(job(0, "a queued job"))).await;
    }
    assert!(end.receive().await == Ok(why.into()), "links and monitors get all of the reason");
    for part in ["s", "r"] {
        assert_ne!(logged("queued=1000", &part.repeat(900)), 0);
        assert_eq!(logged("", &part.repeat(1001)), 0);
    }
    assert_eq!(logged("", "a queued job"), 0);
}

#[tokio::test(start_paused = true)]
async fn g1_by_default_a_call_goes_unanswered_and_a_timeout_stops_the_server() {
    /// Neither it nor its messages have serde, and it isn't `Sync`.
    struct Bare(std::cell::Cell<u32>);

    impl Server for Bare {
        type Call = Reply<std::sync::Arc<()>>;
        type Cast = Never;
        type Info = Never;

        fn timeout(&self) -> Option<std::time::Duration> {
            Some(self.0.get() * SECOND)
        }
    }

    let s = Fixture::encoded();
    let bare = s.a.spawn(local(|p: Process<To<Bare>>| Bare(5.into()).serve_by_priority(p)));
    let end = s.watch(&bare).await;
    assert_eq!(bare.ask(|reply| reply).await, Err(CallError::Unanswered));
    assert_eq!(logged("Bare", "has no handler"), 1);
    assert_eq!(bare.get_state().await.unwrap().to_string(), "undefined");
    assert_eq!(end.receive().timeout(6 * SECOND).await, Ok(Reason::NORMAL));
}

#[tokio::test(start_paused = true)]
async fn a_handler_can_give_out_the_servers_whole_address() {
    struct Lister(u8);

    impl Server for Lister {
        type Call = Reply<u8>;
        type Cast = u8;
        type Info = Never;

        async fn init(&mut self, p: &Process<Never>) -> trapline::Handled {
            Ok(trapline::Registry::of(p.node(), "listers").register(1, &Self::own_addr(p))?)
        }

        async fn handle_cast(&mut self, value: u8, _: &Process<Never>) -> trapline::Handled {
            self.0 = value;
            Ok(())
        }

        async fn handle_call(&mut self, reply: Reply<u8>, _: &Process<Never>) -> trapline::Handled {
            reply.send(self.0).await;
            Ok(())
        }
    }

    for s in [Fixture::locally(), Fixture::encoded()] {
        let spawned = s.a.spawn(|p| Lister(0).serve(p));
        spawned.ready().await.unwrap();
        let found = trapline::Registry::<To<Lister>>::of(&s.a, "listers").get(1).unwrap();
        found.cast(7).await;
        assert_eq!(found.ask(|reply| reply).await, Ok(7));
        assert_eq!(found, spawned);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_can_make_an_alias() {
    struct Echo;

    impl Server for Echo {
        type Call = Reply<u8>;
        type Cast = Never;
        type Info = u8;

        async fn handle_call(&mut self, reply: Reply<u8>, p: &Process<u8>) -> trapline::Handled {
            let alias = p.alias_once();
            assert!(alias.try_send(7).is_ok() && alias.try_send(8).is_err());
            reply.send(p.receive().await).await;
            Ok(())
        }
    }

    for s in [Fixture::locally(), Fixture::encoded()] {
        let echo = s.a.spawn(|p| Echo.serve(p));
        assert_eq!(echo.ask(|reply| reply).await, Ok(7));
    }
}

#[tokio::test(start_paused = true)]
async fn r8_a_handler_can_carry_the_preemption_attribute() {
    struct Spinner;

    impl Server for Spinner {
        type Call = Reply<()>;
        type Cast = Never;
        type Info = Never;

        #[trapline::preemptible]
        async fn handle_call(&mut self, reply: Reply<()>, _: &Process<Never>) -> trapline::Handled {
            reply.send(()).await;
            loop {
                std::hint::spin_loop();
            }
        }
    }

    let s = Fixture::locally();
    let spinner = s.a.spawn(local(|p| Spinner.serve(p)));
    let end = s.watch(&spinner).await;
    spinner.ask(|reply| reply).await.unwrap();
    s.a.kill(&spinner).await;
    assert_eq!(end.receive().await, Ok(Reason::KILLED));
}
