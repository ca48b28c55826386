//! The Docker engine: running its commands, and leaving nothing behind in it.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, thread};

use crate::harness::SCENARIOS;

pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Removes all that has `$0` in its name, once its input has ended.
const SWEEP: &str = r#"
    read -r _
    docker ps --all --quiet --filter "name=$0" | xargs -r docker rm --force
    docker network ls --quiet --filter "name=$0" | xargs -r docker network rm
    docker images --format '{{.Repository}}' "$0*" | xargs -r docker rmi
"#;

/// This run's scope, which holds every test's.
static RUN: LazyLock<Scope> =
    LazyLock::new(|| Scope::named(format!("trapline-test-{:08x}", fastrand::u32(..))));

/// Runs a command that must succeed, and returns its output without the last newline.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

#[track_caller]
pub(crate) fn docker(args: &[&str]) -> String {
    run(Command::new("docker").args(args))
}

/// The image of the `scenarios` binary.
pub(crate) fn image() -> &'static str {
    static IMAGE: LazyLock<&str> = LazyLock::new(|| {
        run(Command::new(format!("{REPOSITORY}/scripts/image")).args([SCENARIOS, &RUN.name]));
        &RUN.name
    });
    &IMAGE
}

/// The containers, networks and images whose names start with this one's.
///
/// A shell removes them when its pipe from here closes. So they go when the scope is dropped, and
/// also when the tests are interrupted or killed.
pub(crate) struct Scope {
    pub(crate) name: String,
    sweeper: Child,
}

impl Scope {
    /// A scope for one test, or a notice that the test is skipped.
    pub(crate) fn new() -> Option<Self> {
        if Command::new("docker").arg("version").output().is_ok_and(|ran| ran.status.success()) {
            return Some(Self::named(format!("{}-{:08x}", RUN.name, fastrand::u32(..))));
        }
        let why = "`docker version` finds no Docker engine";
        assert_ne!(env::var("CI").as_deref(), Ok("true"), "CI needs Docker: {why}");
        #[expect(clippy::explicit_write, reason = "the harness hides what `eprintln!` writes")]
        writeln!(io::stderr(), "SKIPPED {}: {why}", thread::current().name().unwrap()).unwrap();
        None
    }

    fn named(name: String) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", SWEEP, &name]).stdin(Stdio::piped());
        // In a group of its own, Ctrl-C doesn't reach it.
        shell.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Self { name, sweeper: shell.spawn().unwrap() }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.sweeper.wait();
    }
}
