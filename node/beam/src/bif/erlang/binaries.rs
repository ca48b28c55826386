//! Parts of binaries.

use trapline_term::TermRef;
use trapline_term::heap::Raw;

use crate::bif::binary::{cut, part_2, part_3};
use crate::vm::Context;

bifs! { "erlang":
    "binary_part" / 2 => plain part_2,
    "binary_part" / 3 => plain part_3,
    "split_binary" / 2 => plain split,
}

fn split<'h>(
    cx: &mut Context<'h>,
    bits: TermRef<'h>,
    at: usize,
) -> Option<(TermRef<'h>, TermRef<'h>)> {
    let rest = bits.as_bits()?.len.checked_sub((at as u64).checked_mul(8)?)?;
    Some((cut(cx, bits, 0..at), cx.heap.slice(bits, at, rest)))
}
