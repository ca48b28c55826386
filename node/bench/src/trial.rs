//! One run of a workload: a fresh OS process, and another if it needs a peer.

use std::io::{BufRead, BufReader, read_to_string};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use trapline::Cookie;
use wait4::Wait4;

use crate::background::Background;
use crate::otp::Otp;
use crate::subject::Subject;
use crate::workload::Workload;

/// What all the runs share.
pub(crate) struct Bench {
    pub(crate) otp: Option<Otp>,
    cookie: Cookie,
}

pub(crate) struct Trial {
    pub(crate) subject: Subject,
    pub(crate) workload: Workload,
    pub(crate) config: Option<PathBuf>,
    pub(crate) scale: f64,
}

pub(crate) struct Outcome {
    /// What the run printed, if it did.
    pub(crate) printed: Option<f64>,
    /// Its peak resident memory.
    pub(crate) bytes: f64,
}

impl Trial {
    pub(crate) fn new(subject: Subject, workload: Workload) -> Self {
        Self { subject, workload, config: None, scale: 1.0 }
    }
}

impl Bench {
    pub(crate) fn new(otp: Option<Otp>) -> Self {
        Self { otp, cookie: Cookie::generate() }
    }

    /// The cost of one run, in the workload's unit.
    pub(crate) fn cost(&self, trial: &Trial) -> Result<f64> {
        let Outcome { printed, bytes } = self.run(trial)?;
        match trial.workload {
            Workload::IdleProcess => Ok(bytes / Workload::IDLE_PROCESSES as f64),
            workload => printed.with_context(|| format!("{workload} printed no cost")),
        }
    }

    pub(crate) fn run(&self, trial: &Trial) -> Result<Outcome> {
        let Trial { subject, workload, .. } = *trial;
        let otp = self.otp.as_ref().filter(|_| subject == Subject::Otp);
        let peer =
            || Peer::start(otp.map_or_else(|| self.again("peer", trial), |it| Ok(it.peer()))?);
        let peer = workload.needs_peer().then(peer).transpose()?;
        let name = peer.as_ref().map(|peer| peer.name.as_str());
        let command = match otp {
            Some(otp) => otp.run(workload, name),
            None => {
                let mut command = self.again("once", trial)?;
                command.arg(workload.to_string()).args(name);
                command
            }
        };
        measure(command).with_context(|| format!("{workload} failed on {subject}"))
    }

    /// This program, in another [role](crate::role).
    fn again(&self, role: &str, Trial { subject, config, scale, .. }: &Trial) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env("TRAPLINE_COOKIE", self.cookie.expose());
        command.args([role, "--subject", &subject.to_string(), "--scale", &scale.to_string()]);
        if let Some(config) = config {
            command.arg("--config").arg(config);
        }
        if let Some(otp) = self.otp.as_ref().filter(|_| subject.needs_otp()) {
            command.arg("--path").arg(otp.folder());
        }
        Ok(command)
    }
}

/// Runs a command that prints a word and a cost.
pub(crate) fn measure(mut command: Command) -> Result<Outcome> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let output = read_to_string(child.stdout.take().context("no output")?)?;
    let usage = child.wait4()?;
    ensure!(usage.status.success(), "{}: {output:?}", usage.status);
    let printed = output.split_whitespace().nth(1).and_then(|value| value.parse().ok());
    Ok(Outcome { printed, bytes: usage.rusage.maxrss as f64 })
}

pub(crate) struct Peer {
    pub(crate) name: String,
    _process: Background,
}

impl Peer {
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        let mut process = Background(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let output = BufReader::new(process.0.stdout.as_mut().context("no output")?);
        let name = output.lines().next().context("the peer exited before it was ready")??;
        Ok(Self { name, _process: process })
    }
}
