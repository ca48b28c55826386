//! The record `#file_info{}`.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use trapline_term::heap::Alloc;
use trapline_term::{Atom, TermRef, atom, atoms};

use super::handle::Handle;
use super::names::Name;
use super::{FileReply, FileStatus, at, badarg};
use crate::bif::erlang::calendar::{DateTime, to_local, to_universal};
use crate::vm::{Context, FromTerm, IntoTerm, Reply, Result, Status};

bifs! { "prim_file":
    "read_file_info" / 1 => sliced by_name(.., TermRef::nil(), Path::metadata),
    "read_file_info" / 2 => sliced by_name(.., Path::metadata),
    "read_handle_info" / 1 => traps of_handle(.., TermRef::nil()),
    "read_handle_info" / 2 => traps of_handle,
    "read_link_info" / 1 => sliced by_name(.., TermRef::nil(), Path::symlink_metadata),
    "read_link_info" / 2 => sliced by_name(.., Path::symlink_metadata),
    "write_file_info" / 2 => sliced change(.., TermRef::nil()),
    "write_file_info" / 3 => sliced change,
}

/// How times are given: the option `{time, Clock}`.
#[derive(Clone, Copy)]
enum Clock {
    Local,
    Universal,
    Posix,
}

impl Clock {
    fn of(options: TermRef<'_>) -> io::Result<Self> {
        let mut options =
            options.as_list().ok_or_else(badarg)?.filter_map(<(Atom, Atom)>::from_term);
        match options.find(|&(name, _)| name == atom!("time")).map(|(_, clock)| clock.as_str()) {
            None | Some("local") => Ok(Self::Local),
            Some("universal") => Ok(Self::Universal),
            Some("posix") => Ok(Self::Posix),
            Some(_) => Err(badarg()),
        }
    }

    fn show<'h>(self, seconds: i64, heap: &mut Alloc<'h>) -> TermRef<'h> {
        let shown = match self {
            Self::Local => DateTime::at(seconds).and_then(to_local),
            Self::Universal => DateTime::at(seconds),
            Self::Posix => return seconds.into_term(heap),
        };
        shown.map_or(atoms::UNDEFINED.into(), |shown| shown.into_term(heap))
    }

    fn read(self, time: TermRef<'_>) -> Option<i64> {
        match self {
            Self::Local => {
                Some(to_universal(DateTime::from_term(time)?, atoms::UNDEFINED)?.seconds())
            }
            Self::Universal => Some(DateTime::from_term(time)?.seconds()),
            Self::Posix => time.as_int(),
        }
    }
}

pub(crate) struct Info {
    file: Metadata,
    access: Access,
    clock: Clock,
}

impl<'h> IntoTerm<'h> for Info {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        let Self { file, access, clock } = self;
        let access = match [Access::READ_OK, Access::WRITE_OK].map(|it| access.contains(it)) {
            [true, true] => atom!("read_write"),
            [true, false] => atom!("read"),
            [false, true] => atom!("write"),
            [false, false] => atom!("none"),
        };
        let kind = match file.file_type() {
            kind if kind.is_file() => atom!("regular"),
            kind if kind.is_dir() => atom!("directory"),
            kind if kind.is_symlink() => atom!("symlink"),
            kind if kind.is_block_device() || kind.is_char_device() => atom!("device"),
            _ => atom!("other"),
        };
        let mut fields = vec![atom!("file_info").into(), file.size().into_term(heap)];
        fields.extend([kind, access].map(TermRef::from));
        fields
            .extend([file.atime(), file.mtime(), file.ctime()].map(|time| clock.show(time, heap)));
        let (mode, owner, group) = (file.mode().into(), file.uid().into(), file.gid().into());
        let numbers = [mode, file.nlink(), file.dev(), file.rdev(), file.ino(), owner, group];
        fields.extend(numbers.map(|number| number.into_term(heap)));
        heap.tuple(&fields)
    }
}

/// The system knows of more than the mode, such as a file system that is read-only.
fn access_to(path: &Path) -> Access {
    let is_granted = |access: &Access| rustix::fs::access(path, *access).is_ok();
    [Access::READ_OK, Access::WRITE_OK].into_iter().filter(is_granted).collect()
}

/// An open file has no name to ask about, so its mode decides.
fn access_by_mode(file: &Metadata) -> Access {
    let shift = if rustix::process::geteuid().as_raw() == file.uid() {
        6
    } else if rustix::process::getegid().as_raw() == file.gid() {
        3
    } else {
        0
    };
    Access::from_bits_truncate(((file.mode() >> shift) & 0o6) as _)
}

pub(crate) async fn by_name(
    name: Name,
    options: TermRef<'_>,
    stat: fn(&Path) -> io::Result<Metadata>,
) -> FileReply<Info> {
    let clock = Clock::of(options);
    let read = move |path: PathBuf| {
        Ok(Info { file: stat(&path)?, access: access_to(&path), clock: clock? })
    };
    Reply(at(name, read).await)
}

async fn of_handle<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    options: TermRef<'h>,
) -> Result<'h, FileReply<Info>> {
    let clock = Clock::of(options);
    let info = file.with(cx, move |stream| {
        let file = stream.file().metadata()?;
        Ok(Info { access: access_by_mode(&file), file, clock: clock? })
    });
    info.await.map(Reply)
}

/// The fields of the record that can be set.
struct Changes {
    accessed: Option<i64>,
    written: Option<i64>,
    mode: Option<u32>,
    owner: Option<u32>,
    group: Option<u32>,
}

impl Changes {
    fn parse(record: TermRef<'_>, clock: Clock) -> io::Result<Self> {
        fn field<'h, T>(
            term: TermRef<'h>,
            read: impl Fn(TermRef<'h>) -> Option<T>,
        ) -> io::Result<Option<T>> {
            (term != atoms::UNDEFINED).then(|| read(term).ok_or_else(badarg)).transpose()
        }
        let Some(&[_, _, _, _, accessed, written, _, mode, _, _, _, _, owner, group]) =
            record.as_tuple()
        else {
            return Err(badarg());
        };
        // To `chown`, -1 is no change.
        let id = |id: TermRef<'_>| match id.as_int() {
            Some(-1) => Ok(None),
            _ => field(id, u32::from_term),
        };
        Ok(Self {
            accessed: field(accessed, |time| clock.read(time))?,
            written: field(written, |time| clock.read(time))?,
            mode: field(mode, u32::from_term)?,
            owner: id(owner)?,
            group: id(group)?,
        })
    }

    /// A time of access that isn't given is now, and one of writing is that of access.
    fn apply(self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::chown(path, self.owner, self.group)?;
        if let Some(mode) = self.mode {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        let time = |seconds: Option<i64>| Timespec {
            tv_sec: seconds.unwrap_or(0),
            tv_nsec: if seconds.is_some() { 0 } else { UTIME_NOW },
        };
        let times = Timestamps {
            last_access: time(self.accessed),
            last_modification: time(self.written.or(self.accessed)),
        };
        Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())?)
    }
}

async fn change(name: Name, record: TermRef<'_>, options: TermRef<'_>) -> FileStatus {
    let changes = Clock::of(options).and_then(|clock| Changes::parse(record, clock));
    Status(at(name, |path| changes?.apply(&path)).await)
}
