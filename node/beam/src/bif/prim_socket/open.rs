//! Opening, binding, listening, accepting, connecting and closing.

use std::io;
use std::net::Shutdown;
use std::sync::atomic::Ordering::Relaxed;

use socket2::{SockAddr, SockRef};
use trapline_builtins::blocking;
use trapline_term::view::Map;
use trapline_term::{Atom, Ref, Term, TermRef, atom, atoms};

use super::queue::{Handle, Operation, Progress};
use super::registry::Sockets;
use super::socket::{Descriptor, Kind, Settings, Socket, State};
use super::{closed, error, failure, invalid, misuse, ok, status};
use crate::bif::support::net::{self, address};
use crate::vm::{Context, Result};

bifs! { "prim_socket":
    "nif_accept" / 2 => plain accept,
    "nif_bind" / 2 => plain bind,
    "nif_close" / 1 => traps close,
    "nif_connect" / 1 => plain finish_connect,
    "nif_connect" / 3 => plain connect,
    "nif_finalize_close" / 1 => pure finalize_close,
    "nif_listen" / 2 => plain listen,
    "nif_open" / 2 => traps adopt,
    "nif_open" / 4 => traps open,
    "nif_peername" / 1 => plain name(.., socket2::Socket::peer_addr),
    "nif_shutdown" / 2 => plain shutdown,
    "nif_sockname" / 1 => plain name(.., socket2::Socket::local_addr),
}

impl State {
    /// For a call that [`Socket::attempt`] makes, which it does only on an open socket.
    pub(super) fn call<T>(&self, call: impl FnOnce(SockRef<'_>) -> io::Result<T>) -> io::Result<T> {
        call(SockRef::from(&self.descriptor.get().ok_or(rustix::io::Errno::BADF)?))
    }
}

async fn start(
    cx: &mut Context<'_>,
    socket: io::Result<socket2::Socket>,
    origin: Term,
    options: Map<'_>,
) -> Term {
    let is_default = !Sockets::prepare(cx).await.avoid_registry.load(Relaxed);
    let is_registered = options.get(atom!("use_registry")).and_then(|it| it.as_bool());
    match socket.and_then(|socket| Ok((Kind::of(&socket)?, socket))) {
        Ok((kind, socket)) => {
            let state = State::new(socket, Settings::default());
            Socket::open(cx, kind, origin, state, is_registered.unwrap_or(is_default))
        }
        Err(error) => failure(error),
    }
}

async fn open<'h>(
    cx: &mut Context<'h>,
    domain: TermRef<'h>,
    style: TermRef<'h>,
    protocol: i32,
    options: Map<'h>,
) -> Term {
    let Some(domain) = address::read_domain(domain) else { return invalid(atom!("domain")) };
    let Some(style) = address::STYLES.read(style) else { return invalid(atom!("type")) };
    if options.get(atom!("netns")).is_some() {
        return error((atom!("notsup"), atom!("netns")));
    }
    start(cx, net::open(domain, style.into(), protocol), atom!("normal").into(), options).await
}

/// The socket always has a copy of the descriptor, so `dup => false` can't be honoured.
async fn adopt<'h>(cx: &mut Context<'h>, number: i32, options: Map<'h>) -> Term {
    start(cx, net::adopt(number), (atom!("fromfd"), number).into(), options).await
}

fn bind<'h>(cx: &mut Context<'h>, socket: TermRef<'h>, own: TermRef<'h>) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let Some(own) = address::from_map(own) else { return Ok(invalid(atom!("sockaddr"))) };
    let result = socket.with(|it| status(it.bind(&own)));
    socket.state.lock().is_bound |= result == atoms::OK;
    Ok(result)
}

fn listen<'h>(cx: &mut Context<'h>, socket: TermRef<'h>, backlog: i32) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let result = socket.with(|it| status(it.listen(backlog)));
    socket.state.lock().is_listening |= result == atoms::OK;
    Ok(result)
}

fn accept<'h>(cx: &mut Context<'h>, socket: TermRef<'h>, handle: Handle) -> Result<'h, Term> {
    let listener = Socket::find(cx, socket)?;
    Ok(listener.attempt(cx, Operation::Accept, handle, |cx, state| {
        let (socket, _) = state.call(|it| it.accept())?;
        socket.set_nonblocking(true)?;
        state.accepts.count(0);
        let settings = Settings { meta: atoms::UNDEFINED.into(), ..state.settings.clone() };
        let (new, origin) = (State::new(socket, settings), atom!("normal").into());
        Ok(Progress::Done(Socket::open(cx, listener.kind, origin, new, state.is_registered)))
    }))
}

fn connect<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    handle: Ref,
    peer: TermRef<'h>,
) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let Some(peer) = address::from_map(peer) else { return Ok(invalid(atom!("sockaddr"))) };
    let is_taken = |state: &State| {
        state.is_connecting && state.queues[1].len() > 0 && !state.queues[1].has(&cx.process.pcb)
    };
    if is_taken(&socket.state.lock()) {
        return Ok(error(atom!("already")));
    }
    Ok(socket.attempt(cx, Operation::Connect, Handle(Some(handle)), |_, state| {
        // A second call gives the outcome of the first.
        if !std::mem::take(&mut state.is_connecting) {
            state.descriptor.unwatch();
        }
        let result = state.call(|it| it.connect(&peer));
        if result
            .as_ref()
            .is_err_and(|it| matches!(it.raw_os_error(), Some(libc::EINPROGRESS | libc::EALREADY)))
        {
            state.is_connecting = true;
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // A Unix listener's full backlog is `eagain`, and no reason to wait.
        state.is_connected |= result.is_ok();
        Ok(Progress::Done(status(result)))
    }))
}

fn finish_connect<'h>(cx: &mut Context<'h>, socket: TermRef<'h>) -> Result<'h, Term> {
    let (socket, mut has_begun) = (Socket::find(cx, socket)?, true);
    let result = socket.attempt(cx, Operation::Connect, Handle(None), |_, state| {
        has_begun = std::mem::take(&mut state.is_connecting);
        state.call(|it| it.take_error()?.map_or(Ok(()), Err))?;
        state.is_connected |= has_begun;
        Ok(Progress::Done(atoms::OK.into()))
    });
    if has_begun && result != atom!("timeout") {
        Ok(result)
    } else {
        Err(misuse(cx, atom!("state")))
    }
}

fn name<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    get: fn(&socket2::Socket) -> io::Result<SockAddr>,
) -> Result<'h, Term> {
    let describe = |name| ok(address::to_map(&name));
    Ok(Socket::find(cx, socket)?.with(|it| get(&it).map_or_else(failure, describe)))
}

fn shutdown<'h>(cx: &mut Context<'h>, socket: TermRef<'h>, how: Atom) -> Result<'h, Term> {
    let how = match how.as_str() {
        "read" => Shutdown::Read,
        "write" => Shutdown::Write,
        "read_write" => Shutdown::Both,
        _ => return Err(misuse(cx, (atom!("how"), how))),
    };
    Ok(Socket::find(cx, socket)?.with(|it| status(it.shutdown(how))))
}

async fn close<'h>(cx: &mut Context<'h>, socket: TermRef<'h>) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let descriptor = socket.close(&mut socket.state.lock());
    if let Descriptor::Closed = descriptor {
        return Ok(closed());
    }
    if descriptor.lingers() {
        blocking(|| drop(descriptor)).await;
    }
    Ok(atoms::OK.into())
}

/// [`close`] has left nothing to do.
fn finalize_close(_socket: TermRef<'_>) {}
