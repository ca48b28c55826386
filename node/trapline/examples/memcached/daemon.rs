//! A real memcached on loopback, for the tests and the benchmark.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// It is killed when this is dropped.
pub(crate) struct Memcached {
    child: Child,
    pub(crate) port: u16,
}

impl Memcached {
    /// Starts the `memcached` on PATH, on `port` or else a free one, and waits until it listens.
    pub(crate) fn start(port: Option<u16>) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let port_file = folder.path().join("port");
        let child = Command::new("memcached")
            .args(["-l", "127.0.0.1", "-U", "0", "-p", &port.map_or(-1, i32::from).to_string()])
            // Root must name a user, and one that can write the file. For others this does nothing.
            .args(["-u", "root"])
            .env("MEMCACHED_PORT_FILENAME", &port_file)
            .stdin(Stdio::null())
            .spawn()?;
        let (mut memcached, began) = (Self { child, port: 0 }, Instant::now());
        while !port_file.exists() {
            if let Some(status) = memcached.child.try_wait()? {
                return Err(io::Error::other(format!("memcached ended with {status}")));
            }
            if began.elapsed() > Duration::from_secs(60) {
                return Err(io::Error::other("memcached is not listening after a minute"));
            }
            thread::sleep(Duration::from_millis(5));
        }
        let ports = fs::read_to_string(port_file)?;
        let port = ports.trim().strip_prefix("TCP INET: ").and_then(|port| port.parse().ok());
        memcached.port = port.ok_or_else(|| io::Error::other(format!("no port in {ports:?}")))?;
        Ok(memcached)
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }
}

impl Drop for Memcached {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
