//! Making and changing maps.
//!
//! A map of up to 32 entries is a *leaf*: its keys in order, then their values. A larger one is a
//! B-tree of leaves, so a change copies one path and shares the rest. Keeping the keys in order,
//! rather than hashing them, lets maps be compared, printed and encoded without sorting.
//!
//! Removing drops empty nodes and never merges others. The height still follows the logarithm of
//! the number of insertions, since only a full node splits.

use smallvec::SmallVec;

use super::word::Kind;
use super::{Alloc, Raw, TermRef};
use crate::map::{Map, Node, child_for, position_in};

/// The most entries that an [`Alloc::leaf`] has.
pub const LARGEST_LEAF: usize = 32;
const MOST_CHILDREN: usize = 16;

type Terms<'h> = SmallVec<[TermRef<'h>; 36]>;

/// Makes a map of entries that are in order and all different. `object` makes one node.
pub(super) fn build<T: Copy>(
    entries: &[[T; 2]],
    count: impl Fn(usize) -> T,
    mut object: impl FnMut(Kind, &[T]) -> T,
) -> T {
    let mut leaf = |entries: &[[T; 2]]| {
        let columns = [0, 1].into_iter().flat_map(|at| entries.iter().map(move |entry| entry[at]));
        object(Kind::Map, &columns.collect::<SmallVec<[T; 16]>>())
    };
    if entries.len() <= LARGEST_LEAF {
        return leaf(entries);
    }
    let leaves = entries.chunks(LARGEST_LEAF).map(|chunk| (chunk[0][0], leaf(chunk), chunk.len()));
    stack(leaves.collect(), count, object)
}

/// Puts branches over nodes, of which each comes with its least key and its size.
fn stack<T: Copy>(
    mut level: Vec<(T, T, usize)>,
    count: impl Fn(usize) -> T,
    mut object: impl FnMut(Kind, &[T]) -> T,
) -> T {
    while level.len() > 1 {
        let parent = |nodes: &[(T, T, usize)]| {
            let len = nodes.iter().map(|node| node.2).sum();
            let mut parts = vec![count(len)];
            parts.extend(nodes.iter().map(|node| node.0).chain(nodes.iter().map(|node| node.1)));
            (nodes[0].0, object(Kind::Tree, &parts), len)
        };
        level = level.chunks(MOST_CHILDREN).map(parent).collect();
    }
    level[0].1
}

/// Sorts entries by key, and keeps the last of those with the same key.
pub(super) fn normalize<'h, T: Copy>(
    entries: &mut [[T; 2]],
    key: impl Fn(T) -> TermRef<'h>,
) -> &[[T; 2]] {
    entries.sort_by(|a, b| key(a[0]).cmp(&key(b[0])));
    let mut kept = 0;
    for at in 0..entries.len() {
        if entries.get(at + 1).is_none_or(|next| key(next[0]) != key(entries[at][0])) {
            entries[kept] = entries[at];
            kept += 1;
        }
    }
    &entries[..kept]
}

/// A node after an insertion.
enum Grown<'h> {
    Same,
    One(TermRef<'h>),
    /// With the least key of the second between them.
    Split(TermRef<'h>, TermRef<'h>, TermRef<'h>),
}

fn count<'h>(len: usize) -> TermRef<'h> {
    TermRef::from_small(len as i64).expect("a map fits in memory")
}

fn node(term: TermRef<'_>) -> Map<'_> {
    term.as_map().expect("a tree's children are maps")
}

impl<'h> Alloc<'h> {
    /// A map of keys with their values. A key that repeats has its last value.
    pub fn map(&mut self, entries: &mut [[TermRef<'h>; 2]]) -> TermRef<'h> {
        let entries = normalize(entries, |key| key);
        build(entries, count, |kind, parts| self.object(kind, &[parts]))
    }

    /// A map of up to [`LARGEST_LEAF`] entries, which are in order and all different.
    pub fn leaf(&mut self, entries: &[[TermRef<'h>; 2]]) -> TermRef<'h> {
        build(entries, count, |kind, parts| self.object(kind, &[parts]))
    }

    /// One map of [leaves](Alloc::leaf) that are in order. With these two, a large map can be made
    /// a piece at a time.
    ///
    /// # Panics
    /// If there are none, or one is an empty map or no map.
    pub fn join(&mut self, leaves: &[TermRef<'h>]) -> TermRef<'h> {
        if let [only] = *leaves {
            return only;
        }
        let leaves =
            leaves.iter().map(|&leaf| (node(leaf).run_from(0).0[0], leaf, node(leaf).len()));
        stack(leaves.collect(), count, |kind, parts| self.object(kind, &[parts]))
    }

    /// `map` with `value` for `key`.
    pub fn put(&mut self, map: Map<'h>, key: TermRef<'h>, value: TermRef<'h>) -> TermRef<'h> {
        match self.insert(map, key, value) {
            Grown::Same => map.term(),
            Grown::One(map) => map,
            Grown::Split(low, middle, high) => self.branch(&[middle, middle], &[low, high]),
        }
    }

    /// `map` without `key`, and the value that it had, if it had one.
    pub fn remove(&mut self, map: Map<'h>, key: TermRef<'h>) -> Option<(TermRef<'h>, TermRef<'h>)> {
        match map.node() {
            Node::Leaf { keys, values } => {
                let at = position_in(keys, key)?;
                let rest = [&keys[..at], &keys[at + 1..], &values[..at], &values[at + 1..]];
                Some((self.object(Kind::Map, &rest), values[at]))
            }
            Node::Branch { keys, children } => {
                let at = child_for(keys, key);
                let (child, value) = self.remove(node(children[at]), key)?;
                let (before, after, len) = (&children[..at], &children[at + 1..], map.len() - 1);
                let map = match (node(child).is_empty(), before, after) {
                    (_, [], []) => child,
                    (true, [only], []) | (true, [], [only]) => *only,
                    (true, ..) => {
                        let parts = [&[count(len)], &keys[..at], &keys[at + 1..], before, after];
                        self.object(Kind::Tree, &parts)
                    }
                    (false, ..) => {
                        self.object(Kind::Tree, &[&[count(len)], keys, before, &[child], after])
                    }
                };
                Some((map, value))
            }
        }
    }

    fn insert(&mut self, map: Map<'h>, key: TermRef<'h>, value: TermRef<'h>) -> Grown<'h> {
        match map.node() {
            Node::Leaf { keys, values } => match position_in(keys, key) {
                Some(at) if values[at].is_same(value) => Grown::Same,
                Some(at) => {
                    let parts = [keys, &values[..at], &[value], &values[at + 1..]];
                    Grown::One(self.object(Kind::Map, &parts))
                }
                None => {
                    let at = keys.partition_point(|other| *other < key);
                    let (keys, values) =
                        (spliced(keys, at, &[key], 0), spliced(values, at, &[value], 0));
                    self.fit(&keys, &values, LARGEST_LEAF, |this, keys, values| {
                        this.object(Kind::Map, &[keys, values])
                    })
                }
            },
            Node::Branch { keys, children } => {
                let at = child_for(keys, key);
                match self.insert(node(children[at]), key, value) {
                    Grown::Same => Grown::Same,
                    Grown::One(child) => {
                        let len = count(map.len() + node(child).len() - node(children[at]).len());
                        let parts = [&[len], keys, &children[..at], &[child], &children[at + 1..]];
                        Grown::One(self.object(Kind::Tree, &parts))
                    }
                    Grown::Split(low, middle, high) => {
                        let keys = spliced(keys, at + 1, &[middle], 0);
                        let children = spliced(children, at, &[low, high], 1);
                        self.fit(&keys, &children, MOST_CHILDREN, Self::branch)
                    }
                }
            }
        }
    }

    /// One node, or two if there are more than `most` keys.
    fn fit(
        &mut self,
        keys: &[TermRef<'h>],
        rest: &[TermRef<'h>],
        most: usize,
        make: impl Fn(&mut Self, &[TermRef<'h>], &[TermRef<'h>]) -> TermRef<'h>,
    ) -> Grown<'h> {
        if keys.len() <= most {
            return Grown::One(make(self, keys, rest));
        }
        let half = keys.len() / 2;
        let low = make(self, &keys[..half], &rest[..half]);
        Grown::Split(low, keys[half], make(self, &keys[half..], &rest[half..]))
    }

    fn branch(&mut self, keys: &[TermRef<'h>], children: &[TermRef<'h>]) -> TermRef<'h> {
        let len = count(children.iter().map(|child| node(*child).len()).sum());
        self.object(Kind::Tree, &[&[len], keys, children])
    }
}

/// `terms` with `new` in place of the `replaced` ones from `at`.
fn spliced<'h>(
    terms: &[TermRef<'h>],
    at: usize,
    new: &[TermRef<'h>],
    replaced: usize,
) -> Terms<'h> {
    let mut all = Terms::from_slice(&terms[..at]);
    all.extend_from_slice(new);
    all.extend_from_slice(&terms[at + replaced..]);
    all
}
