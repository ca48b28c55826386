//! Writing to a terminal, or to a pipe whose reader may leave.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use super::Failure;
use crate::escape::one_line;

/// Prints results on stdout. A reader that has seen enough, as `head` does, is no failure.
pub(super) fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Failure> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    let written =
        lines.into_iter().try_for_each(|line| writeln!(stdout, "{}", one_line(line.as_ref())));
    outcome(written.and_then(|()| stdout.flush()))
}

/// Prints a file of the program's own making, with nothing escaped.
pub(super) fn verbatim(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    outcome(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

fn outcome(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Tells the user something on stderr.
pub(super) fn note(line: impl Display) {
    let _ = io::stderr().write_all((one_line(&line.to_string()) + "\n").as_bytes());
}
