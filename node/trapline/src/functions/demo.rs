//! Processes to try the command line on.

use std::io::{self, Write};

use crate::{Process, Term, blocking, process};

/// Prints each message as a line on stdout. The write is made off the schedulers, so a reader that
/// stalls holds up this process only.
#[process(name = "demo:print")]
async fn print(p: Process<Term>) -> io::Result<()> {
    loop {
        let message = p.receive().await;
        blocking(move || io::stdout().write_all(format!("{message}\n").as_bytes())).await?;
    }
}
