//! The stock binary's durable entity, `counter`.
//!
//! A node has no process and no registered name for it until a counter is looked up there, or a peer
//! that hosts them invites it to take its share.

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use trapline_runtime::internal::trapline::core;

use crate::{
    Active, Child, Entities, Entity, Handled, Node, NodeEvent, NodeName, Process, Reply,
    Supervisor, SupervisorError, local, process,
};

/// Provided on a node of the stock binary.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stock {
    Daemon,
    /// A node of `run`, which may end soon, and so hosts counters only if it uses one itself.
    Job,
}

#[derive(Default, Serialize, Deserialize)]
struct Counter {
    total: i64,
}

#[derive(Serialize, Deserialize)]
enum Call {
    Add(i64, Reply<i64>),
    Get(Reply<i64>),
}

#[derive(Serialize, Deserialize)]
enum Cast {
    Add(i64),
}

impl Counter {
    fn add(&mut self, amount: i64) -> Handled {
        let overflow = || format!("overflow: {} + {amount} doesn't fit in 64 bits", self.total);
        self.total = self.total.checked_add(amount).ok_or_else(overflow)?;
        Ok(())
    }
}

impl Entity for Counter {
    const NAME: &str = "counter";
    type Call = Call;
    type Cast = Cast;

    async fn handle_call(counter: &mut Active<Self>, call: Call) -> Handled {
        let reply = match call {
            Call::Add(amount, reply) => {
                counter.add(amount)?;
                reply
            }
            Call::Get(reply) => reply,
        };
        reply.send(counter.total).await;
        Ok(())
    }

    async fn handle_cast(counter: &mut Active<Self>, Cast::Add(amount): Cast) -> Handled {
        counter.add(amount)
    }
}

/// Has a stock node host counters, if that is the type which it is about to send to.
pub(crate) async fn before_use(node: &Node, kind: &str) {
    if kind == Counter::NAME && node.provided::<Stock>().is_ok() {
        host(node, Entities::durable().on_first_use()).await;
    }
}

/// What a node that hosts counters runs on each of its peers.
#[process(name = "trapline_counter:join")]
async fn join(p: Process<()>) {
    if p.node().provided().is_ok_and(|it: Stock| it == Stock::Daemon) {
        host(p.node(), Entities::durable()).await;
    }
}

/// A node's extension, which is set once its tree has started.
#[derive(Default)]
struct Hosted(OnceCell<()>);

async fn host(node: &Node, counters: Entities<Counter>) {
    let start = async || {
        let tree = Supervisor::one_for_one().child(Child::entities(counters));
        tree.child(Child::process(invite)).start(node).await?;
        Ok::<_, SupervisorError>(())
    };
    if let Err(error) = core(node).extension::<Hosted>().0.get_or_try_init(start).await {
        tracing::warn!(%error, "this node can't host counters");
    }
}

/// Invites each peer, now and as it connects.
#[process(name = "trapline_counter:invite")]
async fn invite(p: Process<NodeEvent>) {
    p.monitor_nodes(|event| event);
    let invite = |peer: NodeName| {
        if !p.node().status().erlang_peers.contains(&peer) {
            // In a process of its own, so that a stalled peer holds up no other.
            p.spawn(local(async move |p: Process<()>| drop(p.spawn_on(peer, join()).await)));
        }
    };
    p.node().peers().into_iter().for_each(invite);
    loop {
        if let NodeEvent::Up(up) = p.receive().await {
            invite(up.node);
        }
    }
}
