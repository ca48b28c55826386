//! Bounding the memory that decoded terms take.
//!
//! The limit on an encoding's size doesn't do that: one byte can stand for a list's cell, and
//! compression makes it a thousand.

use super::Limits;
use super::read::{MIN_SHARED_BYTES, Token};
use crate::DecodeError;

const WORD: usize = size_of::<u64>();
/// What the decoder holds for each level of nesting, with some slack for a growing vector.
const LEVEL: usize = 4 * WORD;
/// The size of a node in serde's tree.
const COPIED_PART: usize = 4 * WORD;

/// What is left for the terms of one encoding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) limit: usize,
    left: usize,
}

impl Budget {
    #[inline]
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limit: limits.max_decoded_size, left: limits.max_decoded_size }
    }

    /// Pays for a token that is `depth` terms deep. A header pays for all its slots, so a list that
    /// is too long is refused before any of it is built.
    #[inline]
    pub(crate) fn spend(&mut self, token: &Token<'_>, depth: usize) -> Result<(), DecodeError> {
        self.take(words(token).saturating_mul(WORD), depth)
    }

    /// Pays for a token's parts in the tree that serde builds for an untagged or flattened type.
    pub(crate) fn spend_on_copy(&mut self, token: &Token<'_>) -> Result<(), DecodeError> {
        let parts = if let Token::String(bytes) = token { bytes.len() } else { token.parts() };
        self.take(parts.saturating_mul(COPIED_PART), 0)
    }

    #[inline]
    fn take(&mut self, bytes: usize, depth: usize) -> Result<(), DecodeError> {
        self.left = (self.left.checked_sub(bytes))
            .filter(|left| depth <= left / LEVEL)
            .ok_or(DecodeError::TooLargeDecoded { limit: self.limit })?;
        Ok(())
    }
}

/// The words that a token takes in a heap, rounded up where that keeps this simple. A part that waits
/// for the last of its term also takes one on the builder's stack.
#[inline]
fn words(token: &Token<'_>) -> usize {
    match token {
        Token::Atom(_) => 0,
        Token::Int(value) if i32::try_from(*value).is_ok() => 0,
        Token::Int(_) | Token::Float(_) => 2,
        Token::Pid(_) | Token::Port(_) | Token::Export(_) => 3,
        Token::Ref(_) => 5,
        Token::BigInt { magnitude, .. } => 1 + magnitude.len().div_ceil(WORD),
        Token::Binary(bytes, _) | Token::Bitstring { bytes, .. } => {
            2 + bytes.len().min(MIN_SHARED_BYTES).div_ceil(WORD)
        }
        Token::String(bytes) => 2 * bytes.len(),
        Token::List(len) => len.saturating_mul(3).saturating_sub(1),
        Token::Tuple(_) | Token::Map(_) => token.parts().saturating_mul(2).max(1),
        Token::Fun(_, captured) => 20 + captured,
        Token::Record(head) => 12 + 2 * head.fields.len(),
    }
}
