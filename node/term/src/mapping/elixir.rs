//! Elixir's conventions: a struct is a map that names its module, and nothing is `nil`.

use serde::{Deserialize, Serialize};

/// The key that holds a struct's module.
pub(super) const STRUCT_KEY: &str = "__struct__";

/// Whether a type was renamed to an Elixir module, as in `#[serde(rename = "Elixir.Shop.Item")]`.
#[inline]
pub(super) fn is_module(name: &str) -> bool {
    name.starts_with("Elixir.")
}

/// A value in which every `None` is written as `nil`, and not as `undefined`.
///
/// A struct that is renamed to an Elixir module does that by itself.
///
/// ```
/// # mod trapline { pub use trapline_term::{self as term, *}; }
/// use trapline::Term;
/// use trapline::term::Nilable;
///
/// assert_eq!(Term::from_value(&Nilable([Some(1), None]))?.to_string(), "{1,nil}");
/// # Ok::<(), trapline_term::EncodeError>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename = "Elixir.Nilable")]
pub struct Nilable<T>(pub T);
