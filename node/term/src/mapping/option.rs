//! Telling `Some(None)` from `None`.
//!
//! `Some(x)` is just `X`, so an `X` that would read as `None` needs a mark. In bytes that is a list of
//! no elements whose tail is `X`: to Erlang, the same term as `X`. A term has no room for such a mark,
//! and two keys must differ as terms, so there it is `{'$some', X}`.

use crate::etf::tag;

pub(super) const HIDDEN_MARK: &[u8] = &[tag::LIST, 0, 0, 0, 0];
pub(super) const VISIBLE_MARK: &[u8] = b"\x68\x02\x77\x05$some";

/// Whether a `Some` of the term that `bytes` start with needs a mark.
#[inline]
pub(super) fn needs_mark(bytes: &[u8]) -> bool {
    [b"\x77\x09undefined", &b"\x77\x03nil"[..], HIDDEN_MARK, VISIBLE_MARK]
        .iter()
        .any(|start| bytes.starts_with(start))
}

/// What follows the mark that `bytes` start with, if they do.
#[inline]
pub(super) fn unmarked(bytes: &[u8]) -> Option<&[u8]> {
    let rest = bytes.strip_prefix(HIDDEN_MARK).or_else(|| bytes.strip_prefix(VISIBLE_MARK))?;
    needs_mark(rest).then_some(rest)
}
