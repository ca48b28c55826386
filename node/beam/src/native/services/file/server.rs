//! The process that serves a file that isn't `raw`.
//!
//! A stop must leave it running for as long as the file's owner does. It is spawned from a fun, so
//! nothing would tell it from other processes. So the node serves one small function that it calls as
//! it starts, and names it there, which `ps` shows too.

use trapline_term::view::List;
use trapline_term::{Atom, TermRef, atom};

use crate::native::Context;

/// What a file that gives lists reads ahead, since it is read a few bytes at a time.
const READ_AHEAD: u32 = 4096;

natives! { "file_io_server":
    "maybe_add_read_ahead" / 2 => plain start,
}

fn start<'h>(cx: &mut Context<'h>, form: Atom, modes: List<'h>) -> TermRef<'h> {
    cx.guest.show_as((atom!("file_io_server"), atom!("server_loop"), 1));
    let rules_it_out = |mode: TermRef<'_>| {
        let name = mode.as_tuple().and_then(|parts| parts.first().copied()).unwrap_or(mode);
        let name = name.as_atom().map(|name| name.as_str());
        matches!(name, Some("read_ahead" | "append" | "exclusive" | "write"))
    };
    if form == atom!("binary") || modes.clone().any(rules_it_out) {
        return modes.rest();
    }
    let read_ahead = cx.make((atom!("read_ahead"), READ_AHEAD));
    cx.heap.list([read_ahead], modes.rest())
}
