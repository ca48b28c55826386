//! The module `os`, but for its clocks.

mod command;
mod environment;

use trapline_term::Term;

use crate::native::Chars;

natives! { "os":
    "getpid" / 0 => pure pid,
}

fn pid() -> Chars<String> {
    Chars(std::process::id().to_string())
}

/// The characters of what another program wrote: UTF-8 if it is that, and otherwise its bytes.
fn text_of(bytes: &[u8]) -> Term {
    let latin1 = || Term::list(bytes.iter().map(|&byte| byte.into()));
    str::from_utf8(bytes).map_or_else(|_| latin1(), Term::charlist)
}
