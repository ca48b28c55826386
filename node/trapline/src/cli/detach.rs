//! `start --detach`.
//!
//! A program with threads can't safely fork, so the command runs itself again as the daemon. The
//! daemon's stdin is a socket, on which it says either that it is ready or why it is not.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::args::{Loaded, NodeFlags};
use super::{Failure, node, output};
use crate::app::Program;
use crate::{NodeBuilder, files, logging};

/// The node's name, or the error. It travels as a line of JSON.
type Report = Result<String, String>;

/// The foreground half: starts the daemon, and waits for its report.
pub(super) fn launch(flags: &NodeFlags, app: &Program) -> Result<(), Failure> {
    flags.config.path().as_deref().map(refuse_pipe).transpose()?;
    let Loaded { builder, log, .. } = flags.load(app)?;
    let has_log_file = log.file.is_some();
    let log_path = log.file.map_or_else(|| default_log_path(&builder), Ok)?;
    let log = logging::open(&log_path)?;
    let (ours, theirs) = UnixStream::pair()?;
    let mut daemon = Command::new(env::current_exe()?)
        .args(["start", "--i-am-the-daemon"])
        .args((!has_log_file).then(|| [Path::new("--log-file"), &log_path]).into_iter().flatten())
        .args(env::args_os().skip(2))
        .stdin(OwnedFd::from(theirs))
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
        .map_err(|error| Failure::new(format!("cannot start the daemon: {error}")))?;

    let mut line = String::new();
    BufReader::new(ours).read_line(&mut line)?;
    let log_path = log_path.display();
    match serde_json::from_str::<Report>(&line) {
        Ok(Ok(name)) => {
            output::note(format_args!(
                "running as OS process {}, with output in {log_path}",
                daemon.id()
            ));
            output::lines([name])
        }
        Ok(Err(error)) => {
            daemon.wait()?;
            Err(Failure::new(error))
        }
        Err(_) => {
            let status = daemon.wait()?;
            Err(Failure::new(format!(
                "the node ended before it was ready ({status}); see {log_path}"
            )))
        }
    }
}

/// The background half. The node stops if the foreground half has gone before it is ready.
pub(super) async fn daemon(flags: &NodeFlags, app: Program) -> Result<(), Failure> {
    rustix::process::setsid()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report =
        |report: Report| (&socket).write_all((serde_json::to_string(&report)? + "\n").as_bytes());
    let outcome = node::start(flags, app, |name| report(Ok(name.to_string()))).await;
    outcome.inspect_err(|failure| drop(report(Err(failure.message.clone()))))
}

/// Both halves read the config. The daemon would find a pipe empty, and run with the defaults.
fn refuse_pipe(config: &Path) -> Result<(), Failure> {
    if config.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) {
        let why = "is a pipe, which --detach would have to read twice; give a file";
        return Err(Failure::new(format!("the config {config:?} {why}")));
    }
    Ok(())
}

fn default_log_path(builder: &NodeBuilder) -> Result<PathBuf, Failure> {
    let failure = |why: String| Failure::new(format!("{why}; give --log-file"));
    let home = files::home().ok_or_else(|| failure("there is no home directory".to_owned()))?;
    let folder = home.join("logs");
    let made = files::make_private_folder(&folder);
    made.map_err(|error| failure(format!("cannot make {folder:?}: {error}")))?;
    let name = builder.name_or_default().unwrap_or(node::DEFAULT_NAME);
    Ok(folder.join(format!("{name}.log")))
}
