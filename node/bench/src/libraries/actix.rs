//! actix: one `System`, which is one thread.

use actix::{
    Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message, Recipient, System,
};
use anyhow::Result;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{CONTENT, Library, Tally, children};
use crate::workload::Workload;

pub(crate) fn once(workload: Workload) -> Result<f64> {
    let system = System::new();
    let cost = system.block_on(Actix::run(workload));
    // No other subject waits for its actors to be freed.
    std::mem::forget(system);
    cost
}

struct Actix;

impl Library for Actix {
    async fn ring(size: u64, laps: u64) {
        let (done, mut ended) = unbounded_channel();
        let last = Lapper::create(|context| {
            let relay = |next, _| Relay(next).start().recipient();
            Lapper { head: (1..size).fold(context.address().recipient(), relay), done }
        });
        last.do_send(Token(laps));
        ended.recv().await.expect("the ring ends");
    }

    async fn calls(count: u64) {
        let sink = Sink(0).start();
        for _ in 0..count {
            assert_eq!(sink.send(Flush).await.expect("the actor answers"), 0);
        }
    }

    async fn fan_in(senders: u64, each: u64) -> u64 {
        let sink = Sink(0).start();
        let source = |sink: Addr<Sink>| async move {
            (0..each).for_each(|_| sink.do_send(Item(each, CONTENT)));
            sink.send(Flush).await.expect("the sink answers")
        };
        super::highest((0..senders).map(|_| actix::spawn(source(sink.clone()))).collect()).await
    }

    async fn tree(leaves: u64) -> u64 {
        let (done, mut ended) = unbounded_channel();
        Tree { parent: Parent::Main(done), number: 0, size: leaves, tally: Tally::OF_TEN }.start();
        ended.recv().await.expect("the tree ends")
    }

    async fn idlers(count: u64) {
        // An actor stops when its last address is dropped.
        for _ in 0..count {
            let idler = Sink(0).start();
            idler.send(Flush).await.expect("the actor answers");
            std::mem::forget(idler);
        }
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct Token(u64);

struct Relay(Recipient<Token>);

impl Actor for Relay {
    type Context = Context<Self>;
}

impl Handler<Token> for Relay {
    type Result = ();

    fn handle(&mut self, token: Token, _: &mut Context<Self>) {
        self.0.do_send(token);
    }
}

struct Lapper {
    head: Recipient<Token>,
    done: UnboundedSender<()>,
}

impl Actor for Lapper {
    type Context = Context<Self>;
}

impl Handler<Token> for Lapper {
    type Result = ();

    fn handle(&mut self, Token(left): Token, _: &mut Context<Self>) {
        match left {
            0 => self.done.send(()).expect("the run waits"),
            _ => self.head.do_send(Token(left - 1)),
        }
    }
}

#[derive(Message)]
#[rtype(result = "()")]
#[expect(dead_code, reason = "it is only counted")]
struct Item(u64, &'static [u8]);

#[derive(Message)]
#[rtype(result = "u64")]
struct Flush;

struct Sink(u64);

impl Actor for Sink {
    type Context = Context<Self>;
}

impl Handler<Item> for Sink {
    type Result = ();

    fn handle(&mut self, _: Item, _: &mut Context<Self>) {
        self.0 += 1;
    }
}

impl Handler<Flush> for Sink {
    type Result = u64;

    fn handle(&mut self, _: Flush, _: &mut Context<Self>) -> u64 {
        self.0
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct Sum(u64);

type Parent = super::Parent<Addr<Tree>>;

struct Tree {
    parent: Parent,
    number: u64,
    size: u64,
    tally: Tally,
}

impl Tree {
    fn finish(&self, sum: u64, context: &mut Context<Self>) {
        match &self.parent {
            Parent::Main(done) => done.send(sum).expect("the run waits"),
            Parent::Node(parent) => parent.do_send(Sum(sum)),
        }
        context.stop();
    }
}

impl Actor for Tree {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        if self.size == 1 {
            return self.finish(self.number, context);
        }
        for (number, size) in children(self.number, self.size) {
            let parent = Parent::Node(context.address());
            Self { parent, number, size, tally: Tally::OF_TEN }.start();
        }
    }
}

impl Handler<Sum> for Tree {
    type Result = ();

    fn handle(&mut self, Sum(part): Sum, context: &mut Context<Self>) {
        if let Some(sum) = self.tally.add(part) {
            self.finish(sum, context);
        }
    }
}
