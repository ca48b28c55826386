//! Reading maps. `heap/map_tree.rs` says how they are laid out.

use std::fmt;

use crate::heap::Raw;
use crate::{TermRef, order};

type Terms<'h> = &'h [TermRef<'h>];

/// A map's entries.
#[derive(Clone, Copy)]
pub struct Map<'h> {
    term: TermRef<'h>,
    /// A branch has an odd number of them, since its size comes first.
    parts: Terms<'h>,
}

pub(crate) enum Node<'h> {
    /// The keys are in ascending order.
    Leaf { keys: Terms<'h>, values: Terms<'h> },
    /// Each key but the first lies above all in the child before it, and none in its own is lower.
    Branch { keys: Terms<'h>, children: Terms<'h> },
}

/// Where `key` is among a leaf's keys.
#[inline]
pub(crate) fn position_in(keys: Terms<'_>, key: TermRef<'_>) -> Option<usize> {
    match key.is_simple() {
        true => keys.iter().position(|other| other.is_same(key)),
        false => keys.binary_search_by(|other| order::exact(*other, key)).ok(),
    }
}

/// The child of a branch that `key` belongs in.
#[inline]
pub(crate) fn child_for(keys: Terms<'_>, key: TermRef<'_>) -> usize {
    keys[1..].partition_point(|other| order::exact(*other, key).is_le())
}

impl<'h> Map<'h> {
    #[inline]
    pub(crate) fn new(term: TermRef<'h>, parts: Terms<'h>) -> Self {
        Self { term, parts }
    }

    #[inline]
    pub(crate) fn node(self) -> Node<'h> {
        let half = self.parts.len() / 2;
        match self.parts.len() % 2 {
            0 => Node::Leaf { keys: &self.parts[..half], values: &self.parts[half..] },
            _ => Node::Branch { keys: &self.parts[1..=half], children: &self.parts[half + 1..] },
        }
    }

    /// The map as a term.
    #[inline]
    pub fn term(&self) -> TermRef<'h> {
        self.term
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        match self.node() {
            Node::Leaf { keys, .. } => keys.len(),
            Node::Branch { .. } => self.parts[0].as_small().unwrap_or_default() as usize,
        }
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The value of a key: an [`Atom`](crate::Atom), a `&Term` or a [`TermRef`].
    ///
    /// ```
    /// # use trapline_term as trapline;
    /// use trapline::{Term, atom};
    ///
    /// let term: Term = "#{port => 7373}".parse()?;
    /// let port = term.as_map().and_then(|map| map.get(atom!("port"))?.as_int());
    /// assert_eq!(port, Some(7373));
    /// # Ok::<(), trapline_term::ParseError>(())
    /// ```
    #[inline]
    pub fn get<'k>(&self, key: impl Into<TermRef<'k>>) -> Option<TermRef<'h>> {
        let (key, mut map) = (key.into(), *self);
        loop {
            match map.node() {
                Node::Leaf { keys, values } => return Some(values[position_in(keys, key)?]),
                Node::Branch { keys, children } => map = children[child_for(keys, key)].as_map()?,
            }
        }
    }

    /// The keys with their values, in no promised order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (TermRef<'h>, TermRef<'h>)> + use<'h> {
        Entries { map: *self, next: 0, run: (&[], &[]) }
    }

    /// The keys and values from the entry `index` to the end of its leaf, in ascending order. They
    /// are empty at the map's end.
    pub(crate) fn run_from(mut self, mut index: usize) -> (Terms<'h>, Terms<'h>) {
        'descend: loop {
            match self.node() {
                Node::Leaf { keys, values } => return (&keys[index..], &values[index..]),
                Node::Branch { children, .. } => {
                    for child in children.iter().filter_map(|child| child.as_map()) {
                        if index < child.len() {
                            self = child;
                            continue 'descend;
                        }
                        index -= child.len();
                    }
                    return (&[], &[]);
                }
            }
        }
    }
}

struct Entries<'h> {
    map: Map<'h>,
    next: usize,
    run: (Terms<'h>, Terms<'h>),
}

impl<'h> Iterator for Entries<'h> {
    type Item = (TermRef<'h>, TermRef<'h>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.run.0.is_empty() {
            self.run = self.map.run_from(self.next);
        }
        let entry = (*self.run.0.split_off_first()?, *self.run.1.split_off_first()?);
        self.next += 1;
        Some(entry)
    }

    /// Takes logarithmic time, so that an iteration can be resumed from a number.
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.next += skipped.min(self.len());
        self.run = (&[], &[]);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.map.len() - self.next;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Entries<'_> {}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
