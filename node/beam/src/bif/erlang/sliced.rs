//! The BIFs whose work grows with their input, and which Rust processes have too: `++` and `--`,
//! checksums, and the external term format.

use smallvec::SmallVec;
use trapline_builtins::bif::erlang;
use trapline_term::TermRef;

use crate::bif::lists::search;
use crate::vm::{Context, Result};

bifs! { "erlang":
    "++" / 2 => plain append | sliced erlang::append,
    "--" / 2 => computes erlang::subtract,
    "adler32" / 1 => computes erlang::adler32_1,
    "adler32" / 2 => computes erlang::adler32_2,
    "adler32_combine" / 3 => pure erlang::adler32_combine,
    "append" / 2 => plain append | sliced erlang::append,
    "binary_to_list" / 3 => computes erlang::binary_to_list_3,
    "binary_to_term" / 1 => computes erlang::binary_to_term_1,
    "binary_to_term" / 2 => computes erlang::binary_to_term_2,
    "crc32" / 1 => computes erlang::crc32_1,
    "crc32" / 2 => computes erlang::crc32_2,
    "crc32_combine" / 3 => pure erlang::crc32_combine,
    "external_size" / 1 => computes erlang::external_size_1,
    "external_size" / 2 => computes erlang::external_size_2,
    "length" / 1 => sliced erlang::length,
    "md5" / 1 => computes erlang::md5,
    "md5_final" / 1 => pure erlang::md5_final,
    "md5_init" / 0 => pure erlang::md5_init,
    "md5_update" / 2 => computes erlang::md5_update,
    "subtract" / 2 => computes erlang::subtract,
    "term_to_binary" / 1 => computes erlang::term_to_binary_1,
    "term_to_binary" / 2 => computes erlang::term_to_binary_2,
    "term_to_iovec" / 1 => computes erlang::term_to_iovec_1,
    "term_to_iovec" / 2 => computes erlang::term_to_iovec_2,
}

fn append<'h>(cx: &mut Context<'h>, list: TermRef<'h>, tail: TermRef<'h>) -> Result<'h> {
    let mut items = SmallVec::<[_; 32]>::new();
    search(list, |item| {
        items.push(item);
        false
    })?;
    Ok(cx.heap.list(items, tail))
}
