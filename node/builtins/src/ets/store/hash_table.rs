//! A hash table whose order never changes, and that resizes one bucket at a time.
//!
//! Keys are ordered by their hash, and each bucket holds one sorted run of that order. Growing cuts
//! a run in two, and shrinking joins two, so neither reorders anything. A scan can therefore go on
//! from any key, even a deleted one, whatever has happened to the table since.
//!
//! This is linear hashing on the hash's leading bits. A bucket's index is those bits reversed, which
//! puts the upper half of a cut run at the end of the array.

use std::hash::BuildHasher;
use std::iter::successors;

use foldhash::quality::FixedState;
use trapline_term::{TermRef, atom_hash};

use super::Schema;
use super::group::Group;

/// The table grows above this many keys a bucket, and shrinks below one.
const MAX_LOAD: usize = 4;

pub(super) struct HashTable {
    schema: Schema,
    /// Never empty.
    buckets: Vec<Vec<Entry>>,
    keys: usize,
}

struct Entry {
    hash: u64,
    group: Group,
}

/// Where a key is, or would go.
struct Position {
    hash: u64,
    bucket: usize,
    at: Result<usize, usize>,
}

/// Atoms come in the order in which OTP 27 lists a small table: by the low byte of their hash, downwards.
/// No order is promised, but programs come to rely on that one, since it is the same in every run.
/// RabbitMQ runs its boot steps in it, and fails to start in most others.
fn hash_of(key: TermRef<'_>) -> u64 {
    match key.as_atom().map(atom_hash) {
        Some(hash) => u64::from(!hash) << 56 | FixedState::default().hash_one(hash) >> 8,
        None => FixedState::default().hash_one(key),
    }
}

impl HashTable {
    pub(super) fn new(schema: Schema) -> Self {
        Self { schema, buckets: vec![Vec::new()], keys: 0 }
    }

    pub(super) fn get(&self, key: TermRef<'_>) -> Option<&Group> {
        let Position { bucket, at, .. } = self.find(key);
        Some(&self.buckets[bucket][at.ok()?].group)
    }

    pub(super) fn get_mut(&mut self, key: TermRef<'_>) -> Option<&mut Group> {
        let Position { bucket, at, .. } = self.find(key);
        Some(&mut self.buckets[bucket][at.ok()?].group)
    }

    /// Adds a group whose key is new.
    pub(super) fn add(&mut self, group: Group) {
        let Position { hash, bucket, at: Ok(at) | Err(at) } =
            self.find(self.schema.key(group.first()));
        self.buckets[bucket].insert(at, Entry { hash, group });
        self.keys += 1;
        if self.keys > MAX_LOAD * self.buckets.len() {
            self.grow();
        }
    }

    pub(super) fn remove(&mut self, key: TermRef<'_>) -> Option<Group> {
        let Position { bucket, at, .. } = self.find(key);
        let entry = self.buckets[bucket].remove(at.ok()?);
        self.keys -= 1;
        if self.buckets.len() > self.keys.max(1) {
            self.shrink();
        }
        Some(entry.group)
    }

    /// The groups in order, from `key` on.
    pub(super) fn groups_from<'a>(
        &'a self,
        key: Option<TermRef<'_>>,
    ) -> impl Iterator<Item = &'a Group> + use<'a> {
        let start = Position { hash: 0, bucket: 0, at: Err(0) };
        let Position { hash, at: Ok(at) | Err(at), .. } = key.map_or(start, |key| self.find(key));
        successors(Some(hash), |&hash| self.run_of(hash).1.checked_add(1))
            .flat_map(|hash| &self.buckets[self.run_of(hash).0])
            .skip(at)
            .map(|entry| &entry.group)
    }

    /// The groups in a bucket, or else the number of buckets.
    pub(super) fn bucket(&self, index: usize) -> Result<impl Iterator<Item = &Group>, usize> {
        Ok(self.buckets.get(index).ok_or(self.buckets.len())?.iter().map(|entry| &entry.group))
    }

    pub(super) fn into_groups(self) -> impl Iterator<Item = Group> {
        self.buckets.into_iter().flatten().map(|entry| entry.group)
    }

    fn find(&self, key: TermRef<'_>) -> Position {
        let hash = hash_of(key);
        let (bucket, _) = self.run_of(hash);
        let at = self.buckets[bucket].binary_search_by(|entry| {
            entry.hash.cmp(&hash).then_with(|| self.schema.key(entry.group.first()).cmp(&key))
        });
        Position { hash, bucket, at }
    }

    /// The bucket for a hash, and the last hash that it is for.
    fn run_of(&self, hash: u64) -> (usize, u64) {
        let width = self.buckets.len().next_power_of_two();
        let index = hash.reverse_bits() as usize & (width - 1);
        let is_cut = (index | (width / 2)) < self.buckets.len();
        let width = if is_cut { width } else { width / 2 };
        (index & (width - 1), hash | (u64::MAX >> width.ilog2()))
    }

    /// The bucket that the one at `index` is cut from.
    fn lower_half(&mut self, index: usize) -> &mut Vec<Entry> {
        &mut self.buckets[index - (1 << index.ilog2())]
    }

    fn grow(&mut self) {
        let index = self.buckets.len();
        let first_hash = (index as u64).reverse_bits();
        let lower = self.lower_half(index);
        let upper = lower.split_off(lower.partition_point(|entry| entry.hash < first_hash));
        lower.shrink_to_fit();
        self.buckets.push(upper);
    }

    fn shrink(&mut self) {
        let upper = self.buckets.pop().unwrap_or_default();
        self.lower_half(self.buckets.len()).extend(upper);
        if self.buckets.len() < self.buckets.capacity() / 4 {
            self.buckets.shrink_to(2 * self.buckets.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use trapline_term::{Atom, Term};

    use super::*;
    use crate::ets::Kind;

    #[test]
    fn atoms_come_as_otp_27_lists_them() {
        let listed = ["ia", "ea", "bar", "ra", "h", "a", "foo", "database", "pre_boot", "ka", "ja"];
        let schema = Schema { kind: Kind::Set, key_position: 1 };
        let mut table = HashTable::new(schema);
        for name in std::collections::BTreeSet::from(listed) {
            table.add(Group::One(Term::tuple([Atom::new(name).unwrap().into()])));
        }
        let keys = table.groups_from(None).map(|group| schema.key(group.first()).to_string());
        assert_eq!(keys.collect::<Vec<_>>(), listed);
    }
}
