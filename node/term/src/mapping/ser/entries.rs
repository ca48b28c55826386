//! Writing a map, in which no key may come twice.

use std::ops::Range;

use serde::ser::{self, Serialize};

use super::Result;
use super::compound::Compound;
use crate::EncodeError;
use crate::etf::{self, Limits, tag};

/// A map that is being written.
///
/// A collection's keys differ. But serde puts an enum's tag before them, and joins flattened fields
/// into one map, whose length it then doesn't know. The reader would refuse a key that came twice.
pub(in crate::mapping) struct Entries<'s, 'a> {
    map: Compound<'s, 'a>,
    first: Range<usize>,
    /// The later keys, if the map's length is unknown.
    later: Option<Vec<Range<usize>>>,
}

impl<'s, 'a> Entries<'s, 'a> {
    pub(super) fn new(map: Compound<'s, 'a>, len: Option<usize>) -> Self {
        Self { map, first: 0..0, later: len.is_none().then(Vec::new) }
    }
}

impl ser::SerializeMap for Entries<'_, '_> {
    type Ok = ();
    type Error = EncodeError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        let serializer = &mut *self.map.serializer;
        let (start, outer) =
            (serializer.out.len(), std::mem::replace(&mut serializer.in_key, true));
        serializer.part(key)?;
        serializer.in_key = outer;
        serializer.note_key(start);
        let (out, key) = (&serializer.out, start..serializer.out.len());
        if self.first.is_empty() {
            self.first = key;
        } else if out[self.first.clone()] == out[key.clone()] {
            return Err(repeated(&out[key]));
        } else if let Some(later) = &mut self.later {
            later.push(key);
        }
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.map.element(value)
    }

    fn end(self) -> Result {
        let out = &self.map.serializer.out;
        let mut keys: Vec<_> = self.later.into_iter().flatten().map(|key| &out[key]).collect();
        keys.sort_unstable();
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(repeated(pair[0])),
            None => self.map.end_map(),
        }
    }
}

#[cold]
fn repeated(key: &[u8]) -> EncodeError {
    match etf::decode(&[&[tag::VERSION], key].concat(), Limits::default()) {
        Ok(key) => repeated_key(format_args!("{key:.60}")),
        Err(error) => ser::Error::custom(error),
    }
}

#[cold]
pub(super) fn repeated_key(key: impl std::fmt::Display) -> EncodeError {
    ser::Error::custom(format_args!(
        "the key {key} comes twice in one map; rename the tag or the flattened field"
    ))
}
