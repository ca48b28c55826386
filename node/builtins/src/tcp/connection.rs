//! One connection's state, and the steps that callers and the driver take on it.
//!
//! Everything is under one lock, and a step makes at most one system call in each direction. A
//! frame leaves the input only in the step that returns or delivers it, and a send enters the
//! output whole in one step. So a future that is dropped between steps loses and tears nothing.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use socket2::SockAddr;
use tokio::net::TcpStream;
use trapline_term::Port;

use super::active::{ActiveMode, Deliver, Demand};
use super::input::{Input, Read};
use super::output::Output;
use super::{Error, Framing, Options};
use crate::ports::WaitQueue;
use crate::ports::ownership::Device;

/// What the ends of a Unix socket, which only Erlang opens, have for an address.
pub(super) const NO_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

pub(super) fn ip_address(address: &SockAddr) -> SocketAddr {
    address.as_socket().unwrap_or(NO_ADDRESS)
}

pub(super) struct Connection {
    pub(super) state: Mutex<State>,
    /// What calls on the socket wait for.
    pub(super) callers: WaitQueue,
    /// What the [driver](super::driver) waits for.
    pub(super) driver: WaitQueue,
    /// Makes senders that wait for room go in the order they came.
    pub(super) send_order: tokio::sync::Mutex<()>,
    pub(super) local: SocketAddr,
    pub(super) peer: SocketAddr,
    pub(super) send_queue: usize,
}

pub(super) struct State {
    /// The driver takes it when it has finished.
    pub(super) stream: Option<TcpStream>,
    /// Only the driver may use the stream any more.
    pub(super) closed: bool,
    /// Whether a close drops the output and resets the connection.
    pub(super) resets: bool,
    /// A Unix socket's peer has what the kernel has taken, so there is no acknowledgment to wait for.
    is_unix: bool,
    pub(super) input: Input,
    pub(super) output: Output,
    pub(super) active: ActiveMode,
}

/// A frame that has entered the output.
pub(super) struct Committed {
    /// Its bytes, with the length prefix.
    pub(super) size: usize,
    /// The bytes that were queued before it.
    pub(super) ahead: usize,
}

impl State {
    pub(super) fn unacknowledged(&self) -> usize {
        let stream = self.stream.as_ref().filter(|_| !self.is_unix);
        stream.map_or(0, |stream| self.output.unacknowledged(stream))
    }

    /// Drops the output and sends a reset, so the peer can't take a stream that was cut short for a
    /// whole one.
    pub(super) fn reset(&mut self, error: Error) {
        if let Some(stream) = self.stream.take() {
            let _ = stream.set_zero_linger();
        }
        self.output.fail(error);
    }

    /// The framing that the next frame will be cut by.
    pub(super) fn next_framing(&self) -> Framing {
        if self.input.exact.is_some() { Framing::Raw } else { self.input.framing() }
    }
}

impl Connection {
    pub(super) fn new(
        port: Port,
        stream: TcpStream,
        (local, peer): (SocketAddr, SocketAddr),
        options: &Options,
    ) -> Self {
        let state = State {
            stream: Some(stream),
            closed: false,
            resets: false,
            is_unix: peer == NO_ADDRESS,
            input: Input::new(options.framing, options.max_frame),
            output: Output::default(),
            active: ActiveMode::new(port),
        };
        Self {
            state: Mutex::new(state),
            callers: WaitQueue::default(),
            driver: WaitQueue::default(),
            send_order: tokio::sync::Mutex::new(()),
            local,
            peer,
            send_queue: options.send_queue,
        }
    }

    /// One step of a passive receive.
    pub(super) fn poll_recv(
        &self,
        exact: Option<usize>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Read, Error>> {
        let State { stream: Some(stream), closed: false, input, active, .. } =
            &mut *self.state.lock()
        else {
            return Poll::Ready(Err(Error::Closed));
        };
        active.check_passive()?;
        input.poll_frame(stream, exact, cx)
    }

    /// Commits a frame unless more than `limit` bytes are queued, and writes what the kernel takes at
    /// once. A `framing` takes the place of the socket's own.
    pub(super) fn poll_commit(
        &self,
        frame: &mut Bytes,
        limit: usize,
        framing: Option<Framing>,
    ) -> Poll<Result<Committed, Error>> {
        let State { stream: Some(stream), closed: false, input, output, .. } =
            &mut *self.state.lock()
        else {
            return Poll::Ready(Err(Error::Closed));
        };
        output.check_open()?;
        let (prefix, ahead) =
            (framing.unwrap_or(input.framing()).prefix(frame.len())?, output.len());
        if ahead > limit {
            return Poll::Pending;
        }
        let (size, driver_is_writing) = (prefix.len() + frame.len(), output.has_work());
        output.push(prefix);
        output.push(std::mem::take(frame));
        if !driver_is_writing
            && output.poll_step(stream, &mut self.driver.context()).is_ready()
            && output.has_work()
        {
            self.driver.wake_all();
        }
        Poll::Ready(output.check_open().map(|()| Committed { size, ahead }))
    }

    pub(super) fn activate(
        &self,
        next: impl FnOnce(Demand) -> Demand,
        deliver: Deliver,
    ) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::Closed);
        }
        state.active.check_in_order()?;
        let old = state.active.start(next, deliver);
        // One read often brings several frames. The next of them needs no trip to the driver.
        let framing = state.next_framing();
        if state.active.is_active()
            && let Ok(Some(frame)) = state.input.take_frame(None)
        {
            state.active.frame(frame, framing);
        }
        if state.active.is_active() {
            self.wake_everyone();
        }
        drop(state);
        drop(old);
        Ok(())
    }

    pub(super) fn deactivate(&self) {
        let old = self.state.lock().active.stop();
        drop(old);
    }

    /// Changes how frames are cut, which may complete one that somebody waits for.
    pub(super) fn reframe(&self, change: impl FnOnce(&mut Input)) {
        let mut state = self.state.lock();
        change(&mut state.input);
        if state.active.is_active() { &self.driver } else { &self.callers }.wake_all();
    }

    pub(super) fn shut_down(&self) {
        self.state.lock().output.end();
        self.wake_everyone();
    }

    pub(super) async fn closed(&self) {
        let closed = || if self.state.lock().closed { Poll::Ready(()) } else { Poll::Pending };
        self.callers.until(|_| closed()).await;
    }

    fn wake_everyone(&self) {
        self.driver.wake_all();
        self.callers.wake_all();
    }
}

impl Device for Connection {
    fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        if state.resets {
            state.reset(Error::Closed);
        }
        state.output.end();
        state.active.end(None);
        drop(state);
        self.deactivate();
        self.wake_everyone();
    }
}
