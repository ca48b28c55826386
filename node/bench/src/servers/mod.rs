//! The CPU time that unmodified servers take, under `trapline exec` and on OTP.

mod cowboy;
mod rabbitmq;

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use self::cowboy::Site;
use self::rabbitmq::{Rabbits, output_of};
use crate::background::Background;
use crate::report::Runs;

const REQUESTS: u32 = 20_000;
const MESSAGES: u32 = 20_000;

#[derive(Args)]
pub(crate) struct Servers {
    /// The servers to measure [default: all]
    servers: Vec<Server>,
    /// The binary that has `exec`
    #[arg(long, value_name = "FILE")]
    trapline: PathBuf,
    /// The folder that `scripts/toolchain rabbitmq` prints
    #[arg(long, value_name = "FOLDER")]
    rabbitmq: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Server {
    Cowboy,
    Rabbitmq,
}

impl Servers {
    pub(crate) fn compare(&self, runs: NonZeroU32) -> Result<()> {
        let (trapline, programs) = (self.trapline.canonicalize()?, self.rabbitmq.canonicalize()?);
        for server in crate::or_all(&self.servers, Server::value_variants().iter().copied()) {
            let (titles, measure): (_, fn(Option<&Path>, &Path) -> _) = match server {
                Server::Cowboy => (["A request to Cowboy", "One over TLS"], cowboy),
                Server::Rabbitmq => {
                    (["A message in a classic queue", "One in a quorum queue"], rabbitmq)
                }
            };
            let mut rows = <[[Runs; 2]; 2]>::default();
            for _ in 0..runs.get() {
                for (column, emulator) in [None, Some(&*trapline)].into_iter().enumerate() {
                    let costs = measure(emulator, &programs)?;
                    rows.iter_mut().zip(costs).for_each(|(row, cost)| row[column].add(cost));
                }
            }
            for (title, [otp, ours]) in titles.iter().zip(rows) {
                let ratio = ours.over(&otp).unwrap_or(f64::NAN);
                println!("{title}, in µs of CPU time\n  otp      {otp:>28}");
                println!("  trapline {ours:>28} {ratio:7.3} of OTP");
            }
        }
        Ok(())
    }
}

fn cowboy(trapline: Option<&Path>, programs: &Path) -> Result<Vec<f64>> {
    let site = Site::start(trapline, programs)?;
    let fetch = |origin: &str, count| {
        let url = format!("{origin}/hello?[1-{count}]");
        let bodies =
            output_of(site.curl().args(["--http1.1", "--parallel", "--parallel-max", "16", &url]))?;
        ensure!(bodies == "Hello\n".repeat(count as usize), "{origin} has answered wrongly");
        Ok(())
    };
    site.origins
        .iter()
        .map(|origin| cost(&site.process, REQUESTS, |count| fetch(origin, count)))
        .collect()
}

fn rabbitmq(trapline: Option<&Path>, programs: &Path) -> Result<Vec<f64>> {
    let rabbits = Rabbits::new(programs.to_owned())?;
    let broker = rabbits.start(trapline, "measured")?;
    let pass = |queue, count| {
        ["publish", "consume"]
            .iter()
            .try_for_each(|action| rabbits.client(&broker, action, queue, count))
    };
    ["classic", "quorum"]
        .iter()
        .map(|queue| cost(&broker.process, MESSAGES, |count| pass(queue, count)))
        .collect()
}

/// The server's microseconds for each of `count` items, after a tenth as many have loaded its code.
fn cost(server: &Background, count: u32, work: impl Fn(u32) -> Result<()>) -> Result<f64> {
    work(count / 10)?;
    let before = cpu_seconds(server)?;
    work(count)?;
    Ok((cpu_seconds(server)? - before) * 1e6 / f64::from(count))
}

/// The user and system time of all its threads, which Linux counts in hundredths of a second.
fn cpu_seconds(process: &Background) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.0.id()))?;
    let (_, after_name) = stat.rsplit_once(") ").context("a process's stat has no name")?;
    after_name.split(' ').skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}
