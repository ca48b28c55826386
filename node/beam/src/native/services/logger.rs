//! The default handler of OTP's `logger`, which writes to the node's log.

use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::{Caller, Service};
use crate::native::{Context, Fault, FromTerm, Result};

natives! { "logger":
    "allow" / 2 => plain allow,
}

natives! { "error_logger":
    "warning_map" / 0 => pure warning_map,
}

natives! { "trapline_logger":
    "log" / 2 => traps log,
}

/// The metadata that `logger` itself adds or reads.
const ROUTINE: [&str; 10] = [
    "domain",
    "error_logger",
    "file",
    "gl",
    "line",
    "logger_formatter",
    "mfa",
    "pid",
    "report_cb",
    "time",
];

/// Until the logger has started, nothing can have changed its level. So a supervisor's progress
/// reports don't start it.
fn allow<'h>(cx: &mut Context<'h>, level: TermRef<'h>, module: Atom) -> Result<'h, bool> {
    let is_minor = level == atom!("info") || level == atom!("debug");
    if is_minor && !cx.state.beam.kernel.is_up(Service::Logger) {
        return Ok(false);
    }
    Err(cx.apply(atom!("logger_config"), atom!("allow"), [level, module.into()]))
}

fn warning_map() -> Atom {
    atom!("warning")
}

async fn log<'h>(cx: &mut Context<'h>, event: Map<'h>, handler: Map<'h>) -> Result<'h> {
    let level = event.get(atom!("level")).and_then(Atom::from_term).ok_or(Fault::Badarg)?;
    let meta = event.get(atom!("meta")).and_then(Map::from_term).ok_or(Fault::Badarg)?;
    let text = match format(cx, event, handler).await {
        Some(text) => text,
        None => format!("the formatter failed on {:.1000}", event.term()),
    };
    let is_own = |(key, _): &(TermRef<'_>, _)| {
        key.as_atom().is_none_or(|key| !ROUTINE.contains(&key.as_str()))
    };
    let own: Vec<_> =
        meta.iter().filter(is_own).map(|(key, value)| (key.into(), value.into())).collect();
    let metadata = (!own.is_empty()).then(|| format!("{:.1000}", Term::map(own)));
    let metadata = metadata.map(tracing::field::display);
    let (pid, text) = (meta.get(atom!("pid")).map(tracing::field::display), text.trim_end());
    match level.as_str() {
        "debug" => tracing::debug!(target: "logger", pid, metadata, "{text}"),
        "info" | "notice" => tracing::info!(target: "logger", pid, metadata, "{text}"),
        "warning" => tracing::warn!(target: "logger", pid, metadata, "{text}"),
        "error" => tracing::error!(target: "logger", pid, metadata, "{text}"),
        severity => tracing::error!(target: "logger", pid, metadata, %severity, "{text}"),
    }
    Ok(atoms::OK.into())
}

/// What the handler's formatter makes of an event.
async fn format<'h>(cx: &mut Context<'h>, event: Map<'h>, handler: Map<'h>) -> Option<String> {
    let (formatter, config) = <(Atom, Term)>::from_term(handler.get(atom!("formatter"))?)?;
    let args = Term::list([Term::from_term(event.term())?, config]);
    let caller = Caller::new(&cx.state.beam, cx.guest.node());
    let chars = caller.call(formatter, atom!("format"), args).await.ok()?;
    let bytes = characters_to_binary(&chars, Encoding::Utf8, Encoding::Utf8).await.ok()?;
    String::from_utf8(bytes.to_vec()).ok()
}
