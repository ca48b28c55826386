//! Topics, on one node and on several.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use trapline::TopicError::{Interrupted, KeyTooLarge, Lagged, Stopped, TooSlow, Unreadable};
use trapline::testing::TestCluster;
use trapline::{
    Addr, Binary, Cookie, Handled, Mailbox, Never, Node, NodeBuilder, Process, Server, Slow, To,
    Topic, TopicError, TopicStream,
};
use trapline_runtime::internal::trapline::core;

use crate::common::{Host, soon};
use crate::support::{drain, pair};

const SECOND: Duration = Duration::from_secs(1);
const MEBIBYTE: usize = 1 << 20;

type Got<T = u32> = Result<T, TopicError>;

fn cart<T>(node: &Node) -> Topic<T> {
    Topic::of(node, ("cart", 7))
}

fn publish(node: &Node, values: impl IntoIterator<Item = u32>) {
    let topic = cart(node);
    values.into_iter().for_each(|value| topic.publish(value));
}

async fn subscribe(node: &Node) -> TopicStream<u32> {
    cart(node).subscribe().await
}

/// What has come once the cluster is idle.
async fn got<T: DeserializeOwned>(cluster: &TestCluster, from: &mut TopicStream<T>) -> Vec<Got<T>> {
    let mut all = Vec::new();
    cluster.idle().await;
    while let Ok(Some(next)) = tokio::time::timeout(Duration::from_millis(1), from.next()).await {
        all.push(next);
    }
    all
}

async fn mailbox<T: DeserializeOwned + Send + 'static>(node: &Node, slow: Slow) -> Mailbox<Got<T>> {
    let mailbox = node.local_mailbox();
    cart(node).subscribe().when_slow(slow).to(&mailbox, |got| got).await;
    mailbox
}

fn signals(from: &Node, to: &Node) -> u64 {
    core(from).peers().get(to.name().atom()).unwrap().counters().sent.signals
}

#[tokio::test(start_paused = true)]
async fn a_value_is_one_signal_for_a_node_with_subscribers_and_none_for_another() {
    let cluster = TestCluster::new();
    let [a, b, other, plain] = ["a", "b", "other", "plain"].map(|name| cluster.start(name));
    for node in [&b, &other, &plain] {
        a.connect(node.name()).await.unwrap();
    }
    let mut streams = vec![subscribe(&a).await, subscribe(&b).await, subscribe(&b).await];
    let process = mailbox::<u32>(&b, Slow::default()).await;
    let mut elsewhere = Topic::<u32>::of(&other, ("cart", 8)).subscribe().await;
    let cost = async |value| {
        cluster.idle().await;
        let before = [&b, &other, &plain].map(|to| signals(&a, to));
        publish(&a, [value]);
        cluster.idle().await;
        let after = [&b, &other, &plain].map(|to| signals(&a, to));
        [0, 1, 2].map(|index| after[index] - before[index])
    };
    assert_eq!(cost(1).await, [1, 0, 0]);
    for stream in &mut streams {
        assert_eq!(got(&cluster, stream).await, [Ok(1)]);
    }
    assert_eq!((drain(&process), got(&cluster, &mut elsewhere).await), (vec![Ok(1)], vec![]));

    streams.clear();
    assert_eq!(cost(2).await, [1, 0, 0]);
    drop(process);
    assert_eq!(cost(3).await, [0, 0, 0]);
    assert_eq!(plain.status().processes, 0);
}

#[tokio::test(start_paused = true)]
async fn once_subscribed_the_very_next_publish_arrives() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    cluster.delay(["a"], ["b"], SECOND / 2..=SECOND);
    // In the first round `b` has never used a topic.
    for round in 0..5 {
        let mut stream = Topic::<u32>::of(&a, round).subscribe().await;
        Topic::of(&b, round).publish(round);
        assert_eq!(soon(stream.next()).await, Some(Ok(round)));
    }

    // So does one from a node that has only just connected.
    let (mut stream, c) = (subscribe(&a).await, cluster.start("c"));
    let _running = subscribe(&c).await;
    c.connect(a.name()).await.unwrap();
    publish(&c, [9]);
    assert_eq!(got(&cluster, &mut stream).await, [Ok(9)]);
}

#[tokio::test(start_paused = true)]
async fn a_new_subscriber_is_not_told_of_what_came_before_it() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    publish(&b, [1]);
    cluster.idle().await;
    let mut stream = subscribe(&a).await;
    publish(&b, [2]);
    assert_eq!(got(&cluster, &mut stream).await, [Ok(2)]);
}

#[tokio::test(start_paused = true)]
async fn subscribing_waits_for_a_silent_peer_and_leaves_nothing_if_it_is_given_up() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    publish(&b, [0]);
    drop(subscribe(&a).await);
    cluster.partition_silently(["a"], ["b"]);
    let given_up = a.local_mailbox::<Got>();
    assert!(cart(&a).subscribe().to(&given_up, |got| got).now_or_never().is_none());

    let start = Instant::now();
    let heal = sleep(8 * SECOND).map(|()| cluster.heal());
    let (mut stream, ()) = tokio::join!(subscribe(&a).inspect(|_| publish(&b, [1])), heal);
    assert!(start.elapsed() >= 8 * SECOND);
    assert_eq!((got(&cluster, &mut stream).await, drain(&given_up)), (vec![Ok(1)], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_slow_subscriber_gets_what_it_has_chosen() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    for (slow, expected, next) in [
        (Slow::DropOldest(2), vec![Err(Lagged(8)), Ok(8), Ok(9)], vec![Ok(10)]),
        (Slow::KeepLatest, vec![Ok(9)], vec![Ok(10)]),
        (Slow::Disconnect(2), vec![Ok(0), Ok(1), Err(TooSlow)], vec![]),
    ] {
        for publisher in [&a, &b] {
            let mut stream = cart::<u32>(&a).subscribe().when_slow(slow).await;
            let (process, mut quick) = (mailbox::<u32>(&a, slow).await, subscribe(&a).await);
            publish(publisher, 0..10);
            assert_eq!(got(&cluster, &mut quick).await.len(), 10);
            assert_eq!(process.info().queue_len, expected.len());
            assert_eq!(drain(&process), expected);
            assert_eq!(got(&cluster, &mut stream).await, expected);
            publish(publisher, [10]);
            assert_eq!(got(&cluster, &mut stream).await, next);
            assert_eq!(drain(&process), next);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn values_that_a_receive_passes_over_do_not_pile_up() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let process = mailbox::<u32>(&a, Slow::DropOldest(3)).await;
    for value in 0..100 {
        publish(&a, [value]);
        assert!(process.receive_if(|_| false).timeout(SECOND).await.is_err());
    }
    assert_eq!(drain(&process), [Ok(0), Ok(1), Ok(2)]);
    sleep(SECOND).await;
    assert_eq!(drain(&process), [Err(Lagged(94)), Ok(97), Ok(98), Ok(99)]);

    // Other messages that stay in the mailbox hold nothing back.
    (0..10).for_each(|_| process.addr().try_send(Err(Stopped)).unwrap());
    for value in 0..100 {
        publish(&a, [value]);
        assert_eq!(soon(process.receive_if(Result::is_ok)).await, Ok(Ok(value)));
    }
    assert_eq!(a.status().timers, 0);
}

/// Takes a second for each value, and passes it on.
struct Sluggard(Addr<Got>);

impl Server for Sluggard {
    type Call = Never;
    type Cast = Never;
    type Info = Got;

    async fn init(&mut self, p: &Process<Got>) -> Handled {
        cart(p.node()).subscribe().when_slow(Slow::KeepLatest).to(p, |got| got).await;
        Ok(())
    }

    async fn handle_info(&mut self, got: Got, _: &Process<Got>) -> Handled {
        sleep(SECOND).await;
        self.0.send(got).await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_priority_server_keeps_up_with_the_latest() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let handled = a.mailbox::<Got>();
    let server = Sluggard(handled.addr());
    a.spawn(|p: Process<To<Sluggard>>| server.serve_by_priority(p)).ready().await.unwrap();
    for value in 0..100 {
        publish(&a, [value]);
        sleep(SECOND / 10).await;
    }
    sleep(3 * SECOND).await;
    assert_eq!(drain(&handled).last(), Some(&Ok(99)));
}

#[tokio::test(start_paused = true)]
async fn by_default_every_loss_is_counted_and_bytes_are_bounded_too() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let mut stream = subscribe(&a).await;
    publish(&a, 0..5000);
    assert_eq!(got(&cluster, &mut stream).await[..2], [Err(Lagged(904)), Ok(904)]);
    drop(stream);

    let process = mailbox::<Binary>(&a, Slow::default()).await;
    for size in [1, 1, 1, 9 * MEBIBYTE, 9 * MEBIBYTE + 1] {
        cart(&a).publish(Binary::from(vec![0; size]));
    }
    let sizes = drain(&process).into_iter().map(|got| got.map(|value| value.len()));
    let expected = [Err(Lagged(1)), Err(Lagged(1)), Err(Lagged(2)), Ok(9 * MEBIBYTE + 1)];
    assert_eq!(Vec::from_iter(sizes), expected);
}

#[tokio::test(start_paused = true)]
async fn a_frozen_peer_holds_nobody_and_is_told_what_it_has_missed() {
    const VALUES: u64 = 400;
    let cluster = TestCluster::new();
    let ((a, frozen), well) = (pair(&cluster).await, cluster.start("well"));
    a.connect(well.name()).await.unwrap();
    let mut late = cart::<(u64, Binary)>(&frozen).subscribe().await;
    let mut prompt = cart::<(u64, Binary)>(&well).subscribe().await;
    cluster.partition_silently(["a"], ["b"]);
    for number in 0..VALUES {
        cart(&a).publish((number, Binary::from(vec![0; MEBIBYTE / 8])));
        assert_eq!(soon(prompt.next()).await.unwrap().unwrap().0, number);
    }
    cluster.heal();
    let (mut next, mut received) = (0, 0);
    while next < VALUES {
        match soon(late.next()).await.unwrap() {
            Ok((number, _)) => {
                assert_eq!(number, next);
                (next, received) = (next + 1, received + 1);
            }
            Err(Lagged(lost)) => next += lost,
            Err(other) => panic!("{other}"),
        }
    }
    // That is 16 MiB in the topic's queue, and the connection's buffers.
    assert!((100..200).contains(&received), "{received}");
    assert_eq!(next, VALUES);
}

#[tokio::test(start_paused = true)]
async fn a_partition_is_told_at_its_start_and_its_end_and_the_subscription_outlasts_it() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let mut stream = subscribe(&a).await;
    publish(&b, [1]);
    assert_eq!(got(&cluster, &mut stream).await, [Ok(1)]);
    cluster.partition(["a"], ["b"]);
    assert_eq!(got(&cluster, &mut stream).await, [Err(Interrupted)]);
    cluster.heal();
    publish(&b, [2]);
    sleep(10 * SECOND).await;
    assert_eq!(a.peers(), []);
    b.connect(a.name()).await.unwrap();
    publish(&b, [3]);
    assert_eq!(got(&cluster, &mut stream).await, [Err(Interrupted), Ok(3)]);
}

#[tokio::test(start_paused = true)]
async fn an_orderly_stop_sends_all_and_interrupts_nobody() {
    let cluster = TestCluster::new();
    let ((a, b), plain) = (pair(&cluster).await, cluster.start("plain"));
    a.connect(plain.name()).await.unwrap();
    let (mut stream, own) =
        (cart::<Binary>(&a).subscribe().await, cart::<()>(&b).subscribe().await);
    (0..100).for_each(|_| cart(&b).publish(Binary::from(vec![0; MEBIBYTE / 10])));
    b.stop().await;
    cluster.crash("plain");
    let all = got(&cluster, &mut stream).await;
    assert!(all.len() == 100 && all.iter().all(Result::is_ok) && !b.stop_was_cut_short());

    assert_eq!(own.collect::<Vec<_>>().await.last(), Some(&Err(Stopped)));
    publish(&b, [1]);
    assert_eq!(subscribe(&b).await.collect::<Vec<_>>().await, [Err(Stopped)]);
}

#[tokio::test(start_paused = true)]
async fn killing_a_service_is_told_and_mended() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let mut stream = subscribe(&a).await;
    publish(&b, [0]);
    got(&cluster, &mut stream).await;
    for node in [&a, &b] {
        node.kill(node.whereis("trapline_topics").unwrap()).await;
        cluster.idle().await;
        publish(&b, [1]);
        assert_eq!(got(&cluster, &mut stream).await, [Err(Interrupted), Ok(1)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_cannot_be_sent_or_read_is_told_and_takes_no_other_with_it() {
    let cluster = TestCluster::new();
    let small = cluster.start_with("small", NodeBuilder::new().max_message_size(1 << 16));
    let other = cluster.start("other");
    small.connect(other.name()).await.unwrap();
    for (from, to) in [(&small, &other), (&other, &small)] {
        let mut stream = subscribe(to).await;
        publish(from, [1]);
        cart(from).publish(Binary::from(vec![0; 1 << 17]));
        cart(from).publish("text");
        publish(from, [2]);
        let all = got(&cluster, &mut stream).await;
        assert!(matches!(all[..], [Ok(1), Err(Lagged(1)), Err(Unreadable(_)), Ok(2)]), "{all:?}");
    }
    let long = Topic::<u32>::of(&small, "k".repeat(20_000)).subscribe().await;
    assert_eq!(long.collect::<Vec<_>>().await, [Err(KeyTooLarge)]);
}

#[tokio::test(start_paused = true)]
async fn a_process_gets_values_among_its_other_messages_until_it_cancels() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let process = a.mailbox::<u32>();
    let subscription = cart(&a).subscribe().to(&process, |got: Got| got.unwrap()).await;
    publish(&a, [1, 2]);
    process.addr().send(3).await;
    publish(&a, [4]);
    assert!(subscription.cancel() && !subscription.cancel());
    publish(&a, [5]);
    assert_eq!(drain(&process), [1, 2, 3, 4]);

    let mut addresses = cart::<Addr<u32>>(&b).subscribe().await;
    cart(&a).publish(process.addr());
    addresses.next().await.unwrap().unwrap().send(6).await;
    assert_eq!(process.receive().await, Ok(6));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_publishers_order_holds_on_real_threads_and_sockets() {
    const VALUES: u32 = 5000;
    let builder = NodeBuilder::new().cookie(Cookie::new("topics")).schedulers(2);
    let a = Host::start(builder.clone().name("a@127.0.0.1:0")).await;
    let b = Host::start(builder.name("b@127.0.0.1:0")).await;
    a.connect(b.name()).await.unwrap();
    let slow = Slow::Disconnect(usize::MAX);
    let mut stream = cart::<(usize, u32, Binary)>(&a).subscribe().when_slow(slow).await;
    for (publisher, node) in [&a, &b, &b, &b].into_iter().enumerate() {
        let topic = cart(node);
        node.spawn(move |_: Process<()>| async move {
            for number in 0..VALUES {
                let size = if number % 500 == 0 { 100_000 } else { 1 };
                topic.publish((publisher, number, Binary::from(vec![0; size])));
                trapline::yield_now().await;
            }
        });
    }
    let mut next = [0; 4];
    while next != [VALUES; 4] {
        let (publisher, number, _) = soon(stream.next()).await.unwrap().unwrap();
        assert_eq!(number, next[publisher]);
        next[publisher] += 1;
    }
}
