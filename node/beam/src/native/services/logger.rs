//! Where OTP's `logger` meets the node: crashes go in, and its default handler writes to the node's log.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_runtime::internal::Guest;
use trapline_runtime::{Dest, Node, Reason};
use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::{Caller, Service, admit, user};
use crate::Beam;
use crate::native::{Context, Fault, FromTerm, Result};

natives! { "logger":
    "allow" / 2 => plain allow,
}

natives! { "error_logger":
    "tty" / 1 => traps tty,
    "warning_map" / 0 => pure warning_map,
}

natives! { "trapline_logger":
    "log" / 2 => traps log,
}

/// What `error_logger:tty(true)` adds if the default handler writes elsewhere.
const TTY_HANDLER: &str = "[error_logger_tty_true, logger_std_h, #{
    config => #{type => standard_io},
    formatter => {logger_formatter, #{legacy_header => true, single_line => false}},
    filter_default => stop,
    filters => [
        {remote_gl, {fun logger_filters:remote_gl/2, stop}},
        {domain, {fun logger_filters:domain/2, {log, super, [otp]}}},
        {no_domain, {fun logger_filters:domain/2, {log, undefined, []}}}
    ]
}]";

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

/// OTP's version knows only `logger_std_h` as the handler that writes to the terminal.
async fn tty<'h>(cx: &mut Context<'h>, wanted: TermRef<'h>) -> Result<'h, Atom> {
    let is_on = bool::from_term(wanted).ok_or(atom!("function_clause"))?;
    admit(cx, Service::Logger).await;
    let caller = Caller::new(&cx.state.beam, cx.guest.node());
    let call = |module, function, args: &str| {
        caller.call(module, function, args.parse().expect("the arguments are constants"))
    };
    let (logger, error_logger) = (atom!("logger"), atom!("error_logger"));
    let default = call(logger, atom!("get_handler_config"), "[default]").await;
    let is_terminal = default.ok().and_then(|it| writes_to_terminal(&it)).unwrap_or(false);
    // Each of these may find that it has nothing to do, which is no failure.
    if !is_on {
        let _ = call(error_logger, atom!("delete_report_handler"), "[error_logger_tty_h]").await;
        let _ = call(logger, atom!("remove_handler"), "[error_logger_tty_true]").await;
        if is_terminal {
            let stop_all = "[default, error_logger_tty_false,
                {fun logger_filters:level/2, {stop, gteq, debug}}]";
            let _ = call(logger, atom!("add_handler_filter"), stop_all).await;
        }
        return Ok(atoms::OK);
    }
    let legacy = call(error_logger, atom!("which_report_handlers"), "[]").await.ok();
    let legacy = legacy.as_ref().and_then(|handlers| handlers.as_list());
    if legacy.is_some_and(|mut handlers| handlers.any(|it| it == atom!("error_logger_tty_h"))) {
        return Ok(atoms::OK);
    }
    let (function, args) = match is_terminal {
        true => (atom!("remove_handler_filter"), "[default, error_logger_tty_false]"),
        false => (atom!("add_handler"), TTY_HANDLER),
    };
    let _ = call(logger, function, args).await;
    Ok(atoms::OK)
}

/// Looks at what `logger:get_handler_config` has returned.
fn writes_to_terminal(found: &Term) -> Option<bool> {
    let (_, handler) = <(Atom, Map<'_>)>::from_term(found.as_ref())?;
    let module = handler.get(atom!("module"))?;
    if module != atom!("logger_std_h") {
        return Some(module == atom!("trapline_logger"));
    }
    Some(Map::from_term(handler.get(atom!("config"))?)?.get(atom!("type"))? == atom!("standard_io"))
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
