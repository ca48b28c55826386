//! The module `code`, which is OTP's own but for what looks into a file.

use std::sync::Arc;

use trapline_builtins::blocking;
use trapline_term::view::List;
use trapline_term::{Binary, TermRef, atoms};

use crate::file;
use crate::loader::Loader;
use crate::vm::{CodeTable, Context, FromTerm};

bifs! { "code":
    "coverage_support" / 0 => pure counts_coverage,
    "get_chunk" / 2 => traps chunk,
    "module_md5" / 1 => traps md5,
}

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

/// The items of a proper list, if each is a `T`.
pub(super) fn each<'h, T: FromTerm<'h>>(list: List<'h>) -> Option<Vec<T>> {
    list.map(T::from_term).collect()
}

/// There is no native coverage. As on OTP's interpreter, `cover` then compiles counters into the
/// code.
fn counts_coverage() -> bool {
    false
}

async fn md5<'h>(cx: &mut Context<'h>, file: Binary) -> TermRef<'h> {
    let md5 = blocking(move || file::md5(&file)).await;
    md5.map_or(atoms::UNDEFINED.into(), |md5| cx.make(&md5[..]))
}

async fn chunk<'h>(cx: &mut Context<'h>, file: Binary, name: List<'h>) -> Option<TermRef<'h>> {
    let name = each::<u8>(name)?.try_into().ok()?;
    let chunk = blocking(move || file::chunk(&file, name)).await;
    Some(chunk.map_or(atoms::UNDEFINED.into(), |chunk| cx.make(Binary::from(chunk))))
}
