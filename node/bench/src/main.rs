//! Trapline's benchmark. It runs the same workloads as Rust processes, as bytecode, on Erlang/OTP
//! and on other actor libraries, in turns.

mod background;
mod backlog;
mod chart;
mod entities;
mod experiments;
mod floor;
mod libraries;
mod otp;
mod processes;
mod report;
mod role;
mod servers;
mod subject;
mod timing;
mod trial;
mod workload;

// The backlog experiment measures the memcached example itself.
#[path = "../memcached/cache.rs"]
mod cache;
#[path = "../memcached/client.rs"]
mod client;
#[path = "../memcached/daemon.rs"]
mod daemon;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand, ValueEnum};

use crate::chart::Chart;
use crate::otp::Otp;
use crate::report::{Row, Runs};
use crate::role::Side;
use crate::subject::Subject;
use crate::trial::{Bench, Trial};
use crate::workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the workloads on each subject in turns, with the Erlang/OTP that is on PATH. Prints each
/// median cost with its range; lower is better.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Options {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// The subjects to run them on [default: all]
    #[arg(long, value_delimiter = ',')]
    subjects: Vec<Subject>,
    /// Runs of each workload on each subject
    #[arg(long, default_value = "5", global = true)]
    runs: NonZeroU32,
    /// Print a line of JSON for each workload, and the rest to stderr
    #[arg(long)]
    json: bool,
    /// Draw a chart in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    /// Measures a second scheduler, preemption, TLS and ten times the load
    Experiments,
    /// Compares the plain and the priority server under a backlog. Needs `memcached` on PATH
    Backlog,
    /// Measures entities: calls, durable updates on each store, and a million active ones
    Entities,
    /// Measures the CPU time of Cowboy and RabbitMQ, under `trapline exec` and on OTP
    Servers(servers::Servers),
    /// Runs one side of a measurement of entities
    #[command(hide = true)]
    EntitiesOnce(entities::Run),
    /// Runs one workload once in this OS process, as for a profiler
    Once {
        workload: Workload,
        peer: Option<String>,
        #[command(flatten)]
        side: Side,
    },
    /// Runs the far end of a remote workload, until its input closes
    Peer(Side),
    /// The `trapline` command of that name
    #[command(hide = true)]
    Init { folder: PathBuf },
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let is_whole =
        matches!(options.role, None | Some(Role::Experiments | Role::Backlog | Role::Entities));
    if cfg!(debug_assertions) && is_whole {
        eprintln!("This is a debug build, so its figures mean little. Add --release.");
    }
    match options.role {
        None => compare(&options)?,
        Some(Role::Experiments) => experiments::run(options.runs)?,
        Some(Role::Backlog) => backlog::compare(options.runs)?,
        Some(Role::Entities) => entities::compare(options.runs)?,
        Some(Role::Servers(servers)) => servers.compare(options.runs)?,
        Some(Role::EntitiesOnce(run)) => run.once()?,
        Some(Role::Once { workload, peer, side }) => side.once(workload, peer)?,
        Some(Role::Peer(side)) => side.peer()?,
        Some(Role::Init { .. }) => return Ok(trapline::main()),
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(options: &Options) -> Result<()> {
    let release = Otp::release();
    match &release {
        Some(release) => {
            eprintln!("OTP {release}. Medians of {} runs, with their range.", options.runs);
        }
        None => eprintln!(
            "There is no erl on PATH, so OTP and bytecode are left out. scripts/bench installs it."
        ),
    }
    let bench = Bench::new(release.map(|_| Otp::start()).transpose()?);
    let mut subjects = or_all(&options.subjects, Subject::value_variants().iter().copied());
    subjects.retain(|subject| bench.otp.is_some() || !subject.needs_otp());

    let mut rows = Vec::new();
    for workload in or_all(&options.workloads, Workload::shared()) {
        let entrants = subjects.iter().filter(|subject| subject.runs(workload));
        let mut row = Row { workload, costs: entrants.map(|it| (*it, Runs::default())).collect() };
        for _ in 0..options.runs.get() {
            for (&subject, runs) in &mut row.costs {
                runs.add(bench.cost(&Trial::new(subject, workload))?);
            }
        }
        if options.json {
            eprint!("{row}");
            println!("{}", row.json());
        } else {
            print!("{row}");
        }
        rows.push(row);
    }
    options.chart.iter().try_for_each(|file| {
        std::fs::write(file, Chart(&rows).to_string())
            .with_context(|| format!("cannot write {file:?}"))
    })
}

fn or_all<T: Clone>(chosen: &[T], all: impl Iterator<Item = T>) -> Vec<T> {
    if chosen.is_empty() { all.collect() } else { chosen.to_vec() }
}
