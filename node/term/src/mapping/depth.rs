//! Bounding serde's recursion.

/// Any thread's stack has room for this many levels. Deeper values get a stack of their own.
pub(super) const SHALLOW: usize = 64;
/// The stack that a level is given: several times what a build without optimisation takes.
pub(super) const STACK_PER_LEVEL: usize = 32 * 1024;

/// How much deeper a value may nest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Depth {
    pub(super) limit: usize,
    /// Indexed by `Layer`.
    left: [usize; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Layer {
    /// A tuple, list or map.
    Term,
    /// A `Some` or a newtype. It adds no level to the term, but does recurse, and in a type such as
    /// `struct Chain(Option<Box<Chain>>)` would do so without end.
    Wrapper,
}

impl Depth {
    #[inline]
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, left: [limit, limit.saturating_add(1).saturating_mul(2)] }
    }

    /// Goes one layer down, or returns the limit that forbids it.
    #[inline]
    pub(super) fn enter(&mut self, layer: Layer) -> Result<(), usize> {
        let left = &mut self.left[layer as usize];
        *left = left.checked_sub(1).ok_or(self.limit)?;
        Ok(())
    }

    /// How many layers of this kind have been entered.
    #[inline]
    pub(super) fn level(&self, layer: Layer) -> usize {
        Self::new(self.limit).left[layer as usize] - self.left[layer as usize]
    }

    #[inline]
    pub(super) fn leave(&mut self, layer: Layer) {
        self.left[layer as usize] += 1;
    }
}
