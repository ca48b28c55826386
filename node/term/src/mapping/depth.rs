//! Bounding serde's recursion.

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

    #[inline]
    pub(super) fn leave(&mut self, layer: Layer) {
        self.left[layer as usize] += 1;
    }
}
