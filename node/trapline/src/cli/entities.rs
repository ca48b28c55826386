//! `entities`. The tables are made from the same objects that `--json` prints.

use clap::Args;
use serde_json::{Value, json};

use super::args::Target;
use super::{Failure, admin, output, report};
use crate::functions::entities::{NodeReport, TypeReport};
use crate::{NodeBuilder, Term};

const NODES: [&str; 8] =
    ["type", "node", "shards", "active", "activations", "crashes", "moves", "trouble"];
const SHARDS: [&str; 4] = ["type", "shard", "owner", "epoch"];

#[derive(Debug, Args)]
pub(super) struct Entities {
    #[command(flatten)]
    target: Target,
    /// List each shard, with its owner and epoch
    #[arg(long)]
    shards: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) async fn entities(flags: &Entities, defaults: &NodeBuilder) -> Result<(), Failure> {
    let client = admin::connect(&flags.target, defaults).await?;
    let answer: Term = client.call("trapline_entities", "report", &[]).await?.parse()?;
    let types: Vec<TypeReport> = answer.to()?;
    let rows: Vec<_> = types.iter().flat_map(if flags.shards { shards } else { nodes }).collect();
    match (flags.json, flags.shards) {
        (true, _) => output::lines([Value::from(rows).to_string()]),
        (false, true) => output::lines(report::table(SHARDS, &rows)),
        (false, false) => output::lines(report::table(NODES, &rows)),
    }
}

/// A row for each node, and one for the shards that have no owner.
fn nodes(of: &TypeReport) -> Vec<Value> {
    let owned_by =
        |node: Option<&str>| of.shards.iter().filter(|it| it.0.as_deref() == node).count();
    let row = |node: Option<&NodeReport>| {
        let (name, counts) =
            (node.map(|it| &*it.name), node.and_then(|it| it.share.counts.as_ref()));
        json!({
            "type": of.name,
            "node": name,
            "shards": owned_by(name),
            "active": counts.map(|it| it.active),
            "activations": counts.map(|it| it.activations),
            "crashes": counts.map(|it| it.crashes),
            "moves": counts.map(|it| it.moves),
            "trouble": node.map_or(Some("these shards have no owner"), |it| it.share.trouble.as_deref()),
        })
    };
    of.nodes.iter().map(Some).chain((owned_by(None) > 0).then_some(None)).map(row).collect()
}

fn shards(of: &TypeReport) -> Vec<Value> {
    let row = |(shard, (owner, epoch)): (usize, &(Option<String>, i64))| json!({ "type": of.name, "shard": shard, "owner": owner, "epoch": epoch });
    of.shards.iter().enumerate().map(row).collect()
}
