//! Taking terms apart.

use std::cmp::Ordering;

use serde::de::DeserializeOwned;

use crate::heap::Raw;
use crate::view::{List, Map};
use crate::{
    Atom, Binary, DecodeError, Pid, Port, Ref, Term, TermRef, View, atoms, etf, heap, order,
};

impl<'h> TermRef<'h> {
    /// The value, if this is `true` or `false`.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        match self.as_atom()? {
            atoms::TRUE => Some(true),
            atoms::FALSE => Some(false),
            _ => None,
        }
    }

    /// The value, if this is an integer that fits.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        self.as_small()
            .or_else(|| if let View::Int(value) = self.view() { Some(value) } else { None })
    }

    /// The port, if this is one.
    #[inline]
    pub fn as_port(self) -> Option<Port> {
        if let View::Port(value) = self.view() { Some(value) } else { None }
    }

    /// The bytes, if this is a binary.
    #[inline]
    pub fn as_bytes(self) -> Option<&'h [u8]> {
        if let View::Binary(value) = self.view() { Some(value) } else { None }
    }

    /// The text, if this is a binary in UTF-8.
    #[inline]
    pub fn as_str(self) -> Option<&'h str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// The elements, if this is a proper list. Walks the list to find out.
    #[inline]
    pub fn as_list(self) -> Option<List<'h>> {
        (self.is_nil() || self.as_cell().is_some())
            .then(|| List::new(self))
            .filter(|list| list.is_proper())
    }

    /// The bytes, if this is a binary. A large one is shared, not copied.
    #[inline]
    pub fn to_binary(self) -> Option<Binary> {
        let bytes = self.as_bytes()?;
        Some(self.shared_bytes().map_or_else(|| Binary::copy_from_slice(bytes), Binary::from))
    }

    /// An owned copy. Large binaries are shared.
    #[inline]
    pub fn to_term(self) -> Term {
        heap::copy_within(self, &mut { usize::MAX }).expect("no term takes all the fuel there is")
    }

    /// Converts to a Rust value, as [`Term::to`] does.
    pub fn to<T: DeserializeOwned>(self) -> Result<T, DecodeError> {
        etf::from_term(self, etf::Limits::default())
    }

    /// Compares as Erlang's `<` and `==` do. See [`Term::compare`].
    pub fn compare(self, other: TermRef<'_>) -> Ordering {
        order::arithmetic(self, other)
    }
}

/// Gives `Term` the methods of the same names that `TermRef` has.
macro_rules! delegate {
    ($($(#[$doc:meta])* $name:ident -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self) -> $result {
            self.as_ref().$name()
        }
    )*};
}

impl Term {
    delegate! {
        /// Opens the outermost layer of the term, for matching.
        view -> View<'_>;
        /// Whether this is `[]`.
        is_nil -> bool;
        /// The atom, if this is one.
        as_atom -> Option<Atom>;
        /// The value, if this is `true` or `false`.
        as_bool -> Option<bool>;
        /// The value, if this is an integer that fits.
        as_int -> Option<i64>;
        /// The value, if this is a float.
        as_float -> Option<f64>;
        /// The pid, if this is one.
        as_pid -> Option<Pid>;
        /// The port, if this is one.
        as_port -> Option<Port>;
        /// The reference, if this is one.
        as_reference -> Option<Ref>;
        /// The bytes, if this is a binary.
        as_bytes -> Option<&[u8]>;
        /// The text, if this is a binary in UTF-8.
        as_str -> Option<&str>;
        /// The elements, if this is a tuple.
        as_tuple -> Option<&[TermRef<'_>]>;
        /// The elements, if this is a proper list. Walks the list to find out.
        as_list -> Option<List<'_>>;
        /// The entries, if this is a map.
        as_map -> Option<Map<'_>>;
        /// The bytes, if this is a binary. A large one is shared, not copied.
        to_binary -> Option<Binary>;
    }

    /// Converts to a Rust value.
    ///
    /// ```
    /// # use trapline_term as trapline;
    /// let term: trapline::Term = r#"{ok, [{1, "one"}]}"#.parse()?;
    /// let value: Result<Vec<(u8, String)>, String> = term.to()?;
    /// assert_eq!(value, Ok(vec![(1, "one".to_owned())]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        self.as_ref().to()
    }

    /// Compares as Erlang's `<` and `==` do: integers and floats by their exact values.
    ///
    /// `Ord` is the order of map keys instead, in which all integers come before all floats.
    ///
    /// ```
    /// # use trapline_term as trapline;
    /// use trapline::Term;
    ///
    /// let (int, float) = (Term::from(1), Term::float(1.0).unwrap());
    /// assert!(int.compare(&float).is_eq());
    /// assert!(int != float && int < float);
    /// ```
    pub fn compare(&self, other: &Term) -> Ordering {
        self.as_ref().compare(other.as_ref())
    }
}
