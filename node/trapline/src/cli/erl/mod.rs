//! `erl` and `exec`: running in the place of OTP's emulator.
//!
//! OTP's `erl` is a script that runs the program `erlexec`. That gathers the flags from the command
//! line, the args files and the environment, and becomes the emulator `beam.smp`. Trapline takes over
//! at that last step: it is the emulator whenever it is run by that name.

mod exec;
mod flags;

use std::ffi::OsString;
use std::path::Path;

use tracing::Level;
use trapline_beam::Emulator;
use trapline_runtime::internal::trapline::{Stop, core};

pub(super) use self::exec::{erl, exec};
use self::flags::Flags;
use super::args::ConfigFlags;
use super::{Failure, node, orphans};
use crate::app::Program;
use crate::config::Overrides;

const EMULATOR: &str = "beam.smp";

/// The emulator's arguments, if the program was run as that.
pub(super) fn emulator_arguments() -> Option<Vec<OsString>> {
    let mut arguments = std::env::args_os();
    Path::new(&arguments.next()?).ends_with(EMULATOR).then(|| arguments.collect())
}

pub(super) async fn emulate(arguments: Vec<OsString>, app: Program) -> Result<(), Failure> {
    let loaded = ConfigFlags::default().load_all(&[], &Overrides::new(), &app)?;
    // OTP says nothing of a failed connection or a slow process, and scripts read stderr.
    let (builder, logger) = loaded.begin(Level::ERROR)?;
    let Flags { builder, arguments, on_break, prints_unicode } =
        Flags::parse(arguments, builder.for_emulator())?;
    let node = builder.clone().start().await?;
    orphans::reap()?;
    let emulator = Emulator { arguments, on_break, prints_unicode, join: builder.into_join() };
    let program = async {
        trapline_beam::boot(&node, emulator).await;
        node::run_program(&node, app.on_start, |_| Ok(())).await
    };
    let outcome = tokio::select! {
        biased;
        () = node.stopped() => Ok(()),
        outcome = program => outcome,
    };
    node.stop().await;
    trapline_beam::restore_terminal();
    logger.flush().await;
    let status = *Stop::of(core(&node)).exit_status.lock();
    status.filter(|&status| status != 0).map_or(outcome, |status| Err(Failure::halted(status)))
}
