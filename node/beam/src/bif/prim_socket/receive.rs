//! Receiving.

use std::io;

use socket2::Type;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::{Term, TermRef, atom};

use super::queue::{Handle, Operation, Progress};
use super::socket::{Socket, State};
use super::tables::MESSAGE_FLAGS;
use super::{closed, control, ok};
use crate::bif::support::net::address::{self, record};
use crate::bif::support::net::message::{self, Received};
use crate::vm::{Context, Result};

/// The most that one call reads. `socket` calls again for the rest of a longer receive.
const LONGEST: usize = 16 << 20;

bifs! { "prim_socket":
    "nif_recv" / 4 => plain receive,
    "nif_recvfrom" / 4 => plain receive_from,
    "nif_recvmmsg" / 6 => plain receive_messages,
    "nif_recvmsg" / 5 => plain receive_message,
}

/// A size of 0 stands for the socket's own.
#[derive(Clone, Copy)]
struct Request {
    size: usize,
    control_size: usize,
    flags: i32,
}

impl Request {
    /// `None` at the end of a stream.
    fn read(self, socket: &Socket, state: &mut State) -> io::Result<Option<Received>> {
        let (reads, each) = state.settings.buffer;
        let size = if self.size == 0 { each.saturating_mul(reads.max(1)) } else { self.size };
        let control_size =
            if self.control_size == 0 { state.settings.receive_control } else { self.control_size };
        let received =
            state.call(|it| message::receive(&*it, size.min(LONGEST), control_size, self.flags))?;
        let is_end = received.data.is_empty()
            && socket.kind.style == Type::STREAM
            && self.flags & libc::MSG_ERRQUEUE == 0;
        if !is_end {
            state.reads.count(received.data.len());
            reductions::spend(1 + received.data.len() / BYTES_PER_REDUCTION);
        }
        Ok((!is_end).then_some(received))
    }

    /// Reads once, and has `describe` say what the caller gets. That is an error if it is only a part.
    fn serve<'h>(
        self,
        cx: &mut Context<'h>,
        socket: TermRef<'h>,
        handle: Handle,
        describe: impl FnOnce(&Socket, &mut State, Received) -> std::result::Result<Term, Term>,
    ) -> Result<'h, Term> {
        let socket = Socket::find(cx, socket)?;
        Ok(socket.attempt(cx, Operation::Read, handle, |_, state| {
            let Some(received) = self.read(&socket, state)? else {
                return Ok(Progress::Done(closed()));
            };
            Ok(match describe(&socket, state, received) {
                Ok(whole) if state.settings.selects_after_read && handle.0.is_some() => {
                    Progress::Again((atom!("select_read"), whole).into())
                }
                Ok(whole) => Progress::Done(ok(whole)),
                Err(part) => Progress::Partial(part),
            })
        }))
    }
}

fn receive<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    size: usize,
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    Request { size, control_size: 0, flags }.serve(cx, socket, handle, |socket, _, received| {
        let is_consumed = socket.kind.style == Type::STREAM && flags & libc::MSG_PEEK == 0;
        let (is_short, data) = (received.data.len() < size, Term::binary(received.data));
        if is_consumed && is_short { Err(data) } else { Ok(data) }
    })
}

fn receive_from<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    size: usize,
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    Request { size, control_size: 0, flags }.serve(cx, socket, handle, |_, _, received| {
        let from = received.from.as_ref().map_or_else(address::unspecified, address::to_map);
        Ok((from, Term::binary(received.data)).into())
    })
}

fn describe(socket: &Socket, Received { data, from, control, flags }: Received) -> Term {
    let control = control.into_iter().map(|it| control::describe(it, socket.node.release()));
    let fields = [
        (atom!("iov"), Term::list([Term::binary(data)])),
        (atom!("ctrl"), Term::list(control)),
        (atom!("flags"), MESSAGE_FLAGS.all_in(flags)),
    ];
    record(fields.into_iter().chain(from.map(|from| (atom!("addr"), address::to_map(&from)))))
}

fn receive_message<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    size: usize,
    control_size: usize,
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    let request = Request { size, control_size, flags };
    request.serve(cx, socket, handle, |socket, _, received| Ok(describe(socket, received)))
}

/// Takes at least one message, and at most `count`.
fn receive_messages<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    count: usize,
    size: usize,
    control_size: usize,
    flags: i32,
    handle: Handle,
) -> Result<'h, Term> {
    let request = Request { size, control_size, flags };
    request.serve(cx, socket, handle, |socket, state, first| {
        let more = std::iter::from_fn(|| request.read(socket, state).ok()?);
        let all = std::iter::once(first).chain(more).take(count.min(super::IOV_MAX));
        Ok(Term::list(all.map(|received| describe(socket, received))))
    })
}
