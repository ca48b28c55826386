//! What one change does to the cost of Rust processes.

use std::fs;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::report::Runs;
use crate::subject::Subject;
use crate::trial::{Bench, Trial};
use crate::workload::Workload::{self, *};

pub(crate) fn run(runs: NonZeroU32) -> Result<()> {
    let (bench, folder) = (Bench::new(None), TempDir::new()?);
    let config = |name: &str, text: &str| -> Result<PathBuf> {
        let path = folder.path().join(name);
        fs::write(&path, text)?;
        Ok(path)
    };
    let plain = |workload| Trial::new(Subject::Rust, workload);
    let with =
        |workload, config: &PathBuf| Trial { config: Some(config.clone()), ..plain(workload) };
    let scaled = |workload: Workload, scale| Trial { scale, ..plain(workload) };
    let (one, two) = (config("one", "schedulers = 1")?, config("two", "schedulers = 2")?);
    let tls = tls_config(&folder)?;

    for (change, before, after) in [
        ("From one scheduler to two", with(Independent, &one), with(Independent, &two)),
        ("A preemption point in each step", plain(TightLoop), plain(PreemptibleLoop)),
        ("TLS", plain(RemoteRoundTrip), with(RemoteRoundTrip, &tls)),
        ("TLS", plain(RemoteStream), with(RemoteStream, &tls)),
        ("TLS", plain(RemoteBulk), with(RemoteBulk, &tls)),
        ("From 400,000 to 4,000,000", scaled(IdleProcess, 0.4), scaled(IdleProcess, 4.0)),
        ("From 20,000 to 200,000", plain(Backlog20k), scaled(Backlog20k, 10.0)),
        ("From 1 MiB to 10 MiB", plain(RemoteBulk), scaled(RemoteBulk, 10.0)),
    ] {
        let [mut nanos, mut memory]: [[Runs; 2]; 2] = Default::default();
        for (side, trial) in (0..runs.get()).flat_map(|_| [(0, &before), (1, &after)]) {
            let outcome = bench.run(trial)?;
            nanos[side].add(outcome.printed.context("a run printed no cost")?);
            memory[side].add(outcome.bytes / f64::from(1 << 20));
        }
        println!("{change}: {}", before.workload);
        for (unit, [before, after]) in [("ns each", nanos), ("MiB at most", memory)] {
            let factor = after.over(&before).unwrap_or(f64::NAN);
            println!("  {unit:12} {before:>28} {after:>28} {factor:6.2} times");
        }
    }
    Ok(())
}

/// Has the `trapline` command make certificates, which both nodes then use.
fn tls_config(folder: &TempDir) -> Result<PathBuf> {
    let init = std::process::Command::new(std::env::current_exe()?)
        .arg("init")
        .arg(folder.path())
        .output()?;
    anyhow::ensure!(init.status.success(), "{}", String::from_utf8_lossy(&init.stderr));
    Ok(folder.path().join("node.toml"))
}
