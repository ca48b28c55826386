//! A reply follows its commit, and a call with an id is applied once.

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{AskStream, CallError, Entities, Entity, SendFailure};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn e2_no_reply_or_effect_leaves_before_the_commit() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let (addr, told) = (List::addr(&a, "k"), a.mailbox());
    get(&a, "k").await;
    cluster.cut_store_silently(["a"]);
    let write = addr.ask(|reply| Ask::PushAndTell(1, told.addr(), reply)).timeout(SECOND);
    let (write, read) = tokio::join!(write, addr.ask(Ask::Get).timeout(SECOND));
    assert_eq!((write, read), (Err(CallError::Timeout), Err(CallError::Timeout)));
    assert_eq!(told.try_receive(), None);
    cluster.heal();
    assert_eq!(told.receive().await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn e2_what_was_acknowledged_survives_a_crash_of_every_node() {
    let cluster = TestCluster::new();
    let [a, _] = hosts(&cluster, ["a", "b"]).await;
    for key in keys().take(20) {
        push(&a, &key, 1).await.unwrap();
    }
    ["a", "b"].iter().for_each(|name| cluster.crash(name));
    let a = join(&cluster, "a").await;
    for key in keys().take(20) {
        assert_eq!(get(&a, &key).await, [1]);
    }
}

#[tokio::test(start_paused = true)]
async fn e2_a_handler_that_fails_undoes_its_own_change_and_no_other() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    for (node, before) in [(&a, 0), (&b, 2)] {
        let addr = List::addr(node, &key);
        let failing = addr.ask(|reply| Ask::PushAndFail(2, reply));
        let (first, failed, last) =
            tokio::join!(biased; push(node, &key, 1), failing, push(node, &key, 3));
        assert_eq!((first, last), (Ok(before + 1), Ok(before + 2)));
        assert_eq!(failed, Err(CallError::Failed(r#"{error,<<"on purpose">>}"#.into())));
    }
    assert_eq!((get(&a, &key).await, counted(&a).crashes), (vec![1, 3, 1, 3], 2));
}

#[tokio::test(start_paused = true)]
async fn e2_a_stream_shows_only_what_is_committed() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    let export =
        |node| List::addr(node, &key).ask_stream(Ask::Export).window(2).try_collect::<Vec<_>>();
    for value in 0..10 {
        push(&a, &key, value).await.unwrap();
    }
    assert_eq!(
        tokio::join!(export(&a), export(&b)),
        (Ok((0..10).collect()), Ok((0..10).collect()))
    );
    cluster.cut_store(["a"]);
    let (pushed, exported) = tokio::join!(biased; push(&a, &key, 10), export(&a));
    assert!(pushed.is_err() && exported.is_err(), "{exported:?}");
}

#[tokio::test(start_paused = true)]
async fn the_writes_of_many_entities_and_of_one_share_commits() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    cluster.delay_store(["a"], 10 * MILLI..=10 * MILLI);
    let (start, keys) = (Instant::now(), keys().take(100).collect::<Vec<_>>());
    let pushes = keys.iter().flat_map(|key| (0..10).map(|value| push(&a, key, value)));
    assert!(join_all(pushes).await.iter().all(Result::is_ok));
    let round_trips = start.elapsed().as_millis() / 20;
    assert!(round_trips <= 8, "{round_trips}");
}

#[tokio::test(start_paused = true)]
async fn a_slow_handler_holds_up_no_earlier_reply() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let addr = List::addr(&a, "k");
    let quick = addr.ask(|reply| Ask::Push(1, reply)).timeout(SECOND);
    let slow = addr.ask(|reply| Ask::PushSlowly(60 * SECOND, 2, reply));
    assert_eq!(tokio::join!(biased; quick, slow), (Ok(1), Ok(2)));
}

#[tokio::test(start_paused = true)]
async fn e5_a_repeat_gets_the_first_answer_from_any_node_and_after_a_restart() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    let once =
        async |node, id| List::addr(node, &key).ask_once(id, |reply| Ask::Push(7, reply)).await;
    assert_eq!(tokio::join!(once(&a, "x"), once(&a, "x"), once(&b, "x")), (Ok(1), Ok(1), Ok(1)));
    assert_eq!(once(&b, "y").await, Ok(2));
    cluster.crash("a");
    assert_eq!((once(&b, "x").await, once(&b, "y").await), (Ok(1), Ok(2)));
    assert_eq!(get(&b, &key).await, [7, 7]);
}

#[tokio::test(start_paused = true)]
async fn e5_when_a_commits_answer_is_lost_a_call_says_so_or_with_an_id_is_applied_once() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    let addr = List::addr(&b, &key);
    let once = addr.ask_once("x", |reply| Ask::PushSlowly(SECOND, 1, reply));
    let losing = async {
        sleep(SECOND / 2).await;
        cluster.lose_store_answers(["a"]);
        push(&b, &key, 2).await
    };
    let (once, plain) = tokio::join!(once, losing);
    assert_eq!(once, Ok(1));
    assert!(plain.unwrap_err().may_have_been_handled());
    assert_eq!(get(&b, &key).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn e5_a_call_that_was_left_unanswered_is_not_applied_again() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let addr = List::addr(&a, "k");
    let once = || addr.ask_once("x", |reply| Ask::PushUnanswered(1, reply));
    assert_eq!(once().await, Err(CallError::Unanswered));
    assert!(
        matches!(once().await, Err(CallError::BadAnswer(why)) if why.contains("applied before"))
    );
    assert_eq!(get(&a, "k").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn e5_an_id_is_forgotten_after_its_time() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    host(&a, Entities::<List>::durable().remember_calls(60 * SECOND)).await;
    let addr = List::addr(&a, "k");
    for (pause, length) in [(0, 1), (50, 1), (20, 2)] {
        sleep(pause * SECOND).await;
        push(&a, "other", 0).await.unwrap();
        assert_eq!(addr.ask_once("x", |reply| Ask::Push(1, reply)).await, Ok(length));
    }
}

#[tokio::test(start_paused = true)]
async fn e5_a_call_that_times_out_before_it_has_left_is_never_handled() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let early = List::addr(&a, "k").ask(|reply| Ask::Push(1, reply)).timeout(SECOND).await;
    assert_eq!(early, Err(CallError::NotDelivered(SendFailure::Timeout)));
    join(&cluster, "b").await;
    assert_eq!(get(&a, "k").await, [0; 0]);
}
