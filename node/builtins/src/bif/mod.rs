//! The built-ins with Erlang's arguments, results and errors, for callers that know them by name.
//!
//! A function's name ends in its arity if Erlang has several. It borrows its arguments, so their
//! heap can't be collected until it has ended, and its result may point into them: `++` shares its
//! tail, and `keyfind` the tuple that it found. A caller with a heap keeps the result as it is. One
//! without calls [`detach`].

pub mod erlang;
pub mod lists;
#[cfg(feature = "regex")]
pub mod re;
pub mod unicode;

use trapline_term::heap::TermBuilder;
use trapline_term::{Term, TermRef};

use crate::error::{Error, Result};
use crate::lists::ListIter;
use crate::slices::TrapName;
pub use crate::slices::detach;

/// What a built-in returns, or raises.
pub type BifResult<'h> = Result<TermBuilder<'h>, Error>;

fn value<'h>(term: impl Into<Term>) -> BifResult<'h> {
    Ok(term.into().into())
}

/// `term` as an integer in the range of `T`. `what` says what is wrong if it isn't one.
fn integer<T: TryFrom<i64>>(term: TermRef<'_>, what: &'static str) -> Result<T> {
    term.as_int().and_then(|value| value.try_into().ok()).ok_or(Error::badarg(what))
}

/// An atom's text, or that of the atom at the start of a tuple, with the tuple's other elements.
fn tagged(term: TermRef<'_>) -> Option<(&'static str, &[TermRef<'_>])> {
    match term.as_tuple() {
        Some([tag, values @ ..]) if !values.is_empty() => Some((tag.as_atom()?.as_str(), values)),
        _ => Some((term.as_atom()?.as_str(), &[])),
    }
}

fn bad_option(option: TermRef<'_>) -> Error {
    Error::badarg(format!("{option:.60} is not a valid option")).in_options()
}

/// Shows each option of a proper list to `take`.
async fn each_option<'h>(
    name: TrapName,
    list: TermRef<'h>,
    take: impl FnMut(TermRef<'h>) -> Result<()>,
) -> Result<()> {
    ListIter(list).try_for_each(name, take).await.map_err(Error::in_options)
}

/// Whether the options are at fault, for which `error_info` has the cause `badopt`.
pub fn is_bad_option(error: &Error) -> bool {
    error.is_bad_option
}
