//! Nodes in OS processes of their own.
//!
//! A daemon runs until its stdin ends, and only the demo holds the other end of that pipe. The
//! kernel closes it however the demo ends, even by SIGKILL, so no daemon is left behind.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStdout;
use trapline::{Cookie, NodeName, Process, blocking};

use super::Result;

const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// What a daemon runs. It prints its node's name, which has the port that it was given.
#[trapline::process(name = "demo:daemon")]
async fn serve(p: Process<()>) {
    if writeln!(io::stdout(), "{}", p.node().name()).is_ok() {
        let _ = blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await;
    }
}

/// A running daemon. Dropping it kills it.
pub(super) struct Daemon {
    pub(super) name: NodeName,
    child: Child,
}

impl Daemon {
    /// Runs this same program as a node on a free loopback port, and waits until it is ready.
    pub(super) async fn start(name: &str, cookie: &Cookie) -> Result<Self> {
        let ours = |variable: &[u8]| variable.starts_with(b"TRAPLINE_");
        let child = Command::new(env::current_exe()?)
            .args(["run", "demo:daemon", "--schedulers", "1", "--log", "error"])
            .args(["--name", &format!("{name}@127.0.0.1:0")])
            .env_clear()
            .envs(env::vars_os().filter(|(variable, _)| !ours(variable.as_encoded_bytes())))
            .env("TRAPLINE_COOKIE", cookie.expose())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0) // Ctrl-C is for the demo, which then ends its daemons
            .spawn()?;
        let mut daemon = Self { name: NodeName::NONE, child };

        let stdout = daemon.child.stdout.take().ok_or("the daemon has no stdout")?;
        let line = BufReader::new(ChildStdout::from_std(stdout)?).lines().next_line().await?;
        daemon.name =
            line.ok_or(format!("the daemon {name} ended before it was ready"))?.parse()?;
        Ok(daemon)
    }

    pub(super) fn os_pid(&self) -> u32 {
        self.child.id()
    }

    /// Has the daemon stop in order, and kills it if it takes too long.
    pub(super) async fn stop(mut self) {
        drop(self.child.stdin.take());
        let deadline = Instant::now() + STOP_TIMEOUT;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Sends SIGKILL, so the daemon says goodbye to no one.
    pub(super) fn kill(&mut self) -> io::Result<()> {
        self.child.kill()?;
        self.child.wait().map(drop)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
