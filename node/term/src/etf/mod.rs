//! Erlang's external term format: what `term_to_binary` writes.
//!
//! [`encode`] and [`decode`] work on terms, and [`Encoder`] and [`Decoder`] do the same in slices.
//! [`to_vec`], [`from_slice`] and [`from_vec`] go straight between Rust values and bytes.

pub(crate) mod budget;
pub(crate) mod decode;
pub(crate) mod encode;
pub mod envelope;
pub(crate) mod inflate;
pub(crate) mod notes;
pub(crate) mod read;
pub(crate) mod rope;
pub(crate) mod tag;
pub(crate) mod write;

pub use crate::mapping::call::{Call, CallFrom, EncodedPart, EncodedTerm};
pub use crate::mapping::{
    from_slice, from_term, from_vec, term_to_spliced, to_noted, to_spliced, to_term, to_vec,
};
pub use decode::{Decoder, decode};
pub use encode::{Encoder, encode};
pub use notes::strip_notes;
pub use rope::{Rope, Splices};

/// A unit of fuel pays for one term, or for this many bytes of one.
pub const BYTES_PER_FUEL: usize = 64;

/// How much a decoder accepts, and an encoder of Rust values produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most bytes in an encoding, once inflated. The default is the format's own 4 GiB.
    pub max_size: usize,
    /// The most bytes of memory for the terms that are decoded from one encoding, apart from the
    /// contents of large binaries. A byte of input can stand for 16 of a term. The default is no limit.
    pub max_decoded_size: usize,
    /// How deeply a Rust value may nest, since serde recurses. The default is 1,024. Terms may nest
    /// to any depth, inside a Rust value too.
    pub max_depth: usize,
}

impl Default for Limits {
    #[inline]
    fn default() -> Self {
        Self { max_size: u32::MAX as usize, max_decoded_size: usize::MAX, max_depth: 1024 }
    }
}
