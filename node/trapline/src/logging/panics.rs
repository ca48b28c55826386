//! One log line for each panic.
//!
//! Only the panic hook knows where a panic happened, and only the runtime's crash report, a moment
//! later, knows which process it ended. So the hook leaves a note, and the report claims it. A note
//! that nobody claims is from a plain task or a caught panic, and is logged by itself.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::HashMap;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};
use std::{fmt, io, panic};

use parking_lot::{Condvar, Mutex};
use tracing::field::{Field, display};
use tracing::{Event, Level, Subscriber, error};
use tracing_subscriber::layer::{Context, Layer};

use crate::{Term, atom};

/// How long a note waits for its crash report.
const PATIENCE: Duration = Duration::from_millis(500);

/// Oldest first.
static NOTES: Mutex<Vec<Note>> = Mutex::new(Vec::new());
static NOTED: Condvar = Condvar::new();

struct Note {
    /// The exit reason that this panic gives, as a crash report prints it.
    reason: String,
    location: String,
    backtrace: Option<String>,
    thread: ThreadId,
    due: Instant,
}

pub(super) fn install_hook() -> io::Result<()> {
    // An abort leaves no time for a report, so the standard hook must speak.
    if cfg!(panic = "abort") {
        return Ok(());
    }
    thread::Builder::new().name("trapline-panics".into()).spawn(report_when_due)?;
    panic::set_hook(Box::new(|panic| {
        let text = panic.payload_as_str().unwrap_or("a panic without a message");
        let backtrace = Backtrace::capture();
        let note = Note {
            reason: format!("{:.1000}", Term::tuple([atom!("panic").into(), text.into()])),
            location: panic.location().map(ToString::to_string).unwrap_or_default(),
            backtrace: (backtrace.status() == BacktraceStatus::Captured)
                .then(|| backtrace.to_string()),
            thread: thread::current().id(),
            due: Instant::now() + PATIENCE,
        };
        NOTES.lock().push(note);
        NOTED.notify_one();
    }));
    Ok(())
}

/// Logs every note that is still waiting, as the program is about to exit.
pub(super) fn report_unclaimed() {
    NOTES.lock().drain(..).for_each(report_alone);
}

fn report_when_due() {
    let mut notes = NOTES.lock();
    loop {
        let due = notes.partition_point(|note| note.due <= Instant::now());
        notes.drain(..due).for_each(report_alone);
        match notes.first().map(|note| note.due) {
            Some(due) => drop(NOTED.wait_until(&mut notes, due)),
            None => NOTED.wait(&mut notes),
        }
    }
}

fn report_alone(Note { reason, location, backtrace, .. }: Note) {
    error!(target: "trapline", %reason, %location, backtrace, "a task or thread panicked");
}

/// A panic in `blocking` work is noted on another thread than the one that reports it.
fn claim(reason: &str) -> Option<Note> {
    let mut notes = NOTES.lock();
    let thread = thread::current().id();
    let here = notes.iter().rposition(|note| note.thread == thread && note.reason == reason);
    let index = here.or_else(|| notes.iter().position(|note| note.reason == reason))?;
    Some(notes.remove(index))
}

/// Replaces a panic's crash report with one that also has the location.
pub(super) struct Locator;

impl<S: Subscriber> Layer<S> for Locator {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let source = event.metadata();
        if *source.level() != Level::ERROR || !source.target().starts_with("trapline_runtime") {
            return true;
        }
        let mut fields = HashMap::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        let note = fields.get("reason").and_then(|reason| claim(reason));
        let Some(Note { reason, location, backtrace, .. }) = note else { return true };
        let [pid, function] = ["pid", "function"].map(|name| fields.get(name).map(display));
        let message = fields.get("message").map_or("", String::as_str);
        error!(target: "trapline", pid, function, %reason, %location, backtrace, "{message}");
        false
    }
}
