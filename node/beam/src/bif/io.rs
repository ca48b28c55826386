//! The module `io`, which is OTP's own but for this. Its servers are among the node's services.

use trapline_term::{Atom, atom};

bifs! { "io":
    "printable_range" / 0 => pure printable_range,
}

fn printable_range() -> Atom {
    atom!("latin1")
}
