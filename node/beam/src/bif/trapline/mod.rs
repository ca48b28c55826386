//! The module `trapline`: BIFs that the node's own code calls, and that OTP doesn't have.

mod process_functions;
mod resolve;

use trapline_term::TermRef;

use crate::vm::Context;

bifs! { "trapline":
    "writable" / 0 => plain writable,
}

fn writable<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    cx.heap.writable()
}
