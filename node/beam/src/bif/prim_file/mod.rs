//! The module `prim_file`, which OTP's own `file` and `filelib` run on. Each call that touches the
//! disk goes to the blocking pool.

mod handle;
pub(super) mod info;
pub(super) mod names;
mod operations;
pub(super) mod paths;
mod stream;

use std::io;
use std::path::PathBuf;

use trapline_runtime::blocking;
use trapline_term::heap::Alloc;
use trapline_term::{TermRef, atoms};

use self::names::Name;
use super::support::posix::posix;
use crate::vm::{Context, IntoTerm};

/// Becomes `ok` or `{error, Posix}`.
pub(super) struct Done(pub(crate) io::Result<()>);

/// Becomes `{ok, Value}` or `{error, Posix}`.
pub(super) struct Found<T>(pub(crate) io::Result<T>);

impl<'h> IntoTerm<'h> for Done {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0 {
            Ok(()) => atoms::OK.into(),
            Err(error) => (atoms::ERROR, posix(&error)).into_term(heap),
        }
    }
}

impl<'h, T: IntoTerm<'h>> IntoTerm<'h> for Found<T> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0 {
            Ok(value) => (atoms::OK, value).into_term(heap),
            Err(error) => Done(Err(error)).into_term(heap),
        }
    }
}

impl<T> Found<T> {
    /// `erl_prim_loader` gives no reasons.
    pub(crate) fn or_just_error<'h>(self, cx: &mut Context<'h>) -> TermRef<'h>
    where
        T: IntoTerm<'h>,
    {
        self.0.map_or(atoms::ERROR.into(), |value| cx.make((atoms::OK, value)))
    }
}

/// This module returns `{error, badarg}` where others raise it.
pub(super) fn badarg() -> io::Error {
    io::ErrorKind::InvalidInput.into()
}

/// Works on a file by its name.
pub(super) async fn at<T: Send + 'static>(
    name: Name,
    work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let path = name.0?;
    blocking(move || work(path)).await
}
