//! Opening a file in Erlang's modes, and reading ahead in it.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::io::Errno;
use trapline_term::view::List;
use trapline_term::{Atom, atoms};

use crate::vm::FromTerm;

/// How much is read at a time in search of a line's end.
const LINE: usize = 256;
const READ_AHEAD: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Modes {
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
    pub(super) fn parse(list: List<'_>) -> Self {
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

    pub(super) fn is_write_only(&self) -> bool {
        self.write && !self.read
    }

    pub(super) fn open(self, path: PathBuf) -> io::Result<Stream> {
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
pub(crate) struct Stream {
    reader: BufReader<File>,
    reads_ahead: bool,
}

impl Stream {
    pub(crate) fn file(&self) -> &File {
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

    pub(super) fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }

    /// A network file system may report a failed write only now, and dropping a `File` would hide that.
    #[expect(unsafe_code)]
    pub(super) fn close(self) -> io::Result<()> {
        let descriptor = self.reader.into_inner().into_raw_fd();
        // SAFETY: the file has given up its descriptor, so nothing else uses or closes that.
        if unsafe { libc::close(descriptor) } == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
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
