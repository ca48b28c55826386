//! The command line.

mod admin;
mod args;
mod demo;
mod detach;
mod failure;
mod init;
mod node;
mod output;
mod signals;
mod tables;

use std::process::ExitCode;

use self::args::Command;
use self::failure::Failure;
use crate::app::StartHook;

pub(crate) fn main(on_start: Vec<StartHook>) -> ExitCode {
    let command = match args::parse(std::env::args_os()) {
        Ok(command) => command,
        Err(error) => return failure::report_clap(&error),
    };
    block_on(carry_out(command, on_start)).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// A node has threads of its own, so this one stays free for signals however busy the node is.
fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read from a pipe or a name lookup may never return.
    runtime.shutdown_background();
    outcome
}

async fn carry_out(command: Command, on_start: Vec<StartHook>) -> Result<(), Failure> {
    match command {
        Command::Demo { files, top, all } => demo::demo(&files, (!all).then_some(top)).await,
        Command::Start { node, detached: true, .. } => detach::daemon(&node, on_start).await,
        Command::Start { node, detach: true, .. } => detach::launch(&node),
        Command::Start { node, .. } => node::start(&node, on_start, |_| Ok(())).await,
        Command::Run { node, function } => node::run(&node, &function).await,
        Command::Spawn { target, function, register } => {
            admin::spawn(&target, &function, register.as_deref()).await
        }
        Command::Call { target, function } => admin::call(&target, &function).await,
        Command::Send { target, dest, message } => admin::send(&target, &dest, message).await,
        Command::Status { target, json } => admin::status(&target, json).await,
        Command::Ps { target, json } => admin::ps(&target, json).await,
        Command::Stop { target } => admin::stop(&target).await,
        Command::Init { dir } => init::init(&dir),
    }
}
