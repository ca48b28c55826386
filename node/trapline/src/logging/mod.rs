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

use serde::{Deserialize, Deserializer};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};
use trapline_runtime::internal::trapline::STALL_TIMEOUT;

pub(crate) use self::file::open;
use self::file::{LogFile, identity};
use self::json::Json;
use self::queue::Queue;
use crate::config::{ConfigError, Layers, values};

/// The config's keys for the log.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    #[serde(rename = "log", deserialize_with = "levels")]
    levels: Option<Targets>,
    #[serde(rename = "log_format", deserialize_with = "is_json")]
    pub(crate) is_json: Option<bool>,
    #[serde(rename = "log_file", deserialize_with = "values::path")]
    pub(crate) file: Option<PathBuf>,
}

impl Options {
    pub(crate) fn from_config(layers: &Layers) -> Result<Self, ConfigError> {
        let options: Self = layers.deserialize()?;
        let file = options.file.map(|file| layers.folder_of("log_file").join(file));
        Ok(Self { file, ..options })
    }
}

fn is_json<'de, D: Deserializer<'de>>(input: D) -> values::Read<'de, bool, D> {
    values::parsed(input, |text| match text {
        "text" => Ok(false),
        "json" => Ok(true),
        _ => Err(r#""text" or "json""#),
    })
}

/// Reads what to log, as in `warn,my_app=debug`. The parser of `Targets` would take a misspelt
/// level for a module's name, and log nothing.
fn levels<'de, D: Deserializer<'de>>(input: D) -> values::Read<'de, Targets, D> {
    let add = |targets: Targets, part: &str| match part.split_once('=') {
        Some((module, text)) => Some(targets.with_target(module.trim(), level(text)?)),
        None => Some(targets.with_default(level(part)?)),
    };
    values::parsed(input, |text| {
        let targets = text.split(',').try_fold(Targets::new(), add);
        targets.ok_or("a level (off, error, warn, info, debug, trace) or module=level")
    })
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
    let is_json = options.is_json == Some(true);
    let is_json_on_stderr =
        is_json && file.as_ref().is_none_or(|file| identity(&stderr) == file.identity);
    let queue = match file {
        Some(file) => Queue::start(file, queue::CAPACITY)?,
        None => Queue::start(stderr, queue::CAPACITY)?,
    };
    let mut levels = options.levels.unwrap_or_default();
    if levels.default_level().is_none() {
        // Erlang's logger filters by its own levels, so its target isn't filtered again.
        let is_named = levels.iter().any(|(target, _)| target == "logger");
        levels = levels.with_default(default_level);
        levels.extend((!is_named).then_some(("logger", Level::TRACE)));
    }
    let lines = fmt::layer().with_ansi(false).with_writer(queue.clone());
    let lines =
        if is_json { lines.json().event_format(Json::new()).boxed() } else { lines.boxed() };
    let subscriber = tracing_subscriber::registry().with(lines).with(levels);
    let installed = tracing::subscriber::set_global_default(subscriber).is_ok();
    // An abort leaves the queue no time to be written, so then the standard hook stays.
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
