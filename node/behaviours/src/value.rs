//! Items of streams and topics as bytes.
//!
//! They travel as binaries inside messages of ours. A mailbox would drop one that it couldn't read,
//! and this way its reader is told.

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::Node;
use trapline_runtime::internal::behaviours::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::behaviours::{core, decoding};
use trapline_term::{Binary, DecodeError, EncodeError, etf};

pub(crate) type Decode<T> = fn(&Node, &[u8]) -> Result<T, DecodeError>;

pub(crate) fn encode<T: Serialize>(node: &Node, value: &T) -> Result<Binary, EncodeError> {
    let mut bytes = etf::to_noted(value, core(node).limits())?;
    reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
    // Queues are bounded by their items' lengths.
    bytes.shrink_to_fit();
    Ok(bytes.into())
}

pub(crate) fn decode<T: DeserializeOwned>(node: &Node, bytes: &[u8]) -> Result<T, DecodeError> {
    reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
    decoding(node, || etf::from_slice(bytes, core(node).limits()))
}
