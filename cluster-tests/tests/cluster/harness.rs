//! Starting daemons, running commands against them, and cleaning up.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const STOCK: &str = env!("CARGO_BIN_EXE_stock");
pub(crate) const SCENARIOS: &str = env!("CARGO_BIN_EXE_scenarios");
pub(crate) const SHOP: &str = env!("CARGO_BIN_EXE_shop");

/// Far longer than anything should take, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);
const BRIEFLY: Duration = Duration::from_millis(10);

#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Looking often takes a command, which would slow down what it waits for.
        std::thread::sleep((start.elapsed() / 8).clamp(BRIEFLY, 25 * BRIEFLY));
    }
}

pub(crate) fn signal(os_pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(os_pid.cast_signed()).unwrap(), signal).unwrap();
}

/// A loopback port whose sockets are accepted by the kernel, and never answered.
pub(crate) fn silent_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// A program and a home folder of its own, so that a cluster's cookie is made on first use.
pub(crate) struct Cluster {
    program: &'static str,
    home: TempDir,
    variables: Vec<(&'static str, OsString)>,
}

impl Cluster {
    pub(crate) fn of(program: &'static str) -> Self {
        Self { program, home: TempDir::new().unwrap(), variables: Vec::new() }
    }

    /// Gives every later command an environment variable.
    #[allow(dead_code, reason = "not every test target that shares this file needs it")]
    pub(crate) fn set_variable(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    pub(crate) fn home(&self) -> &Path {
        self.home.path()
    }

    pub(crate) fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.home().join(name);
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(args).env_clear().env("HOME", self.home()).current_dir(self.home());
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Starts a command, with its output going to files.
    pub(crate) fn launch(&self, command: Command) -> Running {
        self.launch_with(command, Stdio::null())
    }

    pub(crate) fn launch_with(&self, mut command: Command, stdin: Stdio) -> Running {
        let folder = TempDir::new_in(self.home()).unwrap().keep();
        let (stdout, stderr) = (folder.join("stdout"), folder.join("stderr"));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Running { child: command.stdin(stdin).spawn().unwrap(), stdout, stderr }
    }

    /// Runs a command that must succeed, and returns its output without the last newline.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        let mut running = self.launch(self.command(args));
        assert!(running.wait().success(), "{args:?} failed: {}", running.stderr());
        running.stdout().trim_end().to_owned()
    }

    /// Runs a command that must fail with `code` and one line, which is returned.
    #[track_caller]
    pub(crate) fn fails(&self, code: i32, command: Command) -> String {
        let mut running = self.launch(command);
        let (status, error) = (running.wait(), running.stderr());
        assert_eq!(status.code(), Some(code), "{error}");
        assert_eq!((running.stdout().as_str(), error.lines().count()), ("", 1), "{error}");
        error
    }

    /// Starts a daemon on a free port.
    pub(crate) fn start(&self, alive: &str, config: &str) -> Daemon<'_> {
        self.start_as(&format!("{alive}@127.0.0.1:0"), config)
    }

    pub(crate) fn start_as(&self, name: &str, config: &str) -> Daemon<'_> {
        let config = self.file(&format!("{name}.toml"), config);
        let args = ["start", "--name", name, "--config", &config, "--log-format", "json"];
        self.start_with(self.command(&args))
    }

    /// Starts a daemon with a command that has it log in JSON.
    pub(crate) fn start_with(&self, command: Command) -> Daemon<'_> {
        let mut process = self.launch(command);
        let name = eventually("a daemon to be ready", || {
            assert_eq!(process.child.try_wait().unwrap(), None, "{}", process.stderr());
            let ready = process.logs().into_iter().find(|line| line["message"] == "ready")?;
            Some(ready["name"].as_str().unwrap().to_owned())
        });
        Daemon { cluster: self, address: name.clone(), name, process }
    }
}

/// An OS process, which is killed if it is still there when this is dropped.
pub(crate) struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, which: Signal) {
        signal(self.id(), which);
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually("a command to end", || self.child.try_wait().unwrap())
    }

    pub(crate) fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub(crate) fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub(crate) fn logs(&self) -> Vec<Value> {
        self.stderr().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) struct Daemon<'a> {
    cluster: &'a Cluster,
    pub(crate) name: String,
    /// The `NODE` by which commands reach it.
    pub(crate) address: String,
    pub(crate) process: Running,
}

impl Daemon<'_> {
    /// Runs `command NODE args...`.
    #[track_caller]
    pub(crate) fn run(&self, command: &str, args: &[&str]) -> String {
        self.cluster.ok(&[&[command, &self.address], args].concat())
    }

    pub(crate) fn status(&self) -> Value {
        serde_json::from_str(&self.run("status", &["--json"])).unwrap()
    }

    /// The processes that run `function`.
    pub(crate) fn ps(&self, function: &str) -> Vec<Value> {
        let mut all: Vec<Value> = serde_json::from_str(&self.run("ps", &["--json"])).unwrap();
        all.retain(|process| process["function"] == function);
        all
    }

    /// The node's name as an atom.
    pub(crate) fn atom(&self) -> String {
        format!("'{}'", self.name)
    }

    /// Starts `demo:print`, and returns its destination as another node would write it.
    pub(crate) fn printer(&self) -> String {
        self.run("spawn", &["demo:print", "--register", "printer"]);
        format!("{{printer,{}}}", self.atom())
    }

    /// Waits until the node has printed at least `count` whole lines, and returns them all.
    #[track_caller]
    pub(crate) fn lines(&self, count: usize) -> Vec<String> {
        eventually("a daemon's output", || {
            let output = self.process.stdout();
            let lines: Vec<_> = output.lines().map(str::to_owned).collect();
            (output.ends_with('\n') && lines.len() >= count).then_some(lines)
        })
    }
}
