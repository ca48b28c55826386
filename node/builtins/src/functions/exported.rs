//! The functions that bytecode calls as it does built-ins. The `export` attribute enters each at
//! link time.

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::Process;
use trapline_runtime::internal::builtins::{FunctionName, decoding};
use trapline_term::{EncodeError, Term, TermRef};

/// A function with the `export` attribute.
#[derive(Debug)]
pub struct Exported {
    /// Its name.
    pub name: FunctionName,
    /// What calls it.
    pub code: ExportedCode,
}

inventory::collect!(Exported);

/// Takes the calling process, and as many arguments as the function's name says.
#[derive(Debug)]
pub enum ExportedCode {
    /// For a `fn`.
    Plain(fn(&Process<Term>, &[TermRef<'_>]) -> Returned),
    /// For an `async fn`.
    Traps(for<'a> fn(&'a Process<Term>, &'a [TermRef<'a>]) -> BoxFuture<'a, Returned>),
}

type Returned = Result<Term, ExportedFault>;

/// Why a call of an exported function has no result.
#[derive(Debug)]
pub enum ExportedFault {
    /// An argument doesn't fit its type.
    Badarg,
    /// What the function returned can't be a term.
    Unsendable(EncodeError),
}

impl Exported {
    /// All those in this binary.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>.into_iter()
    }
}

/// What an exported function can take.
#[diagnostic::on_unimplemented(
    message = "Erlang can't pass a `{Self}`",
    note = "derive serde::Deserialize for it, or take a trapline::Term"
)]
pub trait FromErlang: DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> FromErlang for T {}

/// What an exported function can return.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` can't be returned to Erlang",
    note = "derive serde::Serialize for it; an error can be returned as its text"
)]
pub trait ToErlang: Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Serialize> ToErlang for T {}

/// Reads an argument.
#[inline]
pub fn exported_argument<T: FromErlang>(
    caller: &Process<Term>,
    term: TermRef<'_>,
) -> Result<T, ExportedFault> {
    decoding(caller.node(), || term.to()).or(Err(ExportedFault::Badarg))
}

/// Writes a result.
#[inline]
pub fn exported_result<T: ToErlang>(value: T) -> Returned {
    Term::from_value(&value).map_err(ExportedFault::Unsendable)
}
