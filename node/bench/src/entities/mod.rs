//! What entities cost: a call, a durable update, and a million of them.

mod tally;

use std::num::NonZeroU32;
use std::process::Command;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use tempfile::TempDir;
use trapline::Cookie;
use trapline_store::testing::PostgresServer;

use crate::report::Runs;
use crate::trial::{Outcome, Peer, measure};

#[derive(Clone, Copy, ValueEnum)]
enum Work {
    /// Calls of a plain server
    Server,
    /// Calls of a durable entity that is active, which change nothing
    Entity,
    /// Updates of 1,000 durable entities at once
    Updates,
    /// The same writes to the same store, each in a transaction of its own
    Transactions,
    /// First calls of durable entities, which then stay active
    Activations,
}

/// One side of one run.
#[derive(Args)]
pub(crate) struct Run {
    work: Work,
    count: u64,
    #[arg(long)]
    store: String,
    /// The far end of the calls
    #[arg(long)]
    peer: Option<String>,
    /// Be that end, until the input closes
    #[arg(long)]
    serve: bool,
}

impl Run {
    pub(crate) fn once(&self) -> Result<()> {
        let cost = tally::once(self)?;
        println!("ns {cost:.3}");
        Ok(())
    }
}

/// What is compared: a name, the work, how much of it, and whether it crosses to another node.
type Entry = (&'static str, Work, u64, bool);

pub(crate) fn compare(runs: NonZeroU32) -> Result<()> {
    use Work::*;
    let sqlite = || {
        let folder = TempDir::new()?;
        Ok((format!("sqlite:{}", folder.path().join("bench.db").display()), folder))
    };
    let updates = [
        ("a transaction each", Transactions, 10_000, false),
        ("entities", Updates, 100_000, false),
    ];
    let local = [("server", Server, 1_000_000, false), ("entity", Entity, 1_000_000, false)];
    table("A call on one node", runs, &local, sqlite)?;
    table(
        "A call between two nodes",
        runs,
        &local.map(|(name, work, ..)| (name, work, 20_000, true)),
        sqlite,
    )?;
    table("An update in SQLite", runs, &updates, sqlite)?;
    match PostgresServer::new() {
        Some(server) => table("An update in PostgreSQL", runs, &updates, || {
            Ok((server.url(), server.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")))
        })?,
        None => eprintln!("There is no PostgreSQL, so it is left out. scripts/bench installs it."),
    }
    let populations =
        [("100,000", Activations, 100_000, false), ("1,000,000", Activations, 1_000_000, false)];
    table("An activation", runs, &populations, sqlite)
}

/// Runs the entries in turns, each on an empty store, and prints their costs beside the first's.
fn table<T>(
    title: &str,
    runs: NonZeroU32,
    entries: &[Entry],
    empty_store: impl Fn() -> Result<(String, T)>,
) -> Result<()> {
    let mut rows: Vec<[Runs; 2]> = entries.iter().map(|_| Default::default()).collect();
    for _ in 0..runs.get() {
        for (&entry, [nanos, memory]) in entries.iter().zip(&mut rows) {
            let (store, _kept) = empty_store()?;
            let outcome = run(entry, &store).with_context(|| format!("{title}: {}", entry.0))?;
            nanos.add(outcome.printed.context("a run printed no cost")?);
            memory.add(outcome.bytes / 1e6);
        }
    }
    println!("{title}, in ns and in MB at most");
    for ((name, ..), [nanos, memory]) in entries.iter().zip(&rows) {
        println!(
            "  {name:20} {nanos:>28} {:6.2} times {memory:>22}",
            nanos.over(&rows[0][0]).unwrap_or(f64::NAN)
        );
    }
    Ok(())
}

fn run((_, work, count, is_remote): Entry, store: &str) -> Result<Outcome> {
    let (cookie, work) =
        (Cookie::generate(), work.to_possible_value().context("every work has a name")?);
    let again = |flags: &[&str]| -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env("TRAPLINE_COOKIE", cookie.expose());
        command
            .args(["entities-once", work.get_name(), &count.to_string(), "--store", store])
            .args(flags);
        Ok(command)
    };
    match is_remote.then(|| Peer::start(again(&["--serve"])?)).transpose()? {
        Some(peer) => measure(again(&["--peer", &peer.name])?),
        None => measure(again(&[])?),
    }
}
