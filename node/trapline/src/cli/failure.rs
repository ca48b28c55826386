//! How a command fails: one line on stderr, and an exit status.

use std::error::Error;
use std::fmt::Display;
use std::process::ExitCode;

use super::output;
use crate::logging::Logger;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) message: String,
    status: u8,
    is_logged: bool,
}

impl Failure {
    pub(super) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: FAILED, is_logged: false }
    }

    /// The command line itself is wrong.
    pub(super) fn usage(message: impl Display) -> Self {
        Self { status: WRONG_USAGE, ..Self::new(message) }
    }

    /// The program has chosen its status, with `halt` or `init:stop`, and there is nothing to tell.
    pub(super) fn chosen(status: u8) -> Self {
        Self { message: String::new(), status, is_logged: true }
    }

    /// Leaves the telling to `logger`, if that has stderr to itself.
    pub(super) fn through(self, logger: &Logger) -> Self {
        Self { is_logged: self.is_logged || logger.takes_failure(&self.message), ..self }
    }

    pub(super) fn report(self) -> ExitCode {
        if !self.is_logged {
            output::note(format_args!("error: {}", self.message));
        }
        self.status.into()
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// Prints clap's complaint, or the help or version that was asked for.
pub(super) fn report_clap(error: &clap::Error) -> ExitCode {
    let text = error.render().to_string();
    if error.use_stderr() {
        text.lines().for_each(output::note);
        return WRONG_USAGE.into();
    }
    output::lines(text.lines()).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
