//! A durable entity that keeps a list, and ways to look at a cluster of them.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::stream;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{
    Active, Addr, CallError, Child, Entities, Entity, Handled, Node, NodeName, Reply, SendFailure,
    Stop, StreamReply, Supervisor, SupervisorHandle,
};
use trapline_behaviours::entity::{Counts, counts, inspect};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MILLI: Duration = Duration::from_millis(1);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct List(pub(crate) Vec<u64>);

#[derive(Serialize, Deserialize)]
pub(crate) enum Ask {
    /// Answers the new length.
    Push(u64, Reply<usize>),
    Get(Reply<Vec<u64>>),
    Export(StreamReply<u64>),
    Owner(Reply<(NodeName, i64)>),
    /// Pushes and answers, and then fails.
    PushAndFail(u64, Reply<usize>),
    /// Pushes after a sleep.
    PushSlowly(Duration, u64, Reply<usize>),
    /// Pushes to another key first, and answers that one's length.
    PushThrough(String, u64, Reply<Result<usize, String>>),
    /// Pushes, and tells the address once that is committed.
    PushAndTell(u64, Addr<u64>, Reply<()>),
    PushUnanswered(u64, Reply<()>),
    Later(String, Duration, u64, Reply<()>),
    Every(Duration, u64, Reply<()>),
    Cancel(String, Reply<bool>),
    /// Pushes when a timer of the activation's process fires.
    Timer(Duration, u64, Reply<()>),
    Delete(Reply<()>),
    Passivate(Reply<()>),
}

impl Entity for List {
    const NAME: &str = "lists";
    const SHARDS: u16 = 32;
    type Call = Ask;
    type Cast = u64;

    async fn handle_call(list: &mut Active<Self>, ask: Ask) -> Handled {
        match ask {
            Ask::Push(value, reply) => reply.send(list.push(value)).await,
            Ask::Get(reply) => reply.send(list.0.clone()).await,
            Ask::Export(rows) => rows.send_all(stream::iter(list.0.clone())).await,
            Ask::Owner(reply) => reply.send((list.node().name(), list.fence().epoch())).await,
            Ask::PushAndFail(value, reply) => {
                reply.send(list.push(value)).await;
                return Err("on purpose".into());
            }
            Ask::PushSlowly(time, value, reply) => {
                sleep(time).await;
                reply.send(list.push(value)).await;
            }
            Ask::PushThrough(key, value, reply) => {
                sleep(MILLI).await;
                let node = list.node().clone();
                let theirs = push(&node, &key, value).await;
                list.push(value);
                reply.send(theirs.map_err(|error| error.to_string())).await;
            }
            Ask::PushAndTell(value, to, reply) => {
                list.push(value);
                list.after_commit(move || _ = to.force_send(value));
                reply.send(()).await;
            }
            Ask::PushUnanswered(value, _) => _ = list.push(value),
            Ask::Later(name, delay, value, reply) => {
                reply.send(list.remind(&name, delay, value)?).await;
            }
            Ask::Every(period, value, reply) => {
                reply.send(list.remind_every("every", period, value)?).await;
            }
            Ask::Cancel(name, reply) => reply.send(list.cancel_reminder(&name)).await,
            Ask::Timer(delay, value, reply) => {
                list.process().send_after(delay, value);
                reply.send(()).await;
            }
            Ask::Delete(reply) => {
                list.delete();
                reply.send(()).await;
            }
            Ask::Passivate(reply) => {
                reply.send(()).await;
                return Err(Stop::NORMAL);
            }
        }
        Ok(())
    }

    async fn handle_cast(list: &mut Active<Self>, value: u64) -> Handled {
        list.push(value);
        Ok(())
    }

    /// It takes a while, so that messages come meanwhile.
    async fn terminate(_: &mut Active<Self>) -> Handled {
        sleep(3 * MILLI).await;
        Ok(())
    }
}

impl List {
    fn push(&mut self, value: u64) -> usize {
        self.0.push(value);
        self.0.len()
    }
}

pub(crate) async fn push(node: &Node, key: &str, value: u64) -> Result<usize, CallError> {
    List::addr(node, key).ask(|reply| Ask::Push(value, reply)).await
}

pub(crate) async fn get(node: &Node, key: &str) -> Vec<u64> {
    List::addr(node, key).ask(Ask::Get).await.unwrap()
}

pub(crate) async fn owner(node: &Node, key: &str) -> (NodeName, i64) {
    List::addr(node, key).ask(Ask::Owner).await.unwrap()
}

pub(crate) async fn host<E: Entity>(node: &Node, entities: Entities<E>) -> SupervisorHandle {
    Supervisor::one_for_one().child(Child::entities(entities)).start(node).await.unwrap()
}

pub(crate) async fn join(cluster: &TestCluster, name: &str) -> Node {
    let node = cluster.start(name);
    host(&node, Entities::<List>::durable()).await;
    node
}

/// Nodes that host lists, once their shards have settled.
pub(crate) async fn hosts<const N: usize>(cluster: &TestCluster, names: [&str; N]) -> [Node; N] {
    let mut nodes = Vec::new();
    for name in names {
        nodes.push(join(cluster, name).await);
    }
    sleep(3 * SECOND).await;
    nodes.try_into().unwrap()
}

pub(crate) fn keys() -> impl Iterator<Item = String> {
    (0..).map(|number| format!("k{number}"))
}

pub(crate) async fn key_on(node: &Node) -> String {
    for key in keys().take(1000) {
        if owner(node, &key).await.0 == node.name() {
            return key;
        }
    }
    panic!("{} owns no key", node.name());
}

pub(crate) fn counted(node: &Node) -> Counts {
    counts(node).remove(List::NAME).unwrap_or_default()
}

/// Each shard's owner, as `node` last saw it.
pub(crate) async fn owners(node: &Node) -> Vec<String> {
    let info = inspect(node).await.into_iter().find(|it| it.name == List::NAME).unwrap();
    info.shards.into_iter().map(|(owner, _)| owner.unwrap_or_default()).collect()
}

pub(crate) fn tally(owners: &[String]) -> BTreeMap<&str, usize> {
    owners.iter().fold(BTreeMap::new(), |mut tally, owner| {
        *tally.entry(owner.as_str()).or_default() += 1;
        tally
    })
}

/// The text of an error which promises that the request was not handled, since no node served it.
#[track_caller]
pub(crate) fn unavailable<T: std::fmt::Debug>(result: Result<T, CallError>) -> String {
    match result {
        Err(CallError::NotDelivered(SendFailure::Unavailable(why))) => why,
        other => panic!("{other:?}"),
    }
}
