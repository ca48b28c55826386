//! The logger of `start` and `run`. An embedded node never installs it.

mod json;
mod queue;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::panic::{self, PanicHookInfo};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};

use self::json::Json;
use self::queue::Queue;

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub(crate) levels: Option<Levels>,
    pub(crate) format: Format,
    pub(crate) file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

/// What to log, as in `warn,my_app=debug`.
#[derive(Debug, Clone)]
pub(crate) struct Levels(Targets);

impl FromStr for Levels {
    type Err = String;

    /// `Targets` alone would take a misspelt level for a module's name, and log nothing.
    fn from_str(text: &str) -> Result<Self, String> {
        let add = |targets: Targets, part: &str| match part.split_once('=') {
            Some((module, text)) => Some(targets.with_target(module.trim(), level(text)?)),
            None => Some(targets.with_default(level(part)?)),
        };
        text.split(',').try_fold(Targets::new(), add).map(Self).ok_or_else(|| {
            format!("must be a level (off, error, warn, info, debug, trace) or module=level, not {text:?}")
        })
    }
}

fn level(text: &str) -> Option<LevelFilter> {
    Some(text.trim()).filter(|text| !text.is_empty())?.parse().ok()
}

/// Writes what is still queued when it is dropped.
pub(crate) struct Logger {
    queue: Queue,
    owns_stderr: bool,
}

impl Logger {
    /// Whether the log is JSON on stderr, where a line of plain text would trip its reader.
    pub(crate) fn owns_stderr(&self) -> bool {
        self.owns_stderr
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        self.queue.flush();
    }
}

/// Installs the logger and the panic hook, unless the program has a logger of its own.
pub(crate) fn install(options: Options, default_level: Level) -> io::Result<Logger> {
    // A handle of its own, so that a blocked write doesn't hold the lock of `eprintln!`.
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let errors = identity(&stderr)?;
    let output = options.file.as_deref().map_or(Ok(stderr), open)?;
    let is_json_on_stderr = options.format == Format::Json && identity(&output)? == errors;
    let queue = Queue::start(output)?;
    let mut levels = options.levels.map_or_else(Targets::new, |levels| levels.0);
    if levels.default_level().is_none() {
        // Erlang's logger has levels of its own, and what gets past them is wanted.
        let is_named = levels.iter().any(|(target, _)| target == "logger");
        levels = levels.with_default(default_level);
        levels.extend((!is_named).then_some(("logger", Level::TRACE)));
    }
    let lines = fmt::layer().with_ansi(false).with_writer(queue.clone());
    let lines = match options.format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().event_format(Json::new()).boxed(),
    };
    let subscriber = tracing_subscriber::registry().with(lines).with(levels);
    let installed = tracing::subscriber::set_global_default(subscriber).is_ok();
    // An abort leaves the queue no time to be written, so then the standard hook must speak.
    if installed && cfg!(panic = "unwind") {
        panic::set_hook(Box::new(log_panic));
    }
    Ok(Logger { queue, owns_stderr: installed && is_json_on_stderr })
}

/// A detached node's stderr is its log file, under another handle.
fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// Says where a panic happened. If it ends a process, the runtime goes on to say which.
fn log_panic(panic: &PanicHookInfo<'_>) {
    let text = format_args!("{:.1000}", panic.payload_as_str().unwrap_or_default());
    let location = panic.location().map(ToString::to_string);
    let backtrace = Backtrace::capture();
    let backtrace =
        (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string());
    tracing::error!(target: "trapline", %text, location, backtrace, "panicked");
}

/// Opens a log file to append to. A new one is private, since crash reports quote users' data.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot open the log file {path:?}: {error}"))
    })
}
