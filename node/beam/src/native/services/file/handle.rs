//! Open files. Each belongs to the process that opened it, and is closed when that exits.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use rustix::fs::OFlags;
use rustix::io::Errno;
use trapline_runtime::internal::{Owner, Resource, core};
use trapline_runtime::{Node, blocking};
use trapline_term::view::{List, Map};
use trapline_term::{Atom, Pid, Ref, TermRef, atom, atoms};

use super::{Done, Found, Name, at, badarg};
use crate::native::{Context, Entries, FromTerm, Result};

/// How much is read at a time in search of a line's end.
const LINE: usize = 256;
const READ_AHEAD: usize = 64 << 10;

natives! { "prim_file":
    "close" / 1 => traps close,
    "open" / 2 => traps open,
}

natives! { "raw_file_io_delayed":
    "open_layer" / 3 => plain open_undelayed,
}

#[derive(Default)]
struct Files(DashMap<Ref, Arc<Opened>>);

struct Opened {
    id: Ref,
    stream: Mutex<Stream>,
}

fn files(node: &Node) -> Arc<Files> {
    core(node).extension()
}

impl Resource for Opened {
    fn owner_exited(self: Arc<Self>, owner: &Owner) {
        files(owner.node()).0.remove(&self.id);
    }
}

/// The record `#file_descriptor{}`.
#[derive(Clone, Copy)]
pub(super) struct Handle {
    id: Ref,
    owner: Pid,
}

impl<'h> FromTerm<'h> for Handle {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let (_, _, data) = <(Atom, Atom, Map<'h>)>::from_term(term)?;
        let id = data.get(atom!("handle"))?.as_reference()?;
        Some(Self { id, owner: data.get(atom!("owner"))?.as_pid()? })
    }
}

impl Handle {
    fn check<'h>(self, cx: &Context<'h>) -> Result<'h, Ref> {
        let is_owner = self.owner == cx.guest.pid();
        is_owner.then_some(self.id).ok_or(atom!("not_on_controlling_process").into())
    }

    /// Works on the file, unless it is closed.
    pub(super) async fn with<'h, T: Send + 'static>(
        self,
        cx: &mut Context<'h>,
        work: impl FnOnce(&mut Stream) -> io::Result<T> + Send + 'static,
    ) -> Result<'h, io::Result<T>> {
        let id = self.check(cx)?;
        let opened = files(cx.guest.node()).0.get(&id).map(|opened| Arc::clone(&opened));
        Ok(blocking(move || work(&mut opened.ok_or(Errno::INVAL)?.stream.lock())).await)
    }
}

async fn open<'h>(cx: &mut Context<'h>, name: Name, modes: List<'h>) -> Found<TermRef<'h>> {
    let modes = Modes::parse(modes);
    Found(at(name, |path| modes.open(path)).await.map(|stream| {
        let id = cx.guest.node().make_ref();
        let opened = Arc::new(Opened { id, stream: Mutex::new(stream) });
        if Owner::of(cx.guest).adopt(Arc::clone(&opened) as _).is_ok() {
            files(cx.guest.node()).0.insert(id, opened);
        }
        let data = Entries([(atom!("handle"), cx.make(id)), (atom!("owner"), cx.own_pid())]);
        cx.make((atom!("file_descriptor"), atom!("prim_file"), data))
    }))
}

/// `delayed_write` only permits a delay, so the file is opened without it.
fn open_undelayed<'h>(
    cx: &mut Context<'h>,
    name: TermRef<'h>,
    modes: TermRef<'h>,
    _delay: TermRef<'h>,
) -> Result<'h> {
    Err(cx.apply(atom!("raw_file_io"), atom!("open"), [name, modes]))
}

async fn close<'h>(cx: &mut Context<'h>, handle: Handle) -> Result<'h, Done> {
    let id = handle.check(cx)?;
    let Some((_, opened)) = files(cx.guest.node()).0.remove(&id) else {
        return Ok(Done(Err(Errno::INVAL.into())));
    };
    Owner::of(cx.guest).release(&*opened);
    blocking(move || drop(opened)).await;
    Ok(Done(Ok(())))
}

#[derive(Default)]
struct Modes {
    read: bool,
    write: bool,
    append: bool,
    exclusive: bool,
    sync: bool,
    directory: bool,
    read_ahead: Option<usize>,
}

impl Modes {
    /// The other modes are for the layers above.
    fn parse(list: List<'_>) -> Self {
        let mut modes = Self::default();
        for mode in list {
            let (name, size) = <(Atom, usize)>::from_term(mode)
                .unwrap_or((mode.as_atom().unwrap_or(atoms::UNDEFINED), READ_AHEAD));
            match name.as_str() {
                "read" => modes.read = true,
                "write" => modes.write = true,
                "append" => modes.append = true,
                "exclusive" => modes.exclusive = true,
                "sync" => modes.sync = true,
                "directory" => modes.directory = true,
                "read_ahead" => modes.read_ahead = Some(size.clamp(LINE, 256 * READ_AHEAD)),
                _ => {}
            }
        }
        modes
    }

    fn open(self, path: PathBuf) -> io::Result<Stream> {
        let writes = self.write || self.append || self.exclusive;
        let file = OpenOptions::new()
            .read(self.read || !writes)
            .write(writes)
            .append(self.append)
            .create(writes)
            .create_new(self.exclusive)
            .truncate(writes && !self.read && !self.append)
            .custom_flags(if self.sync { OFlags::SYNC.bits().cast_signed() } else { 0 })
            .open(path)?;
        match (file.metadata()?.is_dir(), self.directory) {
            (true, false) => Err(Errno::ISDIR.into()),
            (false, true) => Err(Errno::NOTDIR.into()),
            _ => Ok(Stream {
                reader: BufReader::with_capacity(self.read_ahead.unwrap_or(LINE), file),
                reads_ahead: self.read_ahead.is_some(),
            }),
        }
    }
}

/// A file with what has been read ahead in it.
pub(super) struct Stream {
    reader: BufReader<File>,
    reads_ahead: bool,
}

impl Stream {
    pub(super) fn file(&self) -> &File {
        self.reader.get_ref()
    }

    /// Up to `size` bytes, or `None` at the end of the file.
    pub(super) fn read(&mut self, size: u64) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(size.min(READ_AHEAD as u64) as usize);
        if self.reads_ahead || !self.reader.buffer().is_empty() {
            self.reader.by_ref().take(size).read_to_end(&mut bytes)?;
        } else {
            self.file().take(size).read_to_end(&mut bytes)?;
        }
        Ok((size == 0 || !bytes.is_empty()).then_some(bytes))
    }

    pub(super) fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        self.reader.read_until(b'\n', &mut line)?;
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        Ok((!line.is_empty()).then_some(line))
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.unread()?;
        self.file().write_all(bytes)
    }

    pub(super) fn seek(&mut self, to: Option<SeekFrom>) -> io::Result<u64> {
        self.reader.seek(to.ok_or_else(badarg)?)
    }

    /// Forgets what has been read ahead, which puts the file's position where its owner expects.
    pub(super) fn unread(&mut self) -> io::Result<()> {
        // Not `stream_position`, which panics if the position is less than what is buffered. That
        // of a device stays 0.
        let ahead = self.reader.buffer().len();
        if ahead > 0 {
            self.file().seek_relative(-(ahead as i64))?;
            self.reader.consume(ahead);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stream that has taken one byte of `abcdef`, and holds the rest.
    fn read_ahead() -> (Stream, tempfile::NamedTempFile) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "abcdef").unwrap();
        let modes = Modes { read: true, write: true, read_ahead: Some(LINE), ..Modes::default() };
        let mut stream = modes.open(file.path().into()).unwrap();
        assert_eq!(stream.read(1).unwrap().unwrap(), b"a");
        (stream, file)
    }

    #[test]
    fn a_write_goes_where_the_last_read_ended() {
        let (mut stream, file) = read_ahead();
        stream.write(b"X").unwrap();
        assert_eq!(stream.read(9).unwrap().unwrap(), b"cdef");
        assert_eq!(std::fs::read(file).unwrap(), b"aXcdef");
    }

    #[test]
    fn a_position_that_reads_do_not_advance_is_no_panic() {
        let (mut stream, _file) = read_ahead();
        stream.file().rewind().unwrap();
        assert_eq!(Errno::from_io_error(&stream.write(b"X").unwrap_err()), Some(Errno::INVAL));
    }
}
