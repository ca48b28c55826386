//! `ps`. It has the whole list before it prints, so that a pager can't stall the connection.

use clap::{Args, ValueEnum};
use serde_json::Value;
use trapline_dist::admin::Measure;

use super::args::Target;
use super::{Failure, admin, output, report};
use crate::NodeBuilder;

#[derive(Debug, Args)]
pub(super) struct Ps {
    #[command(flatten)]
    target: Target,
    /// List the greatest first, and not the oldest
    #[arg(long, value_name = "BY")]
    sort: Option<Sort>,
    /// List only the first N
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Sort {
    Reductions,
    Queue,
    Memory,
}

pub(super) async fn ps(flags: &Ps, defaults: &NodeBuilder) -> Result<(), Failure> {
    if flags.json {
        let objects = list(flags, defaults, Value::to_string).await?;
        output::lines([format!("[{}]", objects.join(","))])
    } else {
        output::lines(report::processes(list(flags, defaults, report::process_row).await?))
    }
}

/// Keeps only what `shorten` makes of each process, since there may be millions.
async fn list<T>(
    flags: &Ps,
    defaults: &NodeBuilder,
    shorten: fn(&Value) -> T,
) -> Result<Vec<T>, Failure> {
    let measure = match flags.sort {
        None => Measure::Age,
        Some(Sort::Reductions) => Measure::Reductions,
        Some(Sort::Queue) => Measure::Queue,
        Some(Sort::Memory) => Measure::Memory,
    };
    let client = admin::connect(&flags.target, defaults).await?;
    let (mut pages, mut processes) = (client.ps(measure, flags.limit).await?, Vec::new());
    while let Some(page) = pages.next_page().await? {
        processes.extend(page.iter().map(shorten));
    }
    Ok(processes)
}
