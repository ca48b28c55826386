//! The site of `site.erl`, on the OTP that is on PATH.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::rabbitmq::{libraries, on, output_of};
use crate::background::Background;

pub(crate) struct Site {
    /// The hosts of its URLs, with their schemes: plain, and with TLS.
    pub(crate) origins: [String; 2],
    pub(crate) process: Background,
    /// What it serves under `/files`.
    pub(crate) folder: TempDir,
}

impl Site {
    /// Cowboy comes from the RabbitMQ whose programs are in `rabbitmq`.
    pub(crate) fn start(trapline: Option<&Path>, rabbitmq: &Path) -> Result<Self> {
        let (folder, mut erl) = (TempDir::new()?, on(trapline, "erl"));
        fs::write(folder.path().join("site.erl"), include_str!("../../servers/site.erl"))?;
        output_of(Command::new("erlc").arg("site.erl").current_dir(&folder))?;
        erl.current_dir(&folder).env("HOME", folder.path()).env("ERL_LIBS", libraries(rabbitmq));
        // OTP's idle schedulers would otherwise spin, and that would count as CPU time.
        erl.args(["+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none"]);
        erl.args(["-noinput", "-s", "site", "main"]).stdout(Stdio::piped());
        let mut process = Background(erl.spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let ports = line.trim().strip_prefix("ports ").and_then(|ports| ports.split_once(' '));
        let (plain, secure) = ports.with_context(|| format!("the site did not start: {line}"))?;
        let origins = [format!("http://127.0.0.1:{plain}"), format!("https://127.0.0.1:{secure}")];
        Ok(Self { origins, process, folder })
    }

    /// A curl that trusts the site, and fails on a status that is an error.
    pub(crate) fn curl(&self) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--fail", "--no-progress-meter"]);
        curl.args(["--noproxy", "*", "--max-time", "60", "--cacert", "ca.pem"])
            .current_dir(&self.folder);
        curl
    }
}
