//! OS processes that run beside a measurement.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// A child process that is killed when this is dropped.
pub(crate) struct Background(pub(crate) Child);

impl Background {
    /// Waits until the process listens on a loopback port.
    pub(crate) fn await_port(&mut self, port: u16) -> Result<()> {
        let started = Instant::now();
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            ensure!(self.0.try_wait()?.is_none(), "it has exited");
            ensure!(started.elapsed() < Duration::from_secs(300), "it has not listened in 300 s");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// An epmd on a loopback port of its own.
pub(crate) struct Epmd {
    pub(crate) port: u16,
    _process: Background,
}

impl Epmd {
    pub(crate) fn start(program: &Path) -> Result<Self> {
        let (port, mut epmd) = (free_port()?, Command::new(program));
        epmd.args(["-address", "127.0.0.1", "-port", &port.to_string()]);
        let child = epmd.stdin(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut process = Background(child.context("cannot run epmd")?);
        process.await_port(port).context("epmd did not start")?;
        Ok(Self { port, _process: process })
    }
}
