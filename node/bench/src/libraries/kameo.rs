//! kameo: tokio's multi-thread runtime, and mailboxes of 64.

use anyhow::Result;
use kameo::Actor;
use kameo::actor::{ActorRef, Recipient, Spawn};
use kameo::error::Infallible;
use kameo::message::{Context, Message};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{CONTENT, Library, Tally, children, on_a_worker};
use crate::workload::Workload;

pub(crate) fn once(workload: Workload) -> Result<f64> {
    on_a_worker(Kameo::run(workload))
}

struct Kameo;

impl Library for Kameo {
    async fn ring(size: u64, laps: u64) {
        let ((done, mut ended), lapper) = (unbounded_channel(), Lapper::prepare());
        let last = lapper.actor_ref().clone();
        let relay = |next, _| Relay::spawn(Relay(next)).recipient();
        lapper.spawn(Lapper { head: (1..size).fold(last.clone().recipient(), relay), done });
        last.tell(Token(laps)).await.expect("the ring is up");
        ended.recv().await.expect("the ring ends");
    }

    async fn calls(count: u64) {
        let sink = Sink::spawn(Sink(0));
        for _ in 0..count {
            assert_eq!(sink.ask(Flush).await.expect("the actor answers"), 0);
        }
    }

    async fn fan_in(senders: u64, each: u64) -> u64 {
        let sink = Sink::spawn(Sink(0));
        let source = |sink: ActorRef<Sink>| async move {
            for _ in 0..each {
                sink.tell(Item(each, CONTENT)).await.expect("the sink is up");
            }
            sink.ask(Flush).await.expect("the sink answers")
        };
        super::highest((0..senders).map(|_| tokio::spawn(source(sink.clone()))).collect()).await
    }

    async fn tree(leaves: u64) -> u64 {
        let (done, mut ended) = unbounded_channel();
        Tree::spawn((Parent::Main(done), 0, leaves));
        ended.recv().await.expect("the tree ends")
    }

    async fn idlers(count: u64) {
        // An actor stops when its last reference is dropped.
        for _ in 0..count {
            let idler = Sink::spawn(Sink(0));
            idler.ask(Flush).await.expect("the actor answers");
            std::mem::forget(idler);
        }
    }
}

struct Token(u64);

#[derive(Actor)]
struct Relay(Recipient<Token>);

impl Message<Token> for Relay {
    type Reply = ();

    async fn handle(&mut self, token: Token, _: &mut Context<Self, ()>) {
        self.0.tell(token).await.expect("the ring is up");
    }
}

#[derive(Actor)]
struct Lapper {
    head: Recipient<Token>,
    done: UnboundedSender<()>,
}

impl Message<Token> for Lapper {
    type Reply = ();

    async fn handle(&mut self, Token(left): Token, _: &mut Context<Self, ()>) {
        match left {
            0 => self.done.send(()).expect("the run waits"),
            _ => self.head.tell(Token(left - 1)).await.expect("the ring is up"),
        }
    }
}

#[expect(dead_code, reason = "it is only counted")]
struct Item(u64, &'static [u8]);
struct Flush;

#[derive(Actor)]
struct Sink(u64);

impl Message<Item> for Sink {
    type Reply = ();

    async fn handle(&mut self, _: Item, _: &mut Context<Self, ()>) {
        self.0 += 1;
    }
}

impl Message<Flush> for Sink {
    type Reply = u64;

    async fn handle(&mut self, _: Flush, _: &mut Context<Self, u64>) -> u64 {
        self.0
    }
}

struct Sum(u64);

type Parent = super::Parent<ActorRef<Tree>>;

/// It stops when its children, which hold its only references, have.
struct Tree {
    parent: Parent,
    tally: Tally,
}

impl Tree {
    async fn finish(&self, sum: u64) {
        match &self.parent {
            Parent::Main(done) => done.send(sum).expect("the run waits"),
            Parent::Node(parent) => parent.tell(Sum(sum)).await.expect("the parent waits"),
        }
    }
}

impl Actor for Tree {
    type Args = (Parent, u64, u64);
    type Error = Infallible;

    async fn on_start(
        (parent, number, size): Self::Args,
        this: ActorRef<Self>,
    ) -> Result<Self, Infallible> {
        let tree = Self { parent, tally: Tally::OF_TEN };
        match size {
            1 => tree.finish(number).await,
            _ => children(number, size).for_each(|(number, size)| {
                Self::spawn((Parent::Node(this.clone()), number, size));
            }),
        }
        Ok(tree)
    }
}

impl Message<Sum> for Tree {
    type Reply = ();

    async fn handle(&mut self, Sum(part): Sum, _: &mut Context<Self, ()>) {
        if let Some(sum) = self.tally.add(part) {
            self.finish(sum).await;
        }
    }
}
