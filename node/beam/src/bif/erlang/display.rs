//! Printing without an I/O server.

use std::io::{self, Write};

use trapline_builtins::blocking;
use trapline_builtins::guards::cost;
use trapline_builtins::unicode::{self, Encoding};
use trapline_term::{Atom, TermRef};

use crate::vm::{Fault, Result};

bifs! { "erlang":
    "display" / 1 => sliced display,
    "display_string" / 2 => sliced display_string,
}

/// Both the printing and a full pipe can take long.
async fn display(term: TermRef<'_>) -> bool {
    let term = cost::copy(term);
    // As in OTP, output that has nowhere to go is no error.
    blocking(move || _ = io::stdout().write_all(format!("{term}\n").as_bytes())).await;
    true
}

async fn display_string(device: Atom, text: TermRef<'_>) -> Result<'_, bool> {
    let mut out: Box<dyn Write + Send> = match device.as_str() {
        "stdout" => Box::new(io::stdout()),
        "stderr" => Box::new(io::stderr()),
        _ => return Err(Fault::Badarg),
    };
    let bytes = match text.to_binary() {
        Some(bytes) => bytes,
        None => (unicode::characters_to_binary(text, Encoding::Utf8, Encoding::Utf8).await)
            .or(Err(Fault::Badarg))?,
    };
    blocking(move || _ = out.write_all(&bytes).and_then(|()| out.flush())).await;
    Ok(true)
}
