//! How a command fails: one line on stderr, and an exit status.

use std::error::Error;
use std::fmt::Display;
use std::process::ExitCode;

use super::output;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) message: String,
    status: u8,
}

impl Failure {
    pub(super) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: FAILED }
    }

    /// The command line itself is wrong.
    pub(super) fn usage(message: impl Display) -> Self {
        Self { message: message.to_string(), status: WRONG_USAGE }
    }

    pub(super) fn report(self) -> ExitCode {
        output::note(format_args!("error: {}", self.message));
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
