//! Values that their terms alone don't tell apart, on each way to another node.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trapline::testing::TestCluster;
use trapline::{Addr, Atom, Binary, Handled, Never, Process, Reply, Server, To};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Event {
    Reading {
        json: Value,
        patch: Option<Option<u8>>,
        initial: char,
        from: SocketAddr,
        rate: f32,
        done: Option<()>,
        blob: Binary,
    },
}

/// A small event, and one so large that it goes in chunks.
fn events() -> [Event; 2] {
    [0, 100_000].map(|size| Event::Reading {
        json: json!({"temp": null, "status": "ok"}),
        patch: Some(None),
        initial: 'x',
        from: ([127, 0, 0, 1], 80).into(),
        rate: f32::INFINITY,
        done: Some(()),
        blob: vec![7; size].into(),
    })
}

#[trapline::process]
async fn echo(p: Process<Event>, first: Event, to: Addr<Event>) {
    to.send(first).await;
    to.send(p.receive().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_value_arrives_equal_as_an_argument_and_as_a_message() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let me = a.mailbox::<Event>();
    for event in events() {
        let echo = a.spawn_on(b.name(), echo(event.clone(), me.addr())).await.unwrap();
        echo.send(event.clone()).await;
        assert_eq!(me.receive().await.as_ref(), Ok(&event));
        assert_eq!(me.receive().await, Ok(event));
    }
}

#[derive(Serialize, Deserialize)]
enum Request {
    NeverInternedCall { nor_its_field: u8, reply: Reply<Option<Event>> },
    Swap(Event, Reply<Option<Event>>),
}

#[derive(Serialize, Deserialize)]
enum Order {
    NeverInternedCast(Event),
}

struct Shelf(Option<Event>);

impl Server for Shelf {
    type Call = Request;
    type Cast = Order;
    type Info = Never;

    async fn handle_call(&mut self, request: Request, _: &Process<Never>) -> Handled {
        match request {
            Request::NeverInternedCall { reply, .. } => reply.send(self.0.take()).await,
            Request::Swap(event, reply) => reply.send(self.0.replace(event)).await,
        }
        Ok(())
    }

    async fn handle_cast(&mut self, order: Order, _: &Process<Never>) -> Handled {
        let Order::NeverInternedCast(event) = order;
        self.0 = Some(event);
        Ok(())
    }
}

#[trapline::process]
async fn shelf(p: Process<To<Shelf>>) {
    Shelf(None).serve(p).await;
}

#[tokio::test(start_paused = true)]
async fn a_servers_messages_arrive_equal_and_make_no_atoms() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let shelf = a.spawn_on(b.name(), shelf()).await.unwrap();
    let [small, large] = events();
    shelf.cast(Order::NeverInternedCast(small.clone())).await;
    assert_eq!(shelf.ask(|reply| Request::Swap(large.clone(), reply)).await, Ok(Some(small)));
    let take = |reply| Request::NeverInternedCall { nor_its_field: 1, reply };
    assert_eq!(shelf.ask(take).await, Ok(Some(large)));
    let names = ["never_interned_call", "nor_its_field", "never_interned_cast"];
    assert_eq!(names.map(Atom::existing), [None; 3]);
}
