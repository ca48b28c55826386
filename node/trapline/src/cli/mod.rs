//! The command line.

mod admin;
mod args;
mod beam_files;
mod certificates;
mod completions;
mod demo;
mod detach;
mod entities;
#[cfg_attr(not(all(feature = "beam", feature = "erlang")), path = "erl/disabled.rs")]
mod erl;
mod failure;
mod init;
#[cfg(test)]
mod listing;
mod node;
mod orphans;
mod output;
mod own;
mod ps;
mod report;
mod shutdown;
mod signals;
mod syntax;
mod systemd;
mod top;

use std::process::ExitCode;

use self::args::Command;
use self::failure::Failure;
pub(crate) use self::own::{OwnCommands, OwnFlags};
use crate::app::Program;

pub(crate) fn main(app: Program) -> ExitCode {
    let outcome = match erl::emulator_arguments() {
        Some(arguments) => block_on(erl::emulate(arguments, app)),
        None => match args::parse(std::env::args_os(), &app) {
            Ok(command) => block_on(dispatch(command, app)),
            Err(error) => return failure::report_clap(&error),
        },
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// A node has threads of its own, so this one stays free for signals however busy the node is.
fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    if tokio::runtime::Handle::try_current().is_ok() {
        return Err(Failure::new(
            "Trapline's command line can't run inside a tokio runtime; call it from a plain \
             `fn main` without #[tokio::main], or embed a node with NodeBuilder",
        ));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read from a pipe or a name lookup may never return.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(command: Command, app: Program) -> Result<(), Failure> {
    let defaults = &app.defaults;
    match command {
        Command::Demo { files, top, all } => demo::demo(&files, (!all).then_some(top)).await,
        Command::Start { node, i_am_the_daemon: true, .. } => detach::daemon(&node, app).await,
        Command::Start { node, detach: true, .. } => detach::launch(&node, &app),
        Command::Start { node, .. } => node::start(&node, app, |_| Ok(())).await,
        Command::Run { node, function } => node::run(&node, &app, &function).await,
        Command::Exec { command } => erl::exec(&command[0], &command[1..]),
        Command::Erl { flags } => erl::erl(&flags),
        Command::Spawn { target, function, register } => {
            admin::spawn(&target, defaults, &function, register.as_deref()).await
        }
        Command::Call { target, function } => admin::call(&target, defaults, &function).await,
        Command::Send { target, dest, message } => {
            admin::send(&target, defaults, &dest, message).await
        }
        Command::Ask { target, dest, term, timeout } => {
            admin::ask(&target, defaults, &dest, &term, timeout).await
        }
        Command::Load { target, files, purge } => {
            beam_files::load(&target, defaults, &files, purge).await
        }
        Command::Disasm { file } => beam_files::disassemble(&file),
        Command::Status { target, json } => admin::status(&target, defaults, json).await,
        Command::Ps(flags) => ps::ps(&flags, defaults).await,
        Command::Top(flags) => top::top(&flags, defaults).await,
        Command::Entities(flags) => entities::entities(&flags, defaults).await,
        Command::Stop { target } => admin::stop(&target, defaults).await,
        Command::Completions { shell } => completions::print(shell, &app),
        Command::Init(flags) => init::init(&flags, &app.sections),
        Command::Own(matches) => own::run(&matches, app).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn inside_a_runtime_a_command_fails_and_says_why() {
        let failure = block_on(async { Ok(()) }).unwrap_err();
        assert!(failure.message.contains("#[tokio::main]"), "{failure:?}");
    }
}
