//! Sending.

use std::io::{self, IoSlice};
use std::sync::Arc;

use socket2::SockAddr;
use trapline_builtins::blocking;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::heap::Raw;
use trapline_term::view::{List, Map};
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::queue::{Handle, Operation, Progress};
use super::socket::{Socket, State};
use super::{IOV_MAX, control, error, failure, invalid, misuse, ok};
use crate::bif::prim_file::handle::Handle as FileHandle;
use crate::bif::prim_file::operations::read_at;
use crate::bif::support::net::address;
use crate::bif::support::net::message::{self, Control};
use crate::vm::{Context, Result};

/// How much of a file is read for one call.
const FILE_CHUNK: u64 = 256 << 10;

bifs! { "prim_socket":
    "nif_send" / 4 => plain send,
    "nif_sendfile" / 4 => traps send_file(.., None),
    "nif_sendfile" / 5 => traps send_file,
    "nif_sendmmsg" / 4 => plain send_messages,
    "nif_sendmsg" / 5 => plain send_message,
    "nif_sendto" / 5 => plain send_to,
    "nif_sendv" / 3 => plain send_vector,
}

#[derive(Default)]
struct Message<'h> {
    pieces: Vec<IoSlice<'h>>,
    /// Whether there are more pieces than one call takes.
    is_cut: bool,
    to: Option<SockAddr>,
    control: Vec<Control>,
    flags: i32,
}

impl<'h> Message<'h> {
    fn of(data: &'h [u8], flags: i32) -> Self {
        Self { pieces: vec![IoSlice::new(data)], flags, ..Self::default() }
    }

    fn of_vector(mut rest: TermRef<'h>, flags: i32) -> Option<Self> {
        let mut pieces = Vec::new();
        while let (Some(&[piece, tail]), ..IOV_MAX) = (rest.as_cell(), pieces.len()) {
            pieces.extend(Some(IoSlice::new(piece.as_bytes()?)).filter(|it| !it.is_empty()));
            rest = tail;
        }
        let is_cut = rest.as_cell().is_some();
        (is_cut || rest.is_nil()).then_some(Self { pieces, is_cut, flags, ..Self::default() })
    }

    /// The error names the part that is wrong.
    fn read(header: Map<'h>, vector: TermRef<'h>, flags: i32) -> std::result::Result<Self, Atom> {
        let mut message = Self::of_vector(vector, flags).ok_or(atom!("iov"))?;
        if let Some(to) = header.get(atom!("addr")) {
            message.to = Some(address::from_map(to).ok_or(atom!("addr"))?);
        }
        if let Some(all) = header.get(atom!("ctrl")) {
            let all = all.as_list().and_then(|all| all.map(control::read).collect());
            message.control = all.ok_or(atom!("ctrl"))?;
        }
        Ok(message)
    }

    fn len(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }

    fn write(&self, state: &mut State) -> io::Result<usize> {
        let Self { pieces, to, control, flags, .. } = self;
        let count = state.call(|it| message::send(&*it, pieces, to.as_ref(), control, *flags))?;
        state.writes.count(count);
        reductions::spend(count / BYTES_PER_REDUCTION + pieces.len());
        Ok(count)
    }

    fn send(&self, cx: &mut Context<'h>, socket: TermRef<'h>, handle: Handle) -> Result<'h, Term> {
        let socket = Socket::find(cx, socket)?;
        if self.is_cut && socket.kind.style != socket2::Type::STREAM {
            return Ok(error((atom!("invalid"), atom!("iov"))));
        }
        Ok(socket.attempt(cx, Operation::Write, handle, |_, state| {
            Ok(match self.write(state)? {
                count if count < self.len() || self.is_cut => Progress::Partial(count.into()),
                _ => Progress::Done(atoms::OK.into()),
            })
        }))
    }
}

fn send<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    data: &'h [u8],
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    Message::of(data, flags).send(cx, socket, handle)
}

fn send_to<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    data: &'h [u8],
    to: TermRef<'h>,
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    let Some(to) = address::from_map(to) else { return Ok(invalid(atom!("sockaddr"))) };
    Message { to: Some(to), ..Message::of(data, flags) }.send(cx, socket, handle)
}

fn send_vector<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    vector: TermRef<'h>,
    handle: Handle,
) -> Result<'h, Term> {
    let Some(message) = Message::of_vector(vector, 0) else {
        return Ok(error(invalid(atom!("iov"))));
    };
    message.send(cx, socket, handle)
}

fn send_message<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    header: Map<'h>,
    flags: i32,
    handle: Handle,
    vector: TermRef<'h>,
) -> Result<'h, Term> {
    Message::read(header, vector, flags)
        .map_or_else(|part| Ok(invalid(part)), |it| it.send(cx, socket, handle))
}

/// Gives the index of each message that hasn't gone whole, and how much of it has.
fn send_messages<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    headers: List<'h>,
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    let read = |header: TermRef<'h>| {
        let header = header.as_map()?;
        Message::read(header, header.get(atom!("iov"))?, flags).ok().filter(|it| !it.is_cut)
    };
    let Some(messages) = headers.map(read).collect::<Option<Vec<_>>>() else {
        return Ok(error(invalid(atom!("msg"))));
    };
    Ok(Socket::find(cx, socket)?.attempt(cx, Operation::Write, handle, |_, state| {
        let mut unsent = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            match unsent.is_empty().then(|| message.write(state)) {
                Some(Ok(count)) if count == message.len() => {}
                Some(Ok(count)) => unsent.push(Term::from((index, count))),
                Some(Err(error)) if index == 0 && error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(Progress::Again((atom!("select_write"), 0).into()));
                }
                Some(Err(error)) if index == 0 => return Err(error),
                _ => unsent.push((index, 0).into()),
            }
        }
        Ok(Progress::Done(if unsent.is_empty() {
            atoms::OK.into()
        } else {
            ok(Term::list(unsent))
        }))
    }))
}

/// Sends one chunk, which is read on the blocking pool. A `count` of 0 stands for the rest of the file.
/// Without a file, this goes on with the last.
async fn send_file<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    handle: Handle,
    offset: usize,
    count: usize,
    file: Option<FileHandle>,
) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let file = match file {
        Some(file) => file.with(cx, |stream| stream.file().try_clone()).await?.map(Arc::new),
        None if let Some(file) = socket.state.lock().file.clone() => Ok(file),
        None if socket.state.lock().owner.is_none() => return Ok(super::closed()),
        None => return Err(misuse(cx, atom!("state"))),
    };
    let size = if count == 0 { FILE_CHUNK } else { FILE_CHUNK.min(count as u64) };
    let read = move || file.and_then(|file| Ok((read_at(&file, offset as u64, size)?, file)));
    let (chunk, file) = match blocking(read).await {
        Ok((chunk, file)) => (chunk.unwrap_or_default(), file),
        Err(error) => return Ok(failure(error)),
    };
    Ok(socket.attempt(cx, Operation::Write, handle, |_, state| {
        let sent = match Message::of(&chunk, 0).write(state) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            result => result?,
        };
        let is_done = sent == chunk.len() && (sent == count || (sent as u64) < size);
        state.file = (!is_done).then_some(file);
        Ok(if is_done { Progress::Done(ok(sent)) } else { Progress::Partial(sent.into()) })
    }))
}
