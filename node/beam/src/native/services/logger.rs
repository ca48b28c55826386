//! Where OTP's `logger` meets the node: crashes go in, and its default handler writes to the node's log.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_runtime::internal::Guest;
use trapline_runtime::{Dest, Node, Reason};
use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::{Caller, Service, user};
use crate::Beam;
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

/// `system_flag(system_logger, _)`: who is told when a process crashes. The logger sets it as it starts.
pub(crate) struct SystemLogger(Mutex<Term>);

impl Default for SystemLogger {
    fn default() -> Self {
        Self(Mutex::new(atom!("logger").into()))
    }
}

impl SystemLogger {
    /// The flag goes back to `logger` when its process has exited.
    pub(crate) fn get(&self, node: &Node) -> Term {
        let mut logger = self.0.lock();
        if logger.as_pid().is_some_and(|pid| !node.is_alive(pid)) {
            *logger = atom!("logger").into();
        }
        logger.clone()
    }

    /// Returns the old value, if the new one is valid.
    pub(crate) fn set(&self, node: &Node, to: TermRef<'_>) -> Option<Term> {
        self.get(node);
        let is_valid = to.as_pid().is_some() || to == atom!("logger") || to == atoms::UNDEFINED;
        is_valid.then(|| std::mem::replace(&mut *self.0.lock(), to.into()))
    }

    /// Reports an uncaught error, and returns whether that is done. If not, it is for the node's log.
    pub(crate) fn report(&self, beam: &Arc<Beam>, guest: &Guest, reason: &Reason) -> bool {
        let args = Term::list([guest.pid().into(), reason.term().clone()]);
        self.log_error(beam, guest, "Error in process ~p with exit value:~n~p~n", args)
    }

    /// Does that for any error of the emulator's own about `guest`.
    pub(crate) fn log_error(
        &self,
        beam: &Arc<Beam>,
        guest: &Guest,
        format: &str,
        args: Term,
    ) -> bool {
        let (logger, node) = (self.get(guest.node()), guest.node());
        let logger = match logger.as_pid() {
            Some(pid) => Dest::Pid(pid),
            None if logger.as_atom() == Some(atoms::UNDEFINED) => return true,
            None if beam.kernel.is_up(Service::Logger) => Dest::Name(atom!("logger")),
            None => return false,
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let tag = [(atom!("tag"), atoms::ERROR), (atom!("emulator"), atoms::TRUE)];
        let meta = [
            (atom!("pid"), guest.pid().into()),
            (atom!("gl"), guest.group_leader().unwrap_or_else(|| user(beam, node)).into()),
            (atom!("time"), now.as_micros().into()),
            (atom!("error_logger"), Term::map(tag.map(|(key, value)| (key.into(), value.into())))),
        ];
        let event = Term::tuple([
            atom!("log").into(),
            atoms::ERROR.into(),
            Term::charlist(format),
            args,
            Term::map(meta.map(|(key, value)| (key.into(), value))),
        ]);
        node.addr(logger).try_send(event).is_ok()
    }
}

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
    // With a group leader, the call outlasts the processes that a stop ends first.
    let group_leader = Some(user(&cx.state.beam, cx.guest.node()));
    let caller = Caller { group_leader, ..Caller::new(&cx.state.beam, cx.guest.node()) };
    let chars = caller.call(formatter, atom!("format"), args).await.ok()?;
    let bytes = characters_to_binary(&chars, Encoding::Utf8, Encoding::Utf8).await.ok()?;
    String::from_utf8(bytes.to_vec()).ok()
}
