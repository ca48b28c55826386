//! What the command `entities` asks of a node, and that node of its peers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use trapline_behaviours::entity::{self, Counts};

use crate::{Node, Process, process};

/// How long an owner has to give its counts.
const PATIENCE: Duration = Duration::from_secs(2);

/// An entity type across the cluster.
#[derive(Serialize, Deserialize)]
pub(crate) struct TypeReport {
    pub(crate) name: String,
    /// The owners, and the node that was asked.
    pub(crate) nodes: Vec<NodeReport>,
    /// Each shard's owner and epoch.
    pub(crate) shards: Vec<(Option<String>, i64)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NodeReport {
    pub(crate) name: String,
    pub(crate) share: Share,
}

/// What a node says of its own part in a type.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) counts: Option<Counts>,
    pub(crate) trouble: Option<String>,
}

fn shares_of(node: &Node, types: &[entity::TypeInfo]) -> BTreeMap<String, Share> {
    let share = |(name, counts): (String, Counts)| {
        let trouble = types.iter().find(|it| it.name == name).and_then(|it| it.trouble.clone());
        (name, Share { counts: Some(counts), trouble })
    };
    entity::counts(node).into_iter().map(share).collect()
}

#[process(name = "trapline_entities:shares")]
async fn shares(p: Process<()>) -> BTreeMap<String, Share> {
    shares_of(p.node(), &entity::inspect(p.node()).await)
}

#[process(name = "trapline_entities:report")]
async fn report(p: Process<()>) -> Vec<TypeReport> {
    let (node, own_name) = (p.node(), p.node().name().to_string());
    let types = entity::inspect(node).await;
    let owners_in = |shards: &[(Option<String>, i64)]| -> BTreeSet<String> {
        shards.iter().filter_map(|(owner, _)| owner.clone()).collect()
    };
    let mut others: BTreeSet<_> = types.iter().flat_map(|it| owners_in(&it.shards)).collect();
    others.remove(&own_name);
    let ask = |owner: String| async move {
        let answer = node.apply(&owner, shares()).timeout(PATIENCE).await;
        (owner, answer)
    };
    let mut answers: BTreeMap<_, _> =
        join_all(others.into_iter().map(ask)).await.into_iter().collect();
    let own = shares_of(node, &types);
    answers.insert(own_name.clone(), Ok(own.clone()));

    let describe = |kind: String| {
        let shards = types.iter().find(|it| it.name == kind).map(|it| it.shards.clone());
        let shards = shards.unwrap_or_default();
        let mut names = owners_in(&shards);
        names.insert(own_name.clone());
        let nodes = names.into_iter().map(|name| {
            let share = match &answers[&name] {
                Ok(shares) => shares.get(&kind).cloned().unwrap_or_default(),
                Err(error) => {
                    Share { counts: None, trouble: Some(format!("it gave no counts: {error}")) }
                }
            };
            NodeReport { name, share }
        });
        TypeReport { nodes: nodes.collect(), name: kind, shards }
    };
    own.into_keys().map(describe).collect()
}
