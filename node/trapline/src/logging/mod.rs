//! The logger of `start` and `run`. An embedded node never installs it.

mod file;
mod json;
mod queue;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::panic::{self, PanicHookInfo};
use std::path::PathBuf;
use std::str::FromStr;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};
use trapline_runtime::internal::STALL_TIMEOUT;

pub(crate) use self::file::open;
use self::file::{LogFile, identity};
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

pub(crate) struct Logger {
    queue: Queue,
    owns_stderr: bool,
}

impl Logger {
    /// Whether the log is JSON on stderr, where a line of plain text would trip its reader.
    pub(crate) fn owns_stderr(&self) -> bool {
        self.owns_stderr
    }

    /// Waits until every line so far is written, and returns `false` if the reader stalls first.
    pub(crate) async fn flush(&self) -> bool {
        self.queue.flush(STALL_TIMEOUT).await
    }
}

impl Drop for Logger {
    /// A panic on the main thread ends the program with no [`Logger::flush`].
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.queue.flush_blocking();
        }
    }
}

/// Installs the logger and the panic hook, unless the program has a logger of its own.
pub(crate) fn install(options: Options, default_level: Level) -> io::Result<Logger> {
    // A handle of its own, so that a blocked write doesn't hold the lock of `eprintln!`.
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let file = options.file.map(LogFile::open).transpose()?;
    let is_json_on_stderr = options.format == Format::Json
        && file.as_ref().is_none_or(|file| identity(&stderr) == file.identity);
    let queue = match file {
        Some(file) => Queue::start(file, queue::CAPACITY)?,
        None => Queue::start(stderr, queue::CAPACITY)?,
    };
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

/// Says where a panic happened. If it ends a process, the runtime goes on to say which.
fn log_panic(panic: &PanicHookInfo<'_>) {
    let text = format_args!("{:.1000}", panic.payload_as_str().unwrap_or_default());
    let location = panic.location().map(ToString::to_string);
    let backtrace = Backtrace::capture();
    let backtrace =
        (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string());
    tracing::error!(target: "trapline", %text, location, backtrace, "panicked");
}
