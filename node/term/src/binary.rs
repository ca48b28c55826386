//! Bytes that travel as an Erlang binary.

use std::borrow::Borrow;
use std::ops::Deref;

use bytes::Bytes;

/// Immutable bytes that are cheap to clone, and that serde writes as an Erlang binary.
///
/// Use it for payloads: serde takes a `Vec<u8>` for a list of integers.
///
/// ```
/// # use trapline_term as trapline;
/// use trapline::{Binary, Term};
///
/// let payload = Binary::from(vec![1, 2, 3]);
/// assert_eq!(payload[0], 1);
/// assert_eq!(Term::from_value(&payload)?.to_string(), "<<1,2,3>>");
/// # Ok::<(), trapline_term::EncodeError>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binary(pub(crate) Bytes);

impl Binary {
    /// A binary that points at static bytes, without allocating.
    pub const fn from_static(bytes: &'static [u8]) -> Self {
        Self(Bytes::from_static(bytes))
    }

    /// A binary with its own copy of the bytes.
    pub fn copy_from_slice(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }

    /// The same bytes, without a copy.
    pub fn into_bytes(self) -> Bytes {
        self.0
    }
}

impl Deref for Binary {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Binary {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Binary {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl From<Binary> for Bytes {
    fn from(binary: Binary) -> Self {
        binary.0
    }
}

macro_rules! from_bytes {
    ($($source:ty),*) => {$(
        impl From<$source> for Binary {
            #[inline]
            fn from(bytes: $source) -> Self {
                Self(bytes.into())
            }
        }
    )*};
}

from_bytes!(Bytes, Vec<u8>, String, &'static [u8], &'static str);
