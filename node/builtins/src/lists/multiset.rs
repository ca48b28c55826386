//! A multiset of terms, in which even hashing and comparing one term can be paused.

use std::hash::{BuildHasher, Hasher};
use std::task::{Poll, ready};

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use trapline_term::{Equality, Hashing, TermRef};

pub(crate) struct Multiset<'h> {
    /// Each distinct term and its count. The key is the term's hash, or on a collision the next free one.
    counts: HashMap<u64, (TermRef<'h>, usize)>,
    hasher: RandomState,
}

/// The search for one term's place in a [`Multiset`].
pub(crate) struct Lookup<'h> {
    pub(crate) term: TermRef<'h>,
    hashing: Hashing<'h>,
    hasher: <RandomState as BuildHasher>::Hasher,
    collisions: u64,
    candidate: Option<Equality<'h>>,
}

impl<'h> Multiset<'h> {
    /// A multiset that won't have to grow, which couldn't be paused, before it has `capacity` terms.
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { counts: HashMap::with_capacity(capacity), hasher: RandomState::default() }
    }

    pub(crate) fn look_up(&self, term: TermRef<'h>) -> Lookup<'h> {
        let (hashing, hasher) = (Hashing::new(term), self.hasher.build_hasher());
        Lookup { term, hashing, hasher, collisions: 0, candidate: None }
    }

    pub(crate) fn add(&mut self, lookup: &mut Lookup<'h>, fuel: &mut usize) -> Poll<()> {
        let key = ready!(self.key(lookup, fuel));
        self.counts.entry(key).or_insert((lookup.term, 0)).1 += 1;
        Poll::Ready(())
    }

    /// Takes one of the term out. Returns whether there was one.
    pub(crate) fn take(&mut self, lookup: &mut Lookup<'h>, fuel: &mut usize) -> Poll<bool> {
        let key = ready!(self.key(lookup, fuel));
        let Some((_, count @ 1..)) = self.counts.get_mut(&key) else { return Poll::Ready(false) };
        *count -= 1;
        Poll::Ready(true)
    }

    /// The key that the term is under, or would be.
    fn key(&self, lookup: &mut Lookup<'h>, fuel: &mut usize) -> Poll<u64> {
        ready!(lookup.hashing.step(&mut lookup.hasher, fuel));
        loop {
            let key = lookup.hasher.finish().wrapping_add(lookup.collisions);
            let Some(&(other, _)) = self.counts.get(&key) else { return Poll::Ready(key) };
            let equality = lookup.candidate.get_or_insert(Equality::exact(lookup.term, other));
            if ready!(equality.step(fuel)) {
                return Poll::Ready(key);
            }
            (lookup.candidate, lookup.collisions) = (None, lookup.collisions + 1);
        }
    }
}
