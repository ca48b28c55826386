//! Sending and receiving on a connection.

use std::fs::File;
use std::sync::Arc;
use std::task::Poll;

use rustix::net::Shutdown;
use socket2::Type;
use trapline_builtins::ports::Demand;
use trapline_builtins::tcp::{Error, Framing, Socket};
use trapline_builtins::{blocking, iodata};
use trapline_term::{Atom, Binary, Port, Term, TermRef, atom};

use super::port::{Direction, Inet, InetPort, Stage};
use super::{InetResult, Timeout, closed, einval, enotconn, errno, reason, requests};
use crate::bif::erlang::packet::Packet;
use crate::bif::prim_file::handle::Handle;
use crate::bif::prim_file::operations::read_at;
use crate::vm::{Context, Fault, Reply, Result, Status, options};

/// The most that OTP receives in one piece of a given length.
const MAX_LENGTH: usize = 64 << 20;
/// How much of a file is read at a time, while the part before is being sent.
const FILE_CHUNK: u64 = 256 << 10;

bifs! { "prim_inet":
    "async_recv" / 3 => plain receive_later,
    "recv" / 2 => traps receive(.., Timeout::NEVER),
    "recv" / 3 => traps receive,
    "send" / 2 => traps send(.., TermRef::nil()),
    "send" / 3 => traps send,
    "sendfile" / 4 => traps send_file,
    "shutdown" / 2 => plain shutdown,
    "unrecv" / 2 => traps unreceive,
}

/// Only one receive may wait on a socket.
pub(super) struct Receiving(Arc<Inet>);

impl Receiving {
    pub(super) fn begin(port: &InetPort) -> InetResult<Self> {
        let was_receiving = std::mem::replace(&mut port.state().is_receiving, true);
        if was_receiving { Err(atom!("ealready")) } else { Ok(Self(Arc::clone(&port.inet))) }
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        self.0.state.lock().is_receiving = false;
    }
}

/// Other sends wait while a file is being sent, so that none lands inside it.
struct SendingFile<'a>(&'a Inet);

impl Drop for SendingFile<'_> {
    fn drop(&mut self) {
        self.0.state.lock().is_sending_file = false;
        self.0.waiters.wake_all();
    }
}

impl InetPort {
    fn connection(&self, direction: Direction) -> InetResult<&Socket> {
        let stage = &mut self.state().stage;
        match *stage {
            Stage::Disconnected(untold) if untold == Some(direction) => {
                *stage = Stage::Disconnected(None);
                Err(closed())
            }
            Stage::Disconnected(_) => Err(enotconn()),
            Stage::Connected | Stage::Ended => self.socket(),
        }
    }

    /// Gives up the connection after a call has failed. A passive socket's port stays.
    fn disconnect(&self, socket: &Socket, reason: Atom, untold: Direction) {
        if socket.demand() != Demand::Passive {
            return self.close_and_tell(reason);
        }
        self.state().stage = Stage::Disconnected((reason == closed()).then_some(untold));
        socket.hang_up();
    }

    async fn send(&self, data: TermRef<'_>, may_wait: bool) -> InetResult {
        let bytes = iodata::to_binary(data).await.or(Err(einval()))?;
        if self.state().is_sending_file {
            let look =
                || if self.state().is_sending_file { Poll::Pending } else { Poll::Ready(()) };
            self.inet.waiters.until(|_| look()).await;
        }
        self.send_packet(bytes, None, may_wait).await
    }

    /// Sends `count` bytes from `offset` on, or with 0 all. It says how many there were.
    async fn send_file(&self, file: File, offset: u64, count: u64) -> InetResult<u64> {
        self.state().is_sending_file = true;
        let (_sending, file, mut sent) = (SendingFile(&self.inet), Arc::new(file), 0);
        loop {
            let (file, size) = (
                Arc::clone(&file),
                if count == 0 { FILE_CHUNK } else { FILE_CHUNK.min(count - sent) },
            );
            let read = blocking(move || read_at(&file, offset + sent, size));
            let Some(chunk) = read.await.map_err(errno)? else { return Ok(sent) };
            sent += chunk.len() as u64;
            self.send_packet(chunk.into(), Some(Framing::Raw), true).await?;
            if sent == count {
                return Ok(sent);
            }
        }
    }

    async fn send_packet(
        &self,
        bytes: Binary,
        framing: Option<Framing>,
        may_wait: bool,
    ) -> InetResult {
        let socket = self.connection(Direction::Out)?;
        let failure = match self.enqueue(socket, bytes, framing, may_wait).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error @ Error::FrameTooLarge { .. })) => return Err(reason(error)),
            Ok(Err(error)) => self.state().shown(reason(error)),
            Err(timeout) if !self.state().settings.send_timeout_close => return Err(timeout),
            Err(timeout) => {
                // The peer isn't reading, so the queue would never be sent.
                socket.discard_queue();
                timeout
            }
        };
        self.disconnect(socket, failure, Direction::In);
        Err(failure)
    }

    /// As in OTP, the packet is queued before the wait, so it is sent even if that times out. The
    /// first packet in the queue never waits, whatever its size.
    async fn enqueue(
        &self,
        socket: &Socket,
        packet: Binary,
        framing: Option<Framing>,
        may_wait: bool,
    ) -> InetResult<std::result::Result<(), Error>> {
        let len = packet.len();
        let ahead = match socket.enqueue(packet, framing).await {
            Ok(ahead) => ahead,
            Err(error) => return Ok(Err(error)),
        };
        let (timeout, low_watermark) = {
            let state = &mut *self.state();
            let size = len + if framing.is_none() { state.settings.prefix_len() } else { 0 };
            state.count_output(&self.open, size);
            if !may_wait || ahead == 0 || ahead + size < state.settings.high_watermark {
                return Ok(Ok(()));
            }
            (state.settings.send_timeout, state.settings.low_watermark)
        };
        timeout.limit(socket.drain_to(low_watermark)).await
    }

    /// All that can refuse a receive at once.
    fn begin_receive(&self, len: usize) -> InetResult<Receiving> {
        self.connection(Direction::In)?;
        match len {
            1.. if self.state().settings.packet != Packet::Raw => Err(einval()),
            _ if len > MAX_LENGTH => Err(atom!("enomem")),
            _ => Receiving::begin(self),
        }
    }

    async fn receive(&self, _: Receiving, len: usize, timeout: Timeout) -> InetResult<Term> {
        let socket = self.socket()?;
        let frame =
            async { if len == 0 { socket.recv().await } else { socket.recv_exact(len).await } };
        let failure = match timeout.limit(frame).await? {
            Ok(Some(frame)) => {
                let content = self.state().open_frame(&self.open, frame);
                return Ok(content.into_term_slowly().await);
            }
            Ok(None) => closed(),
            Err(error @ (Error::Active | Error::Closed)) => return Err(reason(error)),
            Err(error) => self.state().shown(reason(error)),
        };
        if self.state().settings.exit_on_close {
            self.disconnect(socket, failure, Direction::Out);
        }
        Err(failure)
    }
}

/// With `nosuspend` a full queue refuses the packet, and with `force` takes it. Neither waits.
async fn send<'h>(
    cx: &mut Context<'h>,
    port: Port,
    data: TermRef<'h>,
    list: TermRef<'h>,
) -> Status {
    let Some(port) = InetPort::find(cx, port) else { return Status(Err(closed())) };
    let mut is_forced = false;
    let read = options::each(list, |option| {
        is_forced |= option.0 == "force";
        matches!(option, ("force" | "nosuspend", None)).then_some(())
    });
    let is_full = || Inet::queued(&port.open) >= { port.state().settings.high_watermark };
    Status(match read {
        None => Err(einval()),
        Some(()) if port.inet.kind == Type::DGRAM => {
            port.send_datagram(Err(enotconn()), &[], data).await
        }
        Some(()) if !list.is_nil() && !is_forced && is_full() => Err(atom!("busy")),
        Some(()) => port.send(data, list.is_nil()).await,
    })
}

/// The file is read on the blocking pool, since the kernel's own `sendfile` would wait for the disk.
async fn send_file<'h>(
    cx: &mut Context<'h>,
    port: Port,
    file: Handle,
    offset: i64,
    count: i64,
) -> Result<'h, Reply<u64>> {
    let file = file.with(cx, |stream| stream.file().try_clone()).await?;
    let port = InetPort::find(cx, port).map(|port| (port.open.is_owned_by(cx), port));
    Ok(Reply(match (port, file, offset.try_into(), count.try_into()) {
        (Some((false, _)), ..) => Err(atom!("not_owner")),
        (Some((_, port)), Ok(file), Ok(offset), Ok(count)) => {
            port.send_file(file, offset, count).await
        }
        _ => Err(einval()),
    }))
}

async fn receive(cx: &mut Context<'_>, port: Port, len: usize, timeout: Timeout) -> Reply<Term> {
    let port = InetPort::find(cx, port);
    let attempt = async {
        let port = port.ok_or_else(closed)?;
        port.receive(port.begin_receive(len)?, len, timeout).await
    };
    Reply(attempt.await)
}

fn receive_later(cx: &mut Context<'_>, port: Port, len: usize, timeout: Timeout) -> Reply<u16> {
    let attempt = || {
        let port = InetPort::find(cx, port)
            .filter(|it| it.demand() == Demand::Passive)
            .ok_or_else(einval)?;
        let turn = port.begin_receive(len)?;
        Ok(requests::start(cx, port, async move |port| {
            port.receive(turn, len, timeout).await.map(Some)
        }))
    };
    Reply(attempt())
}

async fn unreceive<'h>(cx: &mut Context<'h>, port: Port, data: TermRef<'h>) -> Status {
    let bytes = iodata::to_binary(data).await;
    let attempt = || {
        let open = InetPort::find(cx, port).ok_or_else(closed)?;
        open.connection(Direction::In)?.unrecv(&bytes.or(Err(einval()))?);
        Ok(())
    };
    Status(attempt())
}

fn shutdown<'h>(cx: &mut Context<'h>, port: Port, how: Atom) -> Result<'h, Status> {
    let (input, output) = match how.as_str() {
        "read" => (true, false),
        "write" => (false, true),
        "read_write" => (true, true),
        _ => return Err(Fault::Badarg),
    };
    let attempt = || {
        let open = InetPort::find(cx, port).ok_or_else(closed)?;
        let socket = open.socket()?;
        let shut = open.with_descriptor(|socket| match input {
            true => rustix::net::shutdown(socket, Shutdown::Read).map_err(errno),
            false => Ok(()),
        });
        shut.ok_or_else(enotconn)??;
        if output {
            socket.begin_shutdown();
        }
        Ok(())
    };
    Ok(Status(attempt()))
}
