//! The rows that have one key.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use trapline_term::Term;

/// Numbers a key's rows in the order they came. A row keeps its serial while others come and go, so
/// a scan can stop among them.
pub(in crate::ets) type Serial = u64;

/// Never empty. Only bags have `Many`.
pub(super) enum Group {
    /// Its serial is 0.
    One(Term),
    #[expect(clippy::box_collection, reason = "keeps each entry of a set small")]
    Many(Box<BTreeMap<Serial, Term>>),
}

impl Group {
    pub(super) fn first(&self) -> &Term {
        match self {
            Self::One(row) => row,
            Self::Many(rows) => rows.values().next().expect("a group is never empty"),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Many(rows) => rows.len(),
        }
    }

    /// The rows with these serials, oldest first.
    pub(super) fn rows<R: RangeBounds<Serial>>(
        &self,
        serials: R,
    ) -> impl DoubleEndedIterator<Item = (Serial, &Term)> + use<'_, R> {
        let (one, many) = match self {
            Self::One(row) => (serials.contains(&0).then_some((0, row)), None),
            Self::Many(rows) => (None, Some(rows.range(serials))),
        };
        one.into_iter().chain(many.into_iter().flatten().map(|(&serial, row)| (serial, row)))
    }

    pub(super) fn into_rows(self) -> impl Iterator<Item = Term> {
        let (one, many) = match self {
            Self::One(row) => (Some(row), BTreeMap::new()),
            Self::Many(rows) => (None, *rows),
        };
        one.into_iter().chain(many.into_values())
    }

    pub(super) fn get_mut(&mut self, serial: Serial) -> Option<&mut Term> {
        match self {
            Self::One(row) => (serial == 0).then_some(row),
            Self::Many(rows) => rows.get_mut(&serial),
        }
    }

    pub(super) fn push(&mut self, row: Term) {
        match self {
            Self::One(first) => *self = Self::Many(Box::new([(0, first.clone()), (1, row)].into())),
            Self::Many(rows) => {
                let serial = rows.last_key_value().map_or(0, |(last, _)| last + 1);
                rows.insert(serial, row);
            }
        }
    }

    /// Takes out a row, unless it is the only one.
    pub(super) fn remove_unless_last(&mut self, serial: Serial) -> Option<Term> {
        match self {
            Self::Many(rows) if rows.len() > 1 => rows.remove(&serial),
            _ => None,
        }
    }
}
