//! How a command fails: one line on stderr, and an exit status.

use std::error::Error;
use std::fmt::Display;
use std::iter;
use std::process::ExitCode;

use tracing::{Level, enabled, error};

use super::output;
use crate::logging::Logger;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) message: String,
    status: u8,
    /// Whether to leave the message off stderr.
    is_quiet: bool,
}

impl Failure {
    pub(super) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: FAILED, is_quiet: false }
    }

    /// An error of the program's, with each of its sources.
    pub(super) fn with_causes(error: &dyn Error) -> Self {
        let chain = iter::successors(Some(error), |&error| error.source());
        Self::new(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    /// The command line itself is wrong.
    pub(super) fn usage(message: impl Display) -> Self {
        Self { status: WRONG_USAGE, ..Self::new(message) }
    }

    /// The program has set its exit status, with `halt` or `init:stop`. The message is printed only by
    /// a `start --detach` that still waits for the node.
    pub(super) fn halted(status: u8) -> Self {
        let message = format!("the program stopped its node, with the exit status {status}");
        Self { message, status, is_quiet: true }
    }

    /// The log's reader has stalled, so nothing is printed: a write to stderr could block for ever.
    /// An `earlier` failure keeps its exit status.
    pub(super) fn log_stalled(earlier: Option<Self>) -> Self {
        let earlier = earlier.filter(|earlier| earlier.status != 0);
        Self { is_quiet: true, ..earlier.unwrap_or_else(|| Self::new("the log was not read")) }
    }

    /// Logs the error instead of printing it, if `logger` has stderr to itself.
    pub(super) fn log_to(self, logger: &Logger) -> Self {
        if self.is_quiet || !logger.owns_stderr() || !enabled!(target: "trapline", Level::ERROR) {
            return self;
        }
        error!(target: "trapline", error = self.message, "failed");
        Self { is_quiet: true, ..self }
    }

    pub(super) fn report(self) -> ExitCode {
        if !self.is_quiet {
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

/// Prints clap's error, or the help or version that was asked for.
pub(super) fn report_clap(error: &clap::Error) -> ExitCode {
    let text = error.render().to_string();
    if error.use_stderr() {
        text.lines().for_each(output::note);
        return WRONG_USAGE.into();
    }
    output::lines(text.lines()).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_status_is_not_printed_but_has_words_for_detach() {
        let Failure { message, status, is_quiet } = Failure::halted(3);
        assert_eq!((status, is_quiet), (3, true));
        assert!(message.ends_with("exit status 3"), "{message}");
    }
}
