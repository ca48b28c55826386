//! The bytes that a store keeps for an entity: `{Reminders, State}` in the external term format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trapline_runtime::Node;
use trapline_runtime::internal::behaviours::{core, decoding};
use trapline_store::Millis;
use trapline_term::{Binary, etf};

/// The most bytes that a store takes for one entity.
const LARGEST: usize = 256 << 20;

/// The time of a reminder that is a cast, which was unread when its entity moved.
pub(super) const CARRIED: Millis = 0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reminder {
    pub(super) name: String,
    pub(super) at: Millis,
    pub(super) every: Option<Millis>,
    /// It stays encoded until it is due, so one that no longer decodes doesn't take the state with it.
    pub(super) message: Binary,
}

/// How to write and read the state of a durable type.
pub(super) struct Codec<E> {
    pub(super) encode: Encode<E>,
    pub(super) decode: Decode<E>,
}

type Encode<E> = fn(&Node, &[Reminder], &E) -> Result<Vec<u8>, String>;
type Decode<E> = fn(&Node, Vec<u8>) -> Result<(Vec<Reminder>, E), String>;

impl<E: Serialize + DeserializeOwned> Codec<E> {
    pub(super) const SERDE: Self =
        Self { encode: |node, reminders, state| encode(node, &(reminders, state)), decode };
}

pub(super) fn encode(node: &Node, value: &impl Serialize) -> Result<Vec<u8>, String> {
    let limits = etf::Limits { max_size: LARGEST, ..core(node).limits() };
    etf::to_noted(value, limits).map_err(|error| error.to_string())
}

/// What has been stored was within the limits of its time, so today's don't refuse it for its size.
pub(super) fn decode<T: DeserializeOwned>(node: &Node, bytes: Vec<u8>) -> Result<T, String> {
    let limits = etf::Limits { max_depth: core(node).limits().max_depth, ..Default::default() };
    decoding(node, || etf::from_vec(bytes, limits)).map_err(|error| error.to_string())
}
