//! The module `code`.
//!
//! What has no BIF here, such as `module_status` and `get_doc`, is OTP's own code on top of these.

mod atomic_load;
pub(super) mod load;
pub(super) mod loaded;
pub(super) mod path;
pub(super) mod purge;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trapline_builtins::blocking;
use trapline_term::heap::Alloc;
use trapline_term::view::List;
use trapline_term::{Atom, TermRef, atoms};

use super::prim_file::names::flatten_name;
use crate::loader::Loader;
use crate::vm::{Chars, CodeTable, Context, FromTerm, IntoTerm};

impl Context<'_> {
    pub(crate) fn loader(&self) -> Loader {
        Loader::new(Arc::clone(&self.state.beam), self.process.node().clone())
    }
}

/// Does work that looks at files.
pub(super) async fn with_files<T: Send + 'static>(
    cx: &mut Context<'_>,
    work: impl FnOnce(&CodeTable) -> T + Send + 'static,
) -> T {
    let beam = Arc::clone(&cx.state.beam);
    blocking(move || work(&beam.code)).await
}

/// The name of a file or an application: an atom, or a list of characters and names.
struct Name(pub(crate) String);

impl<'h> FromTerm<'h> for Name {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        flatten_name(term).ok().map(Self)
    }
}

impl Name {
    /// Without `.` in the middle, or a slash at the end.
    pub(crate) fn path(&self) -> PathBuf {
        Path::new(&self.0).components().collect()
    }
}

/// A path as a string.
struct PathChars<P>(P);

impl<'h, P: AsRef<Path>> IntoTerm<'h> for PathChars<P> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        Chars(self.0.as_ref().to_string_lossy()).into_term(heap)
    }
}

/// The value as it is, or `{error, Reason}`.
pub(super) fn or_error<'h>(
    cx: &mut Context<'h>,
    result: Result<impl IntoTerm<'h>, impl IntoTerm<'h>>,
) -> TermRef<'h> {
    match result {
        Ok(value) => cx.make(value),
        Err(reason) => cx.make((atoms::ERROR, reason)),
    }
}

/// The value, or else another.
fn or<'h>(cx: &mut Context<'h>, value: Option<impl IntoTerm<'h>>, otherwise: Atom) -> TermRef<'h> {
    value.map_or(otherwise.into(), |value| cx.make(value))
}

/// The items of a proper list, if each is a `T`.
pub(super) fn each<'h, T: FromTerm<'h>>(list: List<'h>) -> Option<Vec<T>> {
    list.map(T::from_term).collect()
}
