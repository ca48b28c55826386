//! The calls that start each service. One process makes them all, with `lists:foldl`.

use std::sync::Arc;

use trapline_builtins::blocking;
use trapline_runtime::Reason;
use trapline_term::{Atom, Term, TermRef, atom};

use super::Service;
use super::applier::Applier;
use crate::vm::Beam;

/// Ends when the last call has, which for a service with a parent process is when that exits.
pub(super) async fn run(applier: &Applier, service: Service) -> std::result::Result<(), Reason> {
    let beam = Arc::clone(&applier.beam);
    let steps = blocking(move || calls(&beam, service)).await?;
    // A step checks the result of the one before, so a harmless call follows the last.
    let args = format!("[fun trapline_kernel:step/2, ok, [{steps}, {{erlang, self, []}}]]");
    let process =
        applier.process(atom!("lists"), atom!("foldl"), args.parse().map_err(Reason::error)?);
    let mailbox = applier.node.local_mailbox();
    mailbox.spawn_monitor(process, |down| down.reason);
    match mailbox.receive().await {
        Ok(reason) if !reason.is_normal() => Err(reason),
        _ => Ok(()),
    }
}

/// Each call as the text of `{Module, Function, Args}`. This reads files.
fn calls(beam: &Beam, service: Service) -> std::result::Result<String, Reason> {
    Ok(match service {
        Service::Application => format!(
            "{{application_controller, start, [{}]}},
             {{application, load, [{}]}},
             {{application, start, [kernel]}},
             {{application, start, [stdlib]}},
             {{trapline_kernel, keep, [application]}}",
            library(beam, atom!("kernel"))?,
            library(beam, atom!("stdlib"))?,
        ),
        Service::Logger => "
            {logger_server, start_link, []},
            {logger, set_primary_config, [level, notice]},
            {logger, remove_handler, [simple]},
            {logger_sup, start_link, []},
            {logger, add_handler, [default, trapline_logger, #{
                formatter => {logger_formatter, #{single_line => true, template => [msg]}}
            }]},
            {trapline_kernel, keep, [logger]}"
            .to_owned(),
        // The server answers once it has made its tables.
        Service::Global => "{sys, get_state, [global_name_server, infinity]}".to_owned(),
        Service::Elixir => "{application, ensure_all_started, [elixir]}".to_owned(),
        Service::ElixirLogger => "{application, ensure_all_started, [logger]}".to_owned(),
    })
}

/// An application's `.app` file without its callback module, so that starting it runs nothing.
/// Reading it here saves loading OTP's parser.
fn library(beam: &Beam, name: Atom) -> std::result::Result<Term, Reason> {
    let unfit = |why: &dyn std::fmt::Display| Reason::error(format_args!("{name}.app: {why}"));
    let path = beam.code.path.find_file(&format!("{name}.app"));
    let path = path.ok_or_else(|| unfit(&"it is not on the code path"))?;
    let text = std::fs::read_to_string(path).map_err(|error| unfit(&error))?;
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('%')).collect();
    let term: Term =
        lines.join("\n").trim_end().trim_end_matches('.').parse().map_err(|error| unfit(&error))?;
    let keys = term.as_tuple().and_then(|parts| parts.last()?.as_list());
    let is_kept =
        |key: &TermRef<'_>| !matches!(key.as_tuple(), Some(&[key, _]) if key == atom!("mod"));
    let keys = keys.ok_or_else(|| unfit(&"it has no keys"))?.filter(is_kept).map(Term::from);
    Ok(Term::tuple([atom!("application").into(), name.into(), Term::list(keys)]))
}
