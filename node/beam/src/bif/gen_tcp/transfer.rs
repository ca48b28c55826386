//! Sending and receiving.

use rustix::net::Shutdown;
use trapline_builtins::iodata;
use trapline_builtins::ports::Demand;
use trapline_builtins::tcp::{Error, Socket};
use trapline_term::{Atom, Binary, Port, Term, TermRef, atom};

use crate::bif::erlang::packet::Packet;
use crate::bif::inet::port::{Direction, OpenPort, Stage};
use crate::bif::inet::{InetResult, Timeout, closed, einval, enotconn, errno, reason};
use crate::vm::{Context, Fault, Reply, Result, Status};

/// The most that OTP receives in one piece of a given length.
const MAX_LENGTH: usize = 64 << 20;

bifs! { "gen_tcp":
    "recv" / 2 => traps receive(.., Timeout::NEVER),
    "recv" / 3 => traps receive,
    "send" / 2 => traps send,
    "shutdown" / 2 => plain shutdown,
    "unrecv" / 2 => traps unreceive,
}

bifs! { "prim_inet":
    "send" / 2 => traps send,
}

/// Only one receive may wait on a socket.
struct Receiving<'a>(&'a OpenPort);

impl Drop for Receiving<'_> {
    fn drop(&mut self) {
        self.0.state().is_receiving = false;
    }
}

impl OpenPort {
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

    async fn send(&self, data: TermRef<'_>) -> InetResult {
        let bytes = iodata::to_binary(data).await.or(Err(einval()))?;
        let socket = self.connection(Direction::Out)?;
        let failure = match self.enqueue(socket, bytes).await {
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
    ) -> InetResult<std::result::Result<(), Error>> {
        let len = packet.len();
        let ahead = match socket.enqueue(packet).await {
            Ok(ahead) => ahead,
            Err(error) => return Ok(Err(error)),
        };
        let (timeout, low_watermark) = {
            let state = &mut *self.state();
            let size = state.settings.prefix_len() + len;
            state.sent.count(size);
            if ahead == 0 || ahead + size < state.settings.high_watermark {
                return Ok(Ok(()));
            }
            (state.settings.send_timeout, state.settings.low_watermark)
        };
        timeout.limit(socket.drain_to(low_watermark)).await
    }

    async fn receive(&self, len: usize, timeout: Timeout) -> InetResult<Term> {
        let socket = self.connection(Direction::In)?;
        let _receiving = match &mut *self.state() {
            state if len > 0 && state.settings.packet != Packet::Raw => return Err(einval()),
            _ if len > MAX_LENGTH => return Err(atom!("enomem")),
            state if state.is_receiving => return Err(atom!("ealready")),
            state => {
                state.is_receiving = true;
                Receiving(self)
            }
        };
        let frame =
            async { if len == 0 { socket.recv().await } else { socket.recv_exact(len).await } };
        let failure = match timeout.limit(frame).await? {
            Ok(Some(frame)) => {
                let content = self.state().open_frame(frame);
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

async fn send<'h>(cx: &mut Context<'h>, port: Port, data: TermRef<'h>) -> Status {
    let Some(open) = OpenPort::find(cx, port) else { return Status(Err(closed())) };
    Status(open.send(data).await)
}

async fn receive(cx: &mut Context<'_>, port: Port, len: usize, timeout: Timeout) -> Reply<Term> {
    let Some(open) = OpenPort::find(cx, port) else { return Reply(Err(closed())) };
    Reply(open.receive(len, timeout).await)
}

async fn unreceive<'h>(cx: &mut Context<'h>, port: Port, data: TermRef<'h>) -> Status {
    let bytes = iodata::to_binary(data).await;
    let attempt = || {
        let open = OpenPort::find(cx, port).ok_or_else(closed)?;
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
        let open = OpenPort::find(cx, port).ok_or_else(closed)?;
        let socket = open.socket()?;
        let shut = open.endpoint.with_descriptor(|socket| match input {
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
