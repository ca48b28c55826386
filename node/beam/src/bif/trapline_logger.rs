//! The default handler of OTP's `logger`, which writes to the node's log.

use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use crate::services::{Applier, user};
use crate::vm::{Context, Fault, FromTerm, Result};

bifs! { "trapline_logger":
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
    // With a group leader, the call outlasts the processes that a stop ends first.
    let group_leader = Some(user(&cx.state.beam, cx.process.node()));
    let applier = Applier { group_leader, ..Applier::new(&cx.state.beam, cx.process.node()) };
    let chars = applier.call(formatter, atom!("format"), args).await.ok()?;
    let bytes = characters_to_binary(&chars, Encoding::Utf8, Encoding::Utf8).await.ok()?;
    String::from_utf8(bytes.to_vec()).ok()
}
