//! The module `prim_tty`.

use std::io::{self, IsTerminal};

use trapline_term::Atom;

// Elixir asks this to decide about colours.
bifs! { "prim_tty":
    "isatty" / 1 => pure isatty,
}

fn isatty(stream: Atom) -> Option<bool> {
    match stream.as_str() {
        "stdin" => Some(io::stdin().is_terminal()),
        "stdout" => Some(io::stdout().is_terminal()),
        "stderr" => Some(io::stderr().is_terminal()),
        _ => None,
    }
}
