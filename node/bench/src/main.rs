//! Trapline's benchmark. It runs the same workloads as Rust processes and on Erlang/OTP, in turns.

mod backlog;
mod otp;
mod report;
mod rust;
mod subject;
mod workload;
mod workloads;

// The backlog experiment measures the memcached example itself.
#[path = "../../trapline/examples/memcached/cache.rs"]
mod cache;
#[path = "../../trapline/examples/memcached/client.rs"]
mod client;
#[path = "../../trapline/examples/memcached/daemon.rs"]
mod daemon;

use std::num::NonZeroU32;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use crate::otp::Otp;
use crate::report::{Row, Runs};
use crate::rust::Rust;
use crate::subject::Subject;
use crate::workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the workloads as Rust processes and on the Erlang/OTP that is on PATH, in turns. Prints
/// each median cost with its range; lower is better.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Options {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// Runs of each workload on each runtime
    #[arg(long, default_value = "5")]
    runs: NonZeroU32,
    /// Print a line of JSON for each workload
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    /// Compares the plain and the priority server under a backlog. Needs `memcached` on PATH
    Backlog {
        /// Runs of each server at each backlog
        #[arg(long, default_value = "5")]
        runs: NonZeroU32,
    },
    /// Runs one workload once in this OS process, as for a profiler
    Once { workload: Workload, peer: Option<String> },
    /// Runs the far node of a remote workload, until its input closes
    Peer,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if cfg!(debug_assertions) && matches!(options.role, None | Some(Role::Backlog { .. })) {
        eprintln!("This is a debug build, so its figures mean little. Add --release.");
    }
    match options.role {
        Some(Role::Backlog { runs }) => backlog::compare(runs),
        Some(Role::Once { workload, peer }) => rust::once(workload, peer),
        Some(Role::Peer) => rust::peer(),
        None => compare(&options),
    }
}

fn compare(options: &Options) -> Result<()> {
    let release = Otp::release();
    if release.is_none() {
        eprintln!("There is no erl on PATH, so OTP is left out. scripts/bench installs it.");
    }
    let (rust, otp) = (Rust::new(), release.as_ref().map(|_| Otp::start()).transpose()?);
    if !options.json {
        println!("{}", Row::heading(format!("OTP {}", release.unwrap_or_default()).trim()));
    }
    let chosen = Some(&options.workloads[..]).filter(|chosen| !chosen.is_empty());
    for &workload in chosen.unwrap_or(Workload::value_variants()) {
        let mut row = Row { workload, rust: Runs::default(), otp: Runs::default() };
        for _ in 0..options.runs.get() {
            row.rust.add(rust.measure(workload)?);
            if let Some(otp) = &otp {
                row.otp.add(otp.measure(workload)?);
            }
        }
        println!("{}", if options.json { row.json().to_string() } else { row.to_string() });
    }
    Ok(())
}
