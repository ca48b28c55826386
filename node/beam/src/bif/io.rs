//! The module `io`, which is OTP's own but for this.

use trapline_term::{Atom, atom};

use crate::vm::Context;

bifs! { "io":
    "printable_range" / 0 => plain printable_range,
}

fn printable_range(cx: &mut Context<'_>) -> Atom {
    if cx.emulator().is_some_and(|it| it.prints_unicode) {
        atom!("unicode")
    } else {
        atom!("latin1")
    }
}
