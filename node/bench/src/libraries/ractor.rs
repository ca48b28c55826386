//! ractor: tokio's multi-thread runtime.

use anyhow::Result;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, call};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{CONTENT, Library, Tally, children, on_a_worker};
use crate::workload::Workload;

type Handled<T = ()> = Result<T, ActorProcessingErr>;

pub(crate) fn once(workload: Workload) -> Result<f64> {
    on_a_worker(Ractor::run(workload))
}

struct Ractor;

async fn start<A: Actor>(actor: A, args: A::Arguments) -> ActorRef<A::Msg> {
    Actor::spawn(None, actor, args).await.expect("an actor starts").0
}

impl Library for Ractor {
    async fn ring(size: u64, laps: u64) {
        let (done, mut ended) = unbounded_channel();
        start(Lapper(done), size).await.cast(Token(laps)).expect("the ring is up");
        ended.recv().await.expect("the ring ends");
    }

    async fn calls(count: u64) {
        let sink = start(Sink, ()).await;
        for _ in 0..count {
            assert_eq!(call!(sink, ToSink::Flush).expect("the actor answers"), 0);
        }
    }

    async fn fan_in(senders: u64, each: u64) -> u64 {
        let sink = start(Sink, ()).await;
        let source = |sink: ActorRef<ToSink>| async move {
            (0..each).for_each(|_| sink.cast(ToSink::Item(each, CONTENT)).expect("the sink is up"));
            call!(sink, ToSink::Flush).expect("the sink answers")
        };
        super::highest((0..senders).map(|_| tokio::spawn(source(sink.clone()))).collect()).await
    }

    async fn tree(leaves: u64) -> u64 {
        let (done, mut ended) = unbounded_channel();
        start(Tree { parent: Parent::Main(done), number: 0, size: leaves }, ()).await;
        ended.recv().await.expect("the tree ends")
    }

    async fn idlers(count: u64) {
        for _ in 0..count {
            let idler = start(Sink, ()).await;
            call!(idler, ToSink::Flush).expect("the actor answers");
        }
    }
}

struct Token(u64);

struct Relay(ActorRef<Token>);

impl Actor for Relay {
    type Msg = Token;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Token>, (): ()) -> Handled {
        Ok(())
    }

    async fn handle(&self, _: ActorRef<Token>, token: Token, (): &mut ()) -> Handled {
        Ok(self.0.cast(token)?)
    }
}

struct Lapper(UnboundedSender<()>);

impl Actor for Lapper {
    type Msg = Token;
    /// The first of the relays.
    type State = ActorRef<Token>;
    /// The size of the ring.
    type Arguments = u64;

    async fn pre_start(&self, mut head: ActorRef<Token>, size: u64) -> Handled<Self::State> {
        for _ in 1..size {
            head = start(Relay(head), ()).await;
        }
        Ok(head)
    }

    async fn handle(&self, _: ActorRef<Token>, token: Token, head: &mut Self::State) -> Handled {
        match token {
            Token(0) => Ok(self.0.send(())?),
            Token(left) => Ok(head.cast(Token(left - 1))?),
        }
    }
}

enum ToSink {
    #[expect(dead_code, reason = "it is only counted")]
    Item(u64, &'static [u8]),
    Flush(RpcReplyPort<u64>),
}

struct Sink;

impl Actor for Sink {
    type Msg = ToSink;
    type State = u64;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<ToSink>, (): ()) -> Handled<u64> {
        Ok(0)
    }

    async fn handle(&self, _: ActorRef<ToSink>, message: ToSink, count: &mut u64) -> Handled {
        match message {
            ToSink::Item(..) => *count += 1,
            ToSink::Flush(reply) => reply.send(*count)?,
        }
        Ok(())
    }
}

struct Sum(u64);

type Parent = super::Parent<ActorRef<Sum>>;

struct Tree {
    parent: Parent,
    number: u64,
    size: u64,
}

impl Tree {
    fn finish(&self, this: &ActorRef<Sum>, sum: u64) -> Handled {
        this.stop(None);
        match &self.parent {
            Parent::Main(done) => Ok(done.send(sum)?),
            Parent::Node(parent) => Ok(parent.cast(Sum(sum))?),
        }
    }
}

impl Actor for Tree {
    type Msg = Sum;
    type State = Tally;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Sum>, (): ()) -> Handled<Tally> {
        Ok(Tally::OF_TEN)
    }

    async fn post_start(&self, this: ActorRef<Sum>, _: &mut Tally) -> Handled {
        if self.size == 1 {
            return self.finish(&this, self.number);
        }
        for (number, size) in children(self.number, self.size) {
            start(Self { parent: Parent::Node(this.clone()), number, size }, ()).await;
        }
        Ok(())
    }

    async fn handle(&self, this: ActorRef<Sum>, Sum(part): Sum, tally: &mut Tally) -> Handled {
        tally.add(part).map_or(Ok(()), |sum| self.finish(&this, sum))
    }
}
