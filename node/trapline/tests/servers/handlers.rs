//! What both kinds of server do with each kind of message.

use futures_util::future::join;
use trapline::{CallError, Group, Never, Process, Reason, Reply, Server, ServerMessage, To, local};

use crate::clerk::{Call, Cast, Info, Kind, job};
use crate::common::log::logged;
use crate::support::{NOTHING, SECOND, Scene, reason};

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

async fn g1_calls_casts_and_plain_messages_are_handled_as_they_come(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    s.occupy(&clerk).await;
    clerk.cast(Cast::Do(job(0, "cast"))).await;
    clerk.notify(Info::Do(job(0, "info"))).await;
    s.a.addr(&clerk).send(Info::Token(7)).await;
    assert_eq!(clerk.ask(|reply| Call::Do(job(0, "call"), reply)).await, Ok(3));
    assert_eq!(s.news().await, ["cast", "info", "token 7", "call"]);
}

async fn a_group_of_servers_can_be_cast_to(s: Scene, kind: Kind) {
    let here = Group::open(&s.b, "clerks").await;
    for _ in 0..2 {
        here.join(&s.clerk(kind).await).unwrap();
    }
    let clerks = Group::<ServerMessage<Call, Cast, Info>>::open(&s.a, "clerks").await;
    clerks.broadcast_with(|| ServerMessage::cast(Cast::Do(job(0, "all")))).await;
    assert_eq!(s.news().await, ["all", "all"]);
}

async fn g1_a_reply_can_be_deferred(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    let meanwhile = async {
        assert_eq!(clerk.ask(|reply| Call::Do(job(0, "other"), reply)).await, Ok(1));
        clerk.cast(Cast::AnswerKept(42)).await;
    };
    assert_eq!(join(clerk.ask(Call::Keep), meanwhile).await.0, Ok(42));
}

async fn g1_a_late_reply_is_discarded(s: Scene, kind: Kind) {
    let (clerk, journal) = (s.clerk(kind).await, s.journal());
    s.a.spawn(|p: Process<trapline::Term>| async move {
        let late = clerk.ask(Call::Keep).timeout(SECOND).await;
        let answers = async {
            clerk.cast(Cast::AnswerKept(1)).await;
            clerk.cast(Cast::AnswerKept(2)).await;
        };
        let (next, ()) = join(clerk.ask(Call::Keep), answers).await;
        journal.write(format!("{late:?} {next:?} {:?}", p.receive().timeout(SECOND).await));
    });
    assert_eq!(s.news_after(3 * SECOND).await, ["Err(Timeout) Ok(2) Err(Timeout)"]);
}

async fn g1_a_dropped_reply_fails_its_call_and_the_server_goes_on(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    assert_eq!(clerk.ask(Call::Ignore).await, Err(CallError::Unanswered));
    assert_eq!(clerk.ask(|reply| Call::Do(job(0, "next"), reply)).await, Ok(1));
}

async fn g1_the_timeout_counts_from_the_last_message(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    clerk.cast(Cast::Timeout(10 * SECOND)).await;
    assert_eq!(s.news_after(9 * SECOND).await, NOTHING);
    clerk.notify(Info::Token(1)).await;
    assert_eq!(s.news_after(9 * SECOND).await, ["token 1"]);
    assert_eq!(s.news_after(2 * SECOND).await, ["timeout"]);
    assert_eq!(s.news_after(60 * SECOND).await, NOTHING);
}

async fn g1_a_failing_handler_terminates_the_server_and_its_caller_hears_why(s: Scene, kind: Kind) {
    for (call, why) in [
        (Call::Fail as fn(_) -> _, r#"{error,<<"invalid digit found in string">>}"#),
        (Call::Panic, r#"{panic,<<"as told">>}"#),
    ] {
        assert_eq!(s.clerk(kind).await.ask(call).await, Err(CallError::Exited(reason(why))));
        assert_eq!(s.news().await, [format!("terminate {why}")]);
    }
}

async fn g1_calls_that_wait_hear_the_reason_too(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    s.occupy(&clerk).await;
    let stop = clerk.cast(Cast::Stop(reason("{shutdown,tired}")));
    let (kept, (), queued) =
        tokio::join!(biased; clerk.ask(Call::Keep), stop, clerk.ask(Call::Keep));
    let exited = Err(CallError::Exited(reason("{shutdown,tired}")));
    assert_eq!((kept, queued), (exited.clone(), exited));
}

async fn g1_a_panic_in_terminate_replaces_only_an_orderly_reason(s: Scene, kind: Kind) {
    for (given, seen) in [("normal", r#"{panic,<<"in terminate">>}"#), ("broken", "broken")] {
        let clerk = s.clerk(kind).await;
        let end = s.watch(&clerk).await;
        clerk.cast(Cast::PanicInTerminate).await;
        clerk.cast(Cast::Stop(reason(given))).await;
        assert_eq!(end.receive().await, Ok(reason(seen)));
    }
}

async fn g1_a_kill_skips_terminate(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    let end = s.watch(&clerk).await;
    clerk.ready().await.unwrap();
    s.a.kill(&clerk).await;
    assert_eq!(end.receive().await, Ok(Reason::KILLED));
    assert_eq!(s.news().await, NOTHING);
}

async fn g1_a_handler_can_receive_selectively(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    let meanwhile = async {
        s.cluster.idle().await;
        clerk.cast(Cast::Do(job(0, "cast"))).await;
        clerk.notify(Info::Token(1)).await;
        let call = clerk.ask(|reply| Call::Do(job(0, "call"), reply));
        let token = async {
            assert_eq!(s.news().await, NOTHING);
            clerk.notify(Info::Token(9)).await;
        };
        join(call, token).await.0
    };
    let waiting = clerk.ask(|reply| Call::AwaitToken(5, reply));
    assert_eq!(join(waiting, meanwhile).await, (Ok(9), Ok(2)));
    assert_eq!(s.news().await, ["cast", "token 1", "call"]);
}

async fn g1_a_handler_can_call_and_monitor(s: Scene, kind: Kind) {
    let (clerk, other) = (s.clerk(kind).await, s.clerk(kind).await);
    assert_eq!(clerk.ask(|reply| Call::Consult(other.clone(), reply)).await, Ok(Ok(1)));
    let itself = clerk.ask(|reply| Call::Consult(clerk.clone(), reply)).await.unwrap();
    assert!(itself.unwrap_err().contains("can't call itself"));

    clerk.cast(Cast::Watch(other.dest())).await;
    clerk.ready().await.unwrap();
    assert_eq!(s.news().await, ["consulted"]);
    s.a.kill(&other).await;
    assert_eq!(s.news().await, ["down killed"]);
}

async fn g1_a_request_of_another_type_is_rejected(s: Scene, kind: Kind) {
    type Other = trapline::ServerMessage<(String, Reply<u32>), Never, Never>;
    let clerk = s.clerk(kind).await;
    let answer = s.a.addr::<Other>(&clerk).ask(|reply| ("what".into(), reply)).await;
    assert!(matches!(answer, Err(CallError::Rejected(_))), "{answer:?}");
    assert_eq!(clerk.ask(|reply| Call::Do(job(0, "next"), reply)).await, Ok(1));
    assert_eq!(s.b.status().corrupt_dropped, 1);
}

async fn pitfall_23_a_crash_report_is_truncated(s: Scene, kind: Kind) {
    let clerk = s.clerk(kind).await;
    let (state, why) = ("s".repeat(1 << 20), trapline::Term::from("r".repeat(1 << 20)));
    let end = s.watch(&clerk).await;
    clerk.cast(Cast::Hoard(state)).await;
    s.occupy(&clerk).await;
    clerk.cast(Cast::Stop(why.clone().into())).await;
    for _ in 0..1000 {
        clerk.cast(Cast::Do(job(0, "a queued job"))).await;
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

    let s = Scene::encoded();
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

    for s in [Scene::locally(), Scene::encoded()] {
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

    for s in [Scene::locally(), Scene::encoded()] {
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

    let s = Scene::locally();
    let spinner = s.a.spawn(local(|p| Spinner.serve(p)));
    let end = s.watch(&spinner).await;
    spinner.ask(|reply| reply).await.unwrap();
    s.a.kill(&spinner).await;
    assert_eq!(end.receive().await, Ok(Reason::KILLED));
}
