//! A PostgreSQL server for tests and benchmarks.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// The user `nobody`, who runs the server for root.
const NOBODY: u32 = 65534;

/// A server of its own, on loopback and in a temporary folder. Dropping it ends it.
///
/// Its methods block, and panic if they fail.
#[derive(Debug)]
pub struct PostgresServer {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    password: String,
    process: Option<Child>,
}

impl PostgresServer {
    /// Makes and starts a server, with the `initdb` on `PATH`. Without one it says that the test is
    /// skipped and gives `None`, or panics if `CI` is `true`.
    pub fn new() -> Option<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let Some(initdb) =
            env::split_paths(&path).find_map(|folder| folder.join("initdb").canonicalize().ok())
        else {
            assert!(env::var("CI").as_deref() != Ok("true"), "there is no initdb on PATH");
            eprintln!("skipped: there is no initdb on PATH; scripts/test installs PostgreSQL");
            return None;
        };
        let mut server = Self {
            programs: initdb.with_file_name(""),
            folder: tempfile::Builder::new().prefix("trapline-postgres-").tempdir().unwrap(),
            port: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
            password: format!("{:x}", fastrand::u128(..)),
            process: None,
        };
        give_away(server.folder.path());
        server.write_file("password", &server.password);
        let flags = "--pgdata=data --username=trapline --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync";
        let made = server.command("initdb").args(flags.split(' ')).output().unwrap();
        assert!(made.status.success(), "initdb failed: {}", String::from_utf8_lossy(&made.stderr));
        server.start();
        Some(server)
    }

    /// The server's location, with its password.
    pub fn url(&self) -> String {
        format!("postgres://trapline:{}@127.0.0.1:{}/postgres", self.password, self.port)
    }

    /// Its port, which stays the same through restarts.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Starts it again, and waits until it takes connections.
    pub fn start(&mut self) {
        let log = self.folder.path().join("log");
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.is_ready() {
            assert!(
                Instant::now() < deadline,
                "PostgreSQL did not start: {}",
                fs::read_to_string(&log).unwrap()
            );
            // It ends at once while some client's connection happens to have its port.
            if self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some()) {
                let mut command = self.command("postgres");
                command.args([
                    "-D",
                    "data",
                    "-h",
                    "127.0.0.1",
                    "-k",
                    "",
                    "-p",
                    &self.port.to_string(),
                ]);
                self.process = Some(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Shuts it down in order, without waiting for its clients.
    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    /// Ends it at once, so that it loses what it has not written, and recovers at its next start.
    pub fn crash(&mut self) {
        self.end(Signal::QUIT);
    }

    /// Stops and starts it.
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    /// Runs a script with `psql`, and gives the rows that it prints.
    pub fn sql(&self, script: &str) -> String {
        let mut command = self.command("psql");
        command.args([
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--set=ON_ERROR_STOP=1",
            &self.url(),
        ]);
        let mut psql = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        psql.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        let output = psql.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "psql failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Writes a file that only the server may read. Its own files are under `data/`.
    pub fn write_file(&self, name: &str, content: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        give_away(&path);
    }

    fn is_ready(&self) -> bool {
        let Some(process) = &self.process else { return false };
        let lock_file =
            fs::read_to_string(self.folder.path().join("data/postmaster.pid")).unwrap_or_default();
        let lines: Vec<_> = lock_file.lines().map(str::trim).collect();
        matches!(lines[..], [pid, .., "ready" | "standby"] if pid == process.id().to_string())
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take()
            && process.try_wait().unwrap().is_none()
        {
            kill_process(Pid::from_child(&process), signal).unwrap();
            process.wait().unwrap();
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).env_clear().stdin(Stdio::null());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Makes a file or folder the server's alone.
fn give_away(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }))
        .unwrap();
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
