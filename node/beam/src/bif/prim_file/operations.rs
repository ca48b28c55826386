//! What can be done with an open file.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::num::NonZero;
use std::os::unix::fs::FileExt;

use rustix::fs::Advice;
use rustix::io::Errno;
use trapline_builtins::iodata;
use trapline_term::heap::Alloc;
use trapline_term::view::List;
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use super::handle::Handle;
use super::{FileReply, FileStatus, badarg};
use crate::bif::support::posix::posix;
use crate::vm::{Context, FromTerm, IntoTerm, Reply, Result, Status};

bifs! { "prim_file":
    "advise" / 4 => traps advise,
    "allocate" / 3 => traps allocate,
    "copy" / 3 => plain leave_to_file(.., atom!("copy_opened")),
    "datasync" / 1 => traps sync(.., File::sync_data),
    "get_handle" / 1 => pure as_handle,
    "internal_get_nif_resource" / 1 => pure as_handle,
    "ipread_s32bu_p32bu" / 3 => plain leave_to_file(.., atom!("ipread_s32bu_p32bu_int")),
    "position" / 2 => traps position,
    "pread" / 2 => traps pread_many,
    "pread" / 3 => traps pread,
    "pwrite" / 2 => traps pwrite_many,
    "pwrite" / 3 => traps pwrite,
    "read" / 2 => traps read,
    "read_line" / 1 => traps read_line,
    "sync" / 1 => traps sync(.., File::sync_all),
    "truncate" / 1 => traps truncate,
    "write" / 2 => traps write,
}

/// Becomes `{ok, Bytes}`, `eof` or `{error, Posix}`.
struct ReadReply(io::Result<Option<Vec<u8>>>);

impl<'h> IntoTerm<'h> for ReadReply {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0.transpose() {
            Some(bytes) => Reply(bytes.map(Binary::from)).into_term(heap),
            None => atom!("eof").into(),
        }
    }
}

/// A size or an offset.
fn count(term: TermRef<'_>) -> io::Result<u64> {
    term.as_int().ok_or_else(badarg)?.try_into().map_err(|_| Errno::INVAL.into())
}

async fn bytes(data: TermRef<'_>) -> io::Result<Binary> {
    iodata::to_binary(data).await.map_err(|_| badarg())
}

async fn read<'h>(cx: &mut Context<'h>, file: Handle, size: TermRef<'h>) -> Result<'h, ReadReply> {
    let size = count(size);
    file.reading(cx, |stream| stream.read(size?)).await.map(ReadReply)
}

async fn read_line<'h>(cx: &mut Context<'h>, file: Handle) -> Result<'h, ReadReply> {
    file.reading(cx, |stream| stream.read_line()).await.map(ReadReply)
}

async fn write<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    data: TermRef<'h>,
) -> Result<'h, FileStatus> {
    let bytes = bytes(data).await;
    file.with(cx, |stream| stream.write(&bytes?)).await.map(Status)
}

async fn position<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    place: TermRef<'h>,
) -> Result<'h, FileReply<u64>> {
    let place = <(Atom, i64)>::from_term(place)
        .or_else(|| Some((place.as_atom()?, 0)))
        .or_else(|| Some((atom!("bof"), place.as_int()?)));
    // The system refuses a negative start, which this cast gives back to it.
    let to = place.and_then(|(mark, offset)| match mark.as_str() {
        "bof" => Some(SeekFrom::Start(offset.cast_unsigned())),
        "cur" => Some(SeekFrom::Current(offset)),
        "eof" => Some(SeekFrom::End(offset)),
        _ => None,
    });
    file.with(cx, move |stream| stream.seek(to.ok_or_else(badarg)?)).await.map(Reply)
}

/// The buffer grows with what is there, whatever `size` claims. As in OTP, a size of 0 gives `eof`.
pub(crate) fn read_at(file: &File, offset: u64, size: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while (bytes.len() as u64) < size {
        let had = bytes.len();
        bytes.resize(size.min(2 * had as u64 + (64 << 10)) as usize, 0);
        let read = file.read_at(&mut bytes[had..], offset + had as u64)?;
        bytes.truncate(had + read);
        if read == 0 {
            break;
        }
    }
    Ok((!bytes.is_empty()).then_some(bytes))
}

/// What the `sendfile` of `prim_inet` or of `prim_socket` is given for a file.
fn as_handle(file: TermRef<'_>) -> TermRef<'_> {
    file
}

async fn pread<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    offset: TermRef<'h>,
    size: TermRef<'h>,
) -> Result<'h, ReadReply> {
    let (offset, size) = (count(offset), count(size));
    file.with(cx, |stream| read_at(stream.file(), offset?, size?)).await.map(ReadReply)
}

async fn pread_many<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    places: List<'h>,
) -> Result<'h, FileReply<Term>> {
    let mut parts = Vec::new();
    for place in places {
        let (offset, size) = FromTerm::from_term(place).unwrap_or((place, place));
        match pread(cx, file, offset, size).await?.0 {
            Ok(part) => parts.push(part.map_or(atom!("eof").into(), Term::binary)),
            Err(error) => return Ok(Reply(Err(error))),
        }
    }
    Ok(Reply(Ok(Term::list(parts))))
}

async fn pwrite<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    offset: TermRef<'h>,
    data: TermRef<'h>,
) -> Result<'h, FileStatus> {
    let (offset, bytes) = (count(offset), bytes(data).await);
    let written = file.with(cx, |stream| {
        stream.unread()?;
        stream.file().write_all_at(&bytes?, offset?)
    });
    written.await.map(Status)
}

async fn pwrite_many<'h>(cx: &mut Context<'h>, file: Handle, places: List<'h>) -> Result<'h> {
    for (written, place) in places.enumerate() {
        let (offset, data) = FromTerm::from_term(place).unwrap_or((place, place));
        if let Status(Err(error)) = pwrite(cx, file, offset, data).await? {
            return Ok(cx.make((atoms::ERROR, (written, posix(&error)))));
        }
    }
    Ok(atoms::OK.into())
}

async fn truncate<'h>(cx: &mut Context<'h>, file: Handle) -> Result<'h, FileStatus> {
    let cut = file.with(cx, |stream| {
        stream.unread()?;
        stream.file().set_len(stream.file().stream_position()?)
    });
    cut.await.map(Status)
}

async fn sync<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    how: fn(&File) -> io::Result<()>,
) -> Result<'h, FileStatus> {
    file.with(cx, move |stream| how(stream.file())).await.map(Status)
}

async fn allocate<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    offset: TermRef<'h>,
    size: TermRef<'h>,
) -> Result<'h, FileStatus> {
    let (offset, size, flags) = (count(offset), count(size), rustix::fs::FallocateFlags::empty());
    let grown = file
        .with(cx, move |stream| Ok(rustix::fs::fallocate(stream.file(), flags, offset?, size?)?));
    grown.await.map(Status)
}

async fn advise<'h>(
    cx: &mut Context<'h>,
    file: Handle,
    offset: TermRef<'h>,
    size: TermRef<'h>,
    advice: TermRef<'h>,
) -> Result<'h, FileStatus> {
    let (offset, size) = (count(offset), count(size));
    let advice = match advice.as_atom().map(|advice| advice.as_str()) {
        Some("normal") => Ok(Advice::Normal),
        Some("random") => Ok(Advice::Random),
        Some("sequential") => Ok(Advice::Sequential),
        Some("will_need") => Ok(Advice::WillNeed),
        Some("dont_need") => Ok(Advice::DontNeed),
        Some("no_reuse") => Ok(Advice::NoReuse),
        _ => Err(Errno::INVAL),
    };
    let advised = file.with(cx, move |stream| {
        // The system may decline good advice, as it does for a pipe, which is no error in OTP.
        let _ = rustix::fs::fadvise(stream.file(), offset?, NonZero::new(size?), advice?);
        Ok(())
    });
    advised.await.map(Status)
}

/// Leaves a call to the function of the module `file` that does the same with reads and writes.
fn leave_to_file<'h>(
    cx: &mut Context<'h>,
    file: TermRef<'h>,
    second: TermRef<'h>,
    size: TermRef<'h>,
    function: Atom,
) -> Result<'h> {
    Err(cx.apply(atom!("file"), function, [file, second, size]))
}
