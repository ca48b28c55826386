//! The name of a function.

use std::fmt;

use trapline_term::{Atom, atom};

/// A function's name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mfa {
    pub(crate) module: Atom,
    pub(crate) function: Atom,
    pub(crate) arity: u8,
}

impl Mfa {
    /// Whether this is `erlang:apply/3`.
    pub(crate) fn is_apply(self) -> bool {
        self == Self { module: atom!("erlang"), function: atom!("apply"), arity: 3 }
    }
}

impl fmt::Display for Mfa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}:{:?}/{}", self.module, self.function, self.arity)
    }
}

impl fmt::Debug for Mfa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
