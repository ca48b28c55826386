//! Measuring a subject: one fresh OS process for each run, and another if it needs a peer.

use std::io::{BufRead, BufReader, read_to_string};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::workload::Workload;

/// A runtime that can run the workloads.
pub(crate) trait Subject {
    /// Starts a node that prints its name when it is ready, and stops when its input closes.
    fn peer(&self) -> Result<Command>;

    /// Runs a workload. A timed one prints `name value unit`.
    fn run(&self, workload: Workload, peer: Option<&str>) -> Result<Command>;

    /// The cost of one run, in the workload's unit.
    fn measure(&self, workload: Workload) -> Result<f64> {
        let peer = workload.needs_peer().then(|| Peer::start(self.peer()?)).transpose()?;
        let mut command = self.run(workload, peer.as_ref().map(|peer| peer.name.as_str()))?;
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let output = read_to_string(child.stdout.take().context("no output")?)?;
        let usage = child.wait4()?;
        ensure!(usage.status.success(), "{workload} failed ({}): {output:?}", usage.status);
        if workload == Workload::IdleProcess {
            return Ok(usage.rusage.maxrss as f64 / f64::from(Workload::IDLE_PROCESSES));
        }
        let value = output.split_whitespace().nth(1).and_then(|value| value.parse().ok());
        value.with_context(|| format!("{workload} printed {output:?}"))
    }
}

/// A child process that is killed when this is dropped.
pub(crate) struct Background(pub(crate) Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Peer {
    name: String,
    _process: Background,
}

impl Peer {
    fn start(mut command: Command) -> Result<Self> {
        let mut process = Background(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let output = BufReader::new(process.0.stdout.as_mut().context("no output")?);
        let name = output.lines().next().context("the peer exited before it was ready")??;
        Ok(Self { name, _process: process })
    }
}
