//! Erlang/OTP as a subject, running `workloads.erl` with an epmd of its own on loopback.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use trapline::Cookie;

use crate::background::Epmd;
use crate::workload::Workload;

pub(crate) struct Otp {
    /// Holds the compiled module, and is the nodes' home, where they find their cookie.
    folder: TempDir,
    epmd: Epmd,
    names: AtomicU32,
}

impl Otp {
    /// The release of the `erl` on PATH, if there is one.
    pub(crate) fn release() -> Option<String> {
        let script = "io:put_chars(erlang:system_info(otp_release)), halt().";
        let output = Command::new("erl").args(["-noshell", "-eval", script]).output().ok()?;
        String::from_utf8(output.stdout).ok()
    }

    pub(crate) fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        std::fs::write(folder.path().join("workloads.erl"), include_str!("../workloads.erl"))?;
        let erlc = Command::new("erlc").arg("workloads.erl").current_dir(&folder).status();
        ensure!(erlc.context("cannot run erlc")?.success(), "erlc failed");
        // A temporary file is private, as OTP demands of a cookie.
        let cookie = tempfile::NamedTempFile::new_in(&folder)?;
        std::fs::write(&cookie, Cookie::generate().expose())?;
        cookie.persist(folder.path().join(".erlang.cookie"))?;

        Ok(Self { folder, epmd: Epmd::start("epmd".as_ref())?, names: AtomicU32::new(0) })
    }

    fn erl(&self, distributed: bool, script: &str) -> Command {
        let mut erl = Command::new("erl");
        erl.current_dir(&self.folder).env("HOME", self.folder.path());
        erl.env("ERL_EPMD_PORT", self.epmd.port.to_string()).env("ERL_CRASH_DUMP_SECONDS", "0");
        erl.args(["-noshell", "+P", "2000000", "-kernel", "logger_level", "none", "-pa", "."]);
        if distributed {
            erl.args(["-name", &format!("n{}@127.0.0.1", self.names.fetch_add(1, Relaxed))]);
            erl.args(["-start_epmd", "false", "-kernel", "inet_dist_use_interface", "{127,0,0,1}"]);
        }
        erl.args(["-eval", &format!("{script}, halt().")]);
        erl
    }

    /// Where `workloads.beam` is.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A node that prints its name when it is ready, and stops when its input closes.
    pub(crate) fn peer(&self) -> Command {
        self.erl(true, r#"io:format("~s~n", [node()]), io:get_line("")"#)
    }

    pub(crate) fn run(&self, workload: Workload, peer: Option<&str>) -> Command {
        match peer {
            Some(peer) => self.erl(true, &format!("workloads:run({workload}, '{peer}')")),
            None => self.erl(false, &format!("workloads:run({workload})")),
        }
    }
}
