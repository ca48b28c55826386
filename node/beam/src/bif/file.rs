//! The module `file`, which is OTP's own but for this. It runs on [`prim_file`](super::prim_file).

use trapline_term::{Atom, atom};

bifs! { "file":
    "native_name_encoding" / 0 => pure encoding,
}

fn encoding() -> Atom {
    atom!("utf8")
}
