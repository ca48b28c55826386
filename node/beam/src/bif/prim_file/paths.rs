//! Whole files, folders and links.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustix::io::Errno;
use trapline_builtins::blocking;
use trapline_builtins::iodata;
use trapline_term::{Binary, Term, TermRef, atom, atoms};

use super::names::{Name, RawName};
use super::{FileReply, FileStatus, at, badarg};
use crate::vm::{Context, Reply, Status};

bifs! { "prim_file":
    "altname" / 1 => pure unsupported,
    "del_dir" / 1 => sliced delete_folder,
    "delete" / 1 => sliced delete,
    "get_cwd" / 0 => sliced current_folder,
    "get_cwd" / 1 => pure unsupported,
    "list_dir" / 1 => sliced list,
    "list_dir_all" / 1 => sliced list_all,
    "make_dir" / 1 => sliced make_folder,
    "make_link" / 2 => sliced link,
    "make_symlink" / 2 => sliced symlink,
    "read_file" / 1 => sliced read,
    "read_link" / 1 => sliced read_link,
    "read_link_all" / 1 => sliced read_link_all,
    "rename" / 2 => sliced rename,
    "set_cwd" / 1 => traps change_folder,
    "write_file" / 2 => sliced write,
}

/// Drives and short names are Windows's.
fn unsupported(_: Name) -> FileStatus {
    Status(Err(Errno::NOTSUP.into()))
}

pub(crate) async fn read(name: Name) -> FileReply<Binary> {
    Reply(at(name, fs::read).await.map(Binary::from))
}

async fn write(name: Name, data: TermRef<'_>) -> FileStatus {
    let bytes = iodata::to_binary(data).await;
    Status(at(name, |path| fs::write(path, bytes.map_err(|_| badarg())?)).await)
}

/// Replaces one error with another, since Erlang gives the same error on every system.
fn renamed(error: io::Error, from: Errno, to: Errno) -> io::Error {
    if Errno::from_io_error(&error) == Some(from) { to.into() } else { error }
}

async fn delete(name: Name) -> FileStatus {
    Status(at(name, fs::remove_file).await.map_err(|e| renamed(e, Errno::ISDIR, Errno::PERM)))
}

/// The current folder, unless it is empty, has an error of its own.
async fn delete_folder(name: Name) -> FileStatus {
    let delete = |path: PathBuf| {
        fs::remove_dir(&path).map_err(|error| {
            let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
            let is_current = identity(&path).is_some_and(|it| Some(it) == identity(".".as_ref()));
            renamed(error, Errno::NOTEMPTY, if is_current { Errno::INVAL } else { Errno::EXIST })
        })
    };
    Status(at(name, delete).await)
}

async fn rename(from: Name, to: Name) -> FileStatus {
    let is_root = from.0.as_ref().is_ok_and(|from| from.as_os_str() == "/");
    Status(match at(from, |from| fs::rename(from, to.0?)).await {
        Err(error) if is_root && error.raw_os_error().is_some() => Err(Errno::INVAL.into()),
        moved => moved.map_err(|error| renamed(error, Errno::NOTEMPTY, Errno::EXIST)),
    })
}

async fn make_folder(name: Name) -> FileStatus {
    Status(at(name, fs::create_dir).await)
}

async fn link(existing: Name, new: Name) -> FileStatus {
    Status(at(existing, |existing| fs::hard_link(existing, new.0?)).await)
}

async fn symlink(existing: Name, new: Name) -> FileStatus {
    Status(at(existing, |existing| std::os::unix::fs::symlink(existing, new.0?)).await)
}

async fn read_link(name: Name) -> FileReply<RawName> {
    let is_text = |RawName(target): &RawName| target.to_str().is_some();
    let target = read_link_all(name).await.0;
    Reply(target.and_then(|target| Some(target).filter(is_text).ok_or(Errno::INVAL.into())))
}

async fn read_link_all(name: Name) -> FileReply<RawName> {
    Reply(at(name, fs::read_link).await.map(|target| RawName(target.into())))
}

async fn current_folder() -> FileReply<RawName> {
    Reply(blocking(env::current_dir).await.map(|path| RawName(path.into())))
}

/// `get_cwd` couldn't give a folder whose name isn't UTF-8 as a string.
async fn change_folder<'h>(cx: &mut Context<'h>, name: Name) -> TermRef<'h> {
    if name.0.as_ref().is_ok_and(|path| path.to_str().is_none()) {
        return cx.make((atoms::ERROR, atom!("no_translation")));
    }
    let changed = Status(at(name, env::set_current_dir).await);
    cx.make(changed)
}

pub(crate) async fn list(name: Name) -> FileReply<Term> {
    let convert = |name: OsString| {
        if name.to_str().is_none() {
            tracing::warn!(
                ?name,
                "list_dir leaves out a name that isn't UTF-8; list_dir_all has it"
            );
        }
        name.to_str().map(Term::charlist)
    };
    Reply(entries(name, convert).await)
}

async fn list_all(name: Name) -> FileReply<Term> {
    Reply(entries(name, |name| Some(RawName(name).into())).await)
}

async fn entries(name: Name, convert: fn(OsString) -> Option<Term>) -> io::Result<Term> {
    at(name, move |path| {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
        Ok(Term::list(names.collect::<io::Result<Vec<_>>>()?.into_iter().filter_map(convert)))
    })
    .await
}
