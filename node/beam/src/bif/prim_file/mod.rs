//! The module `prim_file`, which OTP's own `file` and `filelib` run on. Each call that touches the
//! disk goes to the blocking pool.

pub(super) mod handle;
pub(super) mod info;
pub(super) mod names;
pub(super) mod operations;
pub(super) mod paths;
mod stream;

use std::io;
use std::path::PathBuf;

use trapline_builtins::blocking;

use self::names::Name;
use crate::vm::{Reply, Status};

/// `ok` or `{error, Posix}`.
type FileStatus = Status<io::Error>;

/// `{ok, Value}` or `{error, Posix}`.
pub(super) type FileReply<T> = Reply<T, io::Error>;

/// `prim_file` returns `{error, badarg}` where other modules raise it.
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
