//! The byte that starts each encoded term.

pub(crate) const VERSION: u8 = 131;
pub(crate) const COMPRESSED: u8 = 80;

pub(crate) const SMALL_INT: u8 = 97;
pub(crate) const INT: u8 = 98;
pub(crate) const SMALL_BIG: u8 = 110;
pub(crate) const LARGE_BIG: u8 = 111;
pub(crate) const FLOAT: u8 = 70;
pub(crate) const SMALL_ATOM: u8 = 119;
pub(crate) const ATOM: u8 = 118;
pub(crate) const REF: u8 = 90;
pub(crate) const FUN: u8 = 112;
pub(crate) const EXPORT: u8 = 113;
pub(crate) const PORT: u8 = 120;
pub(crate) const PID: u8 = 88;
pub(crate) const SMALL_TUPLE: u8 = 104;
pub(crate) const LARGE_TUPLE: u8 = 105;
pub(crate) const RECORD: u8 = 67;
pub(crate) const MAP: u8 = 116;
pub(crate) const NIL: u8 = 106;
pub(crate) const STRING: u8 = 107;
pub(crate) const LIST: u8 = 108;
pub(crate) const BINARY: u8 = 109;
pub(crate) const BITSTRING: u8 = 77;

// Written only in an older minor version.
pub(crate) const TEXT_FLOAT: u8 = 99;
pub(crate) const LATIN1_ATOM: u8 = 100;

// Read, but never written.
pub(crate) const SMALL_LATIN1_ATOM: u8 = 115;
pub(crate) const ONE_WORD_REF: u8 = 101;
pub(crate) const OLD_REF: u8 = 114;
pub(crate) const OLD_PORT: u8 = 102;
pub(crate) const NARROW_PORT: u8 = 89;
pub(crate) const OLD_PID: u8 = 103;

/// Stands for a term that the format can't hold. Every decoder refuses it.
pub(crate) const UNENCODABLE: u8 = 0;
/// Not Erlang's: the index of a binary that travels beside the bytes, between a term and a Rust
/// value. Input from outside has nothing beside it, so there the tag is refused.
pub(crate) const ATTACHED: u8 = 1;
/// Not Erlang's: the start of the [notes](super::notes) that follow a term.
pub(crate) const NOTES: u8 = 2;
