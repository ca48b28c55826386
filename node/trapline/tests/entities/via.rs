//! The proxies behind `{via, trapline, {Type, Key}}`.

use futures_util::future::{join, join_all};
use futures_util::{FutureExt, TryFutureExt};
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{
    Addr, CallError, Entities, Entity, Mfa, Node, Pid, Reason, Reply, ServerMessage, Term, atom,
};

use crate::support::{
    Ask, List, MILLI, SECOND, counted, get, host, hosts, key_on, keys, unavailable,
};

type Proxy = Addr<ServerMessage<Ask, u64, u64>>;

async fn apply(node: &Node, function: &str, args: &str) -> Result<Term, CallError> {
    let args: Term = format!("[{args}]").parse().unwrap();
    let args: Vec<_> = args.as_list().unwrap().map(Term::from).collect();
    node.apply(node.name(), Mfa::new("trapline", function, args)).await
}

async fn whereis(node: &Node, name: &str) -> Pid {
    apply(node, "whereis_name", name).await.unwrap().as_pid().unwrap()
}

async fn proxy(node: &Node, key: &str) -> Proxy {
    node.addr(whereis(node, &format!("{{lists,{key}}}")).await)
}

#[tokio::test(start_paused = true)]
async fn a_key_is_its_text_and_other_names_are_refused() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let seven = whereis(&a, "{lists,7}").await;
    for name in ["{lists,'7'}", r#"{lists,"7"}"#, r#"{<<"lists">>,<<"7">>}"#] {
        assert_eq!(whereis(&a, name).await, seven, "{name}");
    }
    let large = "123456789012345678901234567890";
    for (key, text) in [("[233,8364]", "é€"), ("-1", "-1"), (large, large), ("[]", "")] {
        proxy(&a, key).await.ask(|reply| Ask::Push(1, reply)).await.unwrap();
        assert_eq!(get(&a, text).await, [1]);
    }
    for name in ["lists", "{lists,1.5}", "{lists,<<255>>}", "{lists,[-1]}", "{lists,[$a|b]}"] {
        let error = apply(&a, "whereis_name", name).await.unwrap_err().to_string();
        assert!(error.contains("an entity's"), "{name}: {error}");
    }
    for (function, args, result) in [
        ("whereis_name", "{other,k}", "undefined"),
        ("whereis_name", "{counter,k}", "undefined"),
        ("send", "{other,k},1", "{error,noproc}"),
        ("register_name", &format!("{{lists,k}},{seven}"), "no"),
        ("unregister_name", "{lists,k}", "{error,not_supported}"),
    ] {
        assert_eq!(apply(&a, function, args).await.unwrap().to_string(), result);
    }
}

#[tokio::test(start_paused = true)]
async fn one_pid_keeps_every_request_in_order_through_passivations_and_moves() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&b).await;
    let proxy = proxy(&a, &key).await;
    let sending = async {
        let mut calls = Vec::new();
        for number in 0..600 {
            let mut call = match number % 3 {
                0 => proxy.cast(number).map(Ok).boxed(),
                1 => proxy.ask(|reply| Ask::Push(number, reply)).map_ok(drop).boxed(),
                _ => proxy.ask(Ask::Passivate).boxed(),
            };
            // The first poll sends the request, or else gives way and leaves that to the second.
            if (0..2).all(|_| unconstrained(&mut call).now_or_never().is_none()) {
                calls.push(call);
            }
            if number % 4 == 0 {
                sleep(MILLI).await;
            }
        }
        assert_eq!(join_all(calls).await, vec![Ok(()); 400]);
    };
    let stopping = async {
        sleep(20 * MILLI).await;
        b.stop().await;
    };
    join(sending, stopping).await;
    assert_eq!(get(&a, &key).await, Vec::from_iter((0..600).filter(|it| it % 3 != 2)));
    assert!(counted(&a).activations > 20);
}

#[tokio::test(start_paused = true)]
async fn calls_share_their_commits_and_a_failure_is_its_callers_alone() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let proxy = proxy(&a, "k").await;
    cluster.delay_store(["a"], 100 * MILLI..=100 * MILLI);
    let start = Instant::now();
    let push =
        |number| {
            proxy.ask(move |reply| {
                if number == 10 { Ask::PushAndFail(10, reply) } else { Ask::Push(number, reply) }
            })
        };
    let mut answers = join_all((0..20).map(push)).await;
    assert!(start.elapsed() < 1500 * MILLI, "the calls went one at a time");
    assert!(
        matches!(answers.remove(10), Err(CallError::Failed(why)) if why.contains("on purpose"))
    );
    assert_eq!(answers, Vec::from_iter((1..20).map(Ok)));

    assert_eq!(proxy.ask(|reply| Ask::PushUnanswered(0, reply)).await, Err(CallError::Unanswered));
    let untyped = a.addr::<ServerMessage<(Term, Reply<Term>), Term, Term>>(proxy.dest());
    let rejected = untyped.ask(|reply| (atom!("dance").into(), reply)).await;
    assert!(matches!(rejected, Err(CallError::Rejected(why)) if why.contains("dance")));
    assert!(matches!(proxy.stop().await, Err(CallError::Rejected(_))));
    assert_eq!(proxy.ask(Ask::Get).await.unwrap().len(), 20);
}

#[tokio::test(start_paused = true)]
async fn callers_wait_for_an_owner_together_and_are_told_why_there_is_none() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    host(&a, Entities::<List>::durable().role("absent")).await;
    let (proxy, start) = (proxy(&a, "k").await, Instant::now());
    for answer in join_all((0..10).map(|_| proxy.ask(Ask::Get))).await {
        assert_eq!(unavailable(answer), "no node hosts lists");
    }
    assert!(start.elapsed() < 31 * SECOND);
    let sent = apply(&a, "send", "{lists,k},1").await.unwrap();
    assert_eq!(sent.to_string(), r#"{error,{unavailable,<<"no node hosts lists">>}}"#);
}

#[tokio::test(start_paused = true)]
async fn a_proxy_ends_when_it_is_idle_and_unwatched_and_a_killed_one_is_replaced() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let watcher = a.local_mailbox::<Reason>();
    let before = a.status().processes;
    for key in keys().take(50) {
        apply(&a, "send", &format!("{{lists,{key}}},{{'$gen_cast',1}}")).await.unwrap();
        apply(&a, "send", &format!("{{lists,{key}}},2")).await.unwrap();
        assert_eq!(get(&a, &key).await, [1, 2]);
    }
    let (watched, wanted) = (proxy(&a, "k0").await, whereis(&a, "{lists,k1}").await);
    watcher.monitor(&watched, |down| down.reason).await;
    for _ in 0..6 {
        sleep(59 * SECOND).await;
        assert_eq!(whereis(&a, "{lists,k1}").await, wanted);
    }
    sleep(121 * SECOND).await;
    assert_eq!(a.status().processes, before + 1);
    assert_eq!(watched.ask(Ask::Get).await, Ok(vec![1, 2]));

    a.send_exit(watched.dest(), Reason::KILL).await;
    assert_eq!(proxy(&a, "k0").await.ask(Ask::Get).await, Ok(vec![1, 2]));
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn metrics_count_each_type() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    crate::support::join(&cluster, "b").await;
    sleep(3 * SECOND).await;
    let (moves, key) = (counted(&a).moves, key_on(&a).await);
    List::addr(&a, &key).ask(|reply| Ask::PushAndFail(1, reply)).await.unwrap_err();
    get(&a, &key).await;
    let (text, manual) = (trapline::metrics::text(&a), include_str!("../../docs/monitoring.md"));
    assert!(moves > 0);
    for (name, value) in [
        ("entities", 1),
        ("entity_shards", 32 - moves),
        ("entity_activations_total", 2),
        ("entity_crashes_total", 1),
        ("entity_moves_total", moves),
    ] {
        let series = format!("trapline_{name}{{type=\"lists\"}} ");
        let sample = text.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok());
        assert_eq!(sample, Some(value as f64), "{name}");
        assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
    }
}
