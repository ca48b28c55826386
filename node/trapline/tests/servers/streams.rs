//! Calls that are answered with a stream.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{
    Addr, AskStream, Binary, CallError, CallStream, Forward, Handled, Mailbox, Never, Node,
    NodeBuilder, Pid, Process, ReplyStream, SendFailure, Server, Stop, StreamClosed, StreamReply,
    Term, To,
};

use crate::common::run;
use crate::support::{Fixture, Journal, NOTHING, SECOND, reason, term};

everywhere!(
    every_item_comes_in_order_and_nothing_is_left,
    the_window_holds_the_producer_back,
    an_end_that_is_dropped_is_an_error_behind_its_items,
    a_crash_gives_its_reason,
    a_worker_goes_on_after_its_server_and_its_death_is_an_error,
    a_dropped_consumer_stops_the_producer,
    a_silent_producer_runs_into_the_timeout,
    a_server_that_is_gone_is_an_error,
    a_pair_waits_for_a_late_request_and_fails_with_a_lost_one,
);

#[derive(Serialize, Deserialize)]
enum Request {
    /// Sends this many numbers, and then does that.
    Count(u32, Then, StreamReply<u32>),
    /// Has a worker do so, and stops.
    Delegate(u32, Then, StreamReply<u32>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Then {
    Finish,
    Drop,
    Panic,
    Wait,
}

struct Counter(Journal);

impl Server for Counter {
    type Call = Request;
    type Cast = Never;
    type Info = Never;

    async fn handle_call(&mut self, request: Request, p: &Process<Never>) -> Handled {
        match request {
            Request::Count(items, then, reply) => count(&self.0, items, then, reply).await,
            Request::Delegate(items, then, reply) => {
                let worker = worker(self.0.clone(), items, then, reply);
                p.node().spawner().register("worker").spawn_on(p.node().name(), worker).await?;
                return Err(Stop::NORMAL);
            }
        }
        Ok(())
    }
}

#[trapline::process]
async fn worker(journal: Journal, items: u32, then: Then, reply: StreamReply<u32>) {
    sleep(SECOND).await;
    count(&journal, items, then, reply).await;
}

async fn count(journal: &Journal, items: u32, then: Then, mut reply: StreamReply<u32>) {
    for number in 0..items {
        match reply.send(number).await {
            Ok(()) => journal.write(number),
            Err(error) => return journal.write(error),
        }
    }
    match then {
        Then::Finish => reply.finish(),
        Then::Drop => {}
        Then::Panic => {
            sleep(SECOND).await;
            panic!("as told");
        }
        Then::Wait => {
            reply.closed().await;
            journal.write("closed");
        }
    }
}

const GONE: &str = "the stream's consumer has gone";

fn counter(s: &Fixture) -> Addr<To<Counter>> {
    let journal = s.journal();
    s.a.addr(s.b.spawn(|p: Process<To<Counter>>| Counter(journal).serve(p)))
}

fn ask(server: &Addr<To<Counter>>, items: u32, then: Then) -> ReplyStream<u32> {
    server.ask_stream(|reply| Request::Count(items, then, reply))
}

async fn all<T: Send + 'static>(stream: ReplyStream<T>) -> Vec<Result<T, CallError>> {
    stream.collect().await
}

async fn processes(s: &Fixture) -> (usize, usize) {
    s.cluster.idle().await;
    (s.a.status().processes, s.b.status().processes)
}

async fn every_item_comes_in_order_and_nothing_is_left(s: Fixture) {
    let server = counter(&s);
    let before = processes(&s).await;
    for (items, window) in [(0, 16), (1, 0), (100, 1), (100, 2), (100, 3), (1000, u32::MAX)] {
        let stream = ask(&server, items, Then::Finish).window(window);
        let got: Vec<_> = tokio::spawn(stream.try_collect()).await.unwrap().unwrap();
        assert_eq!(got, Vec::from_iter(0..items));
    }
    let asked = server.clone();
    let in_process = run(&s.a, move |_: Process<()>| all(ask(&asked, 2, Then::Finish)));
    assert_eq!(in_process.await, [Ok(0), Ok(1)]);
    drop(ask(&server, 1, Then::Finish));
    assert_eq!(processes(&s).await, before);
}

async fn the_window_holds_the_producer_back(s: Fixture) {
    let mut stream = ask(&counter(&s), 100, Then::Finish).window(4);
    assert_eq!(s.written().await, NOTHING);
    let mut sent = 0;
    for taken in 1..=20 {
        stream.next().await.unwrap().unwrap();
        sent += s.written_after(SECOND).await.len();
        assert!((taken + 3..=taken + 4).contains(&sent), "{sent} sent and {taken} taken");
    }
}

async fn an_end_that_is_dropped_is_an_error_behind_its_items(s: Fixture) {
    let server = counter(&s);
    assert_eq!(all(ask(&server, 0, Then::Drop)).await, [Err(CallError::Unanswered)]);
    assert_eq!(all(ask(&server, 2, Then::Drop)).await, [Ok(0), Ok(1), Err(CallError::Unanswered)]);
}

async fn a_crash_gives_its_reason(s: Fixture) {
    let crash = Err(CallError::Exited(reason(r#"{panic,<<"as told">>}"#)));
    assert_eq!(all(ask(&counter(&s), 0, Then::Panic)).await, vec![crash.clone()]);
    assert_eq!(all(ask(&counter(&s), 1, Then::Panic)).await, [Ok(0), crash]);
}

async fn a_worker_goes_on_after_its_server_and_its_death_is_an_error(s: Fixture) {
    let delegate = |then| counter(&s).ask_stream(|reply| Request::Delegate(2, then, reply));
    assert_eq!(all(delegate(Then::Finish)).await, [Ok(0), Ok(1)]);
    s.cluster.idle().await;

    let mut stream = delegate(Then::Wait);
    assert_eq!((stream.next().await, stream.next().await), (Some(Ok(0)), Some(Ok(1))));
    s.b.kill(s.b.whereis("worker").unwrap()).await;
    assert_eq!(all(stream).await, [Err(CallError::Unanswered)]);
}

async fn a_dropped_consumer_stops_the_producer(s: Fixture) {
    let server = counter(&s);
    let before = processes(&s).await;
    for (items, last) in [(100, GONE), (1, "closed")] {
        let mut stream = ask(&server, items, Then::Wait);
        stream.next().await;
        s.written().await;
        drop(stream);
        assert_eq!(s.written().await, [last]);
    }

    server.suspend().await.unwrap();
    assert_eq!(
        all(ask(&server, 100, Then::Finish).timeout(SECOND)).await,
        [Err(CallError::Timeout)]
    );
    server.resume().await.unwrap();
    assert_eq!(s.written().await.last().unwrap(), GONE);
    assert_eq!(processes(&s).await, before);
}

async fn a_silent_producer_runs_into_the_timeout(s: Fixture) {
    let stream = ask(&counter(&s), 1, Then::Wait).timeout(SECOND);
    assert_eq!(all(stream).await, [Ok(0), Err(CallError::Timeout)]);
    assert_eq!(s.written().await, ["0", "closed"]);
}

async fn a_server_that_is_gone_is_an_error(s: Fixture) {
    let server = counter(&s);
    server.stop().await.unwrap();
    let expected = match s.a == s.b {
        true => CallError::NotDelivered(SendFailure::NoProcess),
        false => CallError::Exited(reason("noproc")),
    };
    assert_eq!(all(ask(&server, 1, Then::Finish)).await, [Err(expected)]);
}

async fn a_pair_waits_for_a_late_request_and_fails_with_a_lost_one(s: Fixture) {
    let (reply, stream) = ReplyStream::pair(&s.a);
    let server = counter(&s);
    tokio::spawn(async move {
        sleep(30 * SECOND).await;
        server.forward(Request::Count(2, Then::Finish, reply)).await;
    });
    assert_eq!(all(stream).await, [Ok(0), Ok(1)]);

    let (reply, stream) = ReplyStream::<u32>::pair(&s.a);
    let unread = s.b.mailbox::<StreamReply<u32>>();
    s.a.addr(unread.pid()).send(reply).await;
    s.cluster.idle().await;
    drop(unread);
    assert_eq!(all(stream).await, [Err(CallError::Unanswered)]);

    let (_reply, stream) = ReplyStream::<u32>::pair(&s.a);
    let full = CallError::NotDelivered(SendFailure::Full);
    assert_eq!(all(stream.after(std::future::ready(Err(full.clone())))).await, [Err(full)]);
}

/// Both ends of a stream, with the producer's passed along `route` from the consumer's node.
async fn passed<T, U>(route: &[&Node]) -> (StreamReply<U>, ReplyStream<T>)
where
    T: serde::de::DeserializeOwned + Send + 'static,
    U: Serialize + serde::de::DeserializeOwned + Send + 'static,
{
    let (reply, stream) = ReplyStream::pair(route[0]);
    let stops: Vec<Mailbox<StreamReply<U>>> = route[1..].iter().map(|it| it.mailbox()).collect();
    route[0].addr(stops[0].pid()).send(reply).await;
    for hop in stops.windows(2) {
        hop[0].node().addr(hop[1].pid()).send(hop[0].receive().await.unwrap()).await;
    }
    (stops.last().unwrap().receive().await.unwrap(), stream)
}

#[tokio::test(start_paused = true)]
async fn a_stream_from_a_third_node_needs_the_second_only_until_it_begins() {
    let cluster = TestCluster::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| cluster.start(name));
    let (mut begun, going) = passed::<u32, u32>(&[&a, &b, &c]).await;
    let (_idle, waiting) = passed::<u32, u32>(&[&a, &b, &c]).await;
    begun.send(0).await.unwrap();
    cluster.idle().await;
    cluster.crash("b");
    assert_eq!(all(waiting).await, [Err(CallError::Unanswered)]);
    let ((), items) = tokio::join!(begun.send_all(stream::iter(1..50)), all(going));
    assert_eq!(items, Vec::from_iter((0..50).map(Ok)));
}

#[tokio::test(start_paused = true)]
async fn a_third_node_that_cannot_reach_the_consumer_is_an_error() {
    for (was_connected, finishes) in [(false, false), (true, false), (true, true)] {
        let cluster = TestCluster::new();
        let [a, b, c] = ["a", "b", "c"].map(|name| cluster.start(name));
        let (mut reply, stream) = passed::<u32, u32>(&[&a, &b, &c]).await;
        if was_connected {
            a.connect(c.name()).await.unwrap();
        }
        cluster.partition_silently(["a"], ["c"]);
        reply.send(0).await.unwrap();
        match finishes {
            true => reply.finish(),
            false => assert_eq!(reply.send(1).await, Err(StreamClosed::Gone)),
        }
        assert_eq!(all(stream.timeout(60 * SECOND)).await, [Err(CallError::Unanswered)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_connection_is_an_error_at_both_ends() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    let (mut reply, mut stream) = passed::<u32, u32>(&[&a, &b]).await;
    reply.send(0).await.unwrap();
    assert_eq!(stream.next().await, Some(Ok(0)));
    cluster.partition_silently(["a"], ["b"]);
    reply.closed().await;
    cluster.heal();
    reply.finish();
    assert!(matches!(all(stream).await[..], [Err(CallError::ConnectionLost { .. })]));
}

#[tokio::test(start_paused = true)]
async fn an_item_that_is_lost_between_two_connections_is_no_clean_end() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    // The test plays a producer whose first item never arrived.
    for next in ["{ok,{'end',1}}", "{ok,{item,1,<<131,97,7>>}}"] {
        let producer = b.mailbox::<(Pid, Term)>();
        let stream = a.addr(producer.pid()).call_stream(|reply: StreamReply<u32>| reply);
        let produce = async { b.addr(producer.receive().await.unwrap().0).send(term(next)).await };
        let lost = CallError::BadAnswer("an item of the stream was lost".into());
        assert_eq!(tokio::join!(all(stream), produce).0, [Err(lost)]);
    }
}

#[tokio::test(start_paused = true)]
async fn large_items_keep_their_order_when_the_producer_changes_processes() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    let (mut reply, stream) = passed::<Binary, Binary>(&[&a, &b]).await;
    b.spawn(|p: Process<()>| async move {
        reply.send(vec![0; 1 << 20].into()).await.unwrap();
        reply.send(vec![0; 2 << 20].into()).await.unwrap();
        p.node().spawn(|_: Process<()>| reply.send_all(stream::iter([vec![0].into()])));
    });
    let sizes: Vec<_> = stream.map_ok(|item| item.len()).try_collect().await.unwrap();
    assert_eq!(sizes, [1 << 20, 2 << 20, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_item_that_cannot_be_sent_or_read_ends_the_stream_with_the_cause() {
    let cluster = TestCluster::new();
    let small = cluster.start_with("small", NodeBuilder::new().max_message_size(1 << 16));
    let other = cluster.start("other");
    for route in [[&small, &other], [&other, &small]] {
        let (reply, stream) = passed::<Binary, Binary>(&route).await;
        let items = stream::iter([vec![0; 1 << 17].into(), vec![0].into()]);
        let ((), items) = tokio::join!(reply.send_all(items), all(stream));
        assert!(matches!(&items[..], [Err(CallError::BadAnswer(why))] if why.contains("65536")));
    }
    let (reply, stream) = passed::<BTreeMap<u32, u32>, Term>(&[&small, &other]).await;
    let ((), items) = tokio::join!(reply.send_all(stream::iter([1.into()])), all(stream));
    assert!(matches!(items[..], [Err(CallError::BadAnswer(_))]));
}

#[tokio::test(start_paused = true)]
async fn what_is_finished_before_a_stop_arrives_and_a_stopped_consumer_is_told() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    let (mut reply, stream) = passed::<u32, u32>(&[&a, &b]).await;
    let (_kept, on_b) = ReplyStream::<u32>::pair(&b);
    reply.send(7).await.unwrap();
    reply.finish();
    b.stop().await;
    assert_eq!((all(stream).await, all(on_b).await), (vec![Ok(7)], vec![Err(CallError::Stopped)]));
}

#[tokio::test(start_paused = true)]
async fn an_end_that_has_been_used_stays_on_its_node() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    let (mut reply, stream) = ReplyStream::<u32>::pair(&a);
    reply.send(0).await.unwrap();
    let refused = a.addr(b.mailbox::<()>().pid()).try_send(reply).unwrap_err();
    assert!(refused.to_string().contains("once it has been used"), "{refused}");
    refused.message.finish();
    assert_eq!(all(stream).await, [Ok(0)]);
}

#[tokio::test(start_paused = true)]
async fn r7_local_items_need_no_serde_and_a_process_cannot_ask_itself() {
    struct Opaque(u32);

    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let producer = node.local_mailbox::<StreamReply<Opaque>>();
    let stream = producer.addr().call_stream(|reply| reply).map_ok(|item| item.0);
    let produce =
        async { producer.receive().await.unwrap().send_all(stream::iter([Opaque(7)])).await };
    assert_eq!(tokio::join!(stream.collect::<Vec<_>>(), produce).0, [Ok(7)]);

    let own = run(&node, |p: Process<StreamReply<u32>>| all(p.addr().call_stream(|reply| reply)));
    assert_eq!(own.await, [Err(CallError::NotDelivered(SendFailure::CallingSelf))]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_an_http_body_that_fails_when_it_is_cut_short() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    for finishes in [true, false] {
        let (mut reply, stream) = passed::<String, String>(&[&a, &b]).await;
        reply.send("row".into()).await.unwrap();
        if finishes {
            reply.finish();
        } else {
            drop(reply);
        }
        let body = axum::body::to_bytes(axum::body::Body::from_stream(stream), 100).await;
        assert_eq!(body.ok(), finishes.then(|| "row".into()));
    }
}
