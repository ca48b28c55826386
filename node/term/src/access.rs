//! Taking terms apart.

use std::cmp::Ordering;

use serde::de::DeserializeOwned;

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
        self.small().or_else(|| if let View::Int(value) = self.view() { Some(value) } else { None })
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
        (self.is_nil() || self.cell().is_some())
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

impl Term {
    /// Opens the outermost layer of the term, for matching.
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.as_ref().view()
    }

    /// Whether this is `[]`.
    #[inline]
    pub fn is_nil(&self) -> bool {
        self.as_ref().is_nil()
    }

    /// The atom, if this is one.
    #[inline]
    pub fn as_atom(&self) -> Option<Atom> {
        self.as_ref().as_atom()
    }

    /// The value, if this is `true` or `false`.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        self.as_ref().as_bool()
    }

    /// The value, if this is an integer that fits.
    #[inline]
    pub fn as_int(&self) -> Option<i64> {
        self.as_ref().as_int()
    }

    /// The value, if this is a float.
    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        self.as_ref().as_float()
    }

    /// The pid, if this is one.
    #[inline]
    pub fn as_pid(&self) -> Option<Pid> {
        self.as_ref().as_pid()
    }

    /// The port, if this is one.
    #[inline]
    pub fn as_port(&self) -> Option<Port> {
        self.as_ref().as_port()
    }

    /// The reference, if this is one.
    #[inline]
    pub fn as_reference(&self) -> Option<Ref> {
        self.as_ref().as_reference()
    }

    /// The bytes, if this is a binary.
    #[inline]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.as_ref().as_bytes()
    }

    /// The text, if this is a binary in UTF-8.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        self.as_ref().as_str()
    }

    /// The elements, if this is a tuple.
    #[inline]
    pub fn as_tuple(&self) -> Option<&[TermRef<'_>]> {
        self.as_ref().as_tuple()
    }

    /// The elements, if this is a proper list. Walks the list to find out.
    #[inline]
    pub fn as_list(&self) -> Option<List<'_>> {
        self.as_ref().as_list()
    }

    /// The entries, if this is a map.
    #[inline]
    pub fn as_map(&self) -> Option<Map<'_>> {
        self.as_ref().as_map()
    }

    /// The bytes, if this is a binary. A large one is shared, not copied.
    #[inline]
    pub fn to_binary(&self) -> Option<Binary> {
        self.as_ref().to_binary()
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
