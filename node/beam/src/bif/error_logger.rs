//! The functions of `error_logger` that depend on the node's default handler.

use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use crate::services::{Applier, Service, await_service};
use crate::vm::{Context, FromTerm, Result};

bifs! { "error_logger":
    "tty" / 1 => traps tty,
    "warning_map" / 0 => pure warning_map,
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

/// OTP's version knows only `logger_std_h` as the handler that writes to the terminal.
async fn tty<'h>(cx: &mut Context<'h>, wanted: TermRef<'h>) -> Result<'h, Atom> {
    let is_on = bool::from_term(wanted).ok_or(atom!("function_clause"))?;
    await_service(cx, Service::Kernel).await;
    let applier = Applier::new(&cx.state.beam, cx.process.node());
    let call = |module, function, args: &str| {
        applier.call(module, function, args.parse().expect("the arguments are constants"))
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
