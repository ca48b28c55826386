//! One connection's state, and the steps that callers and the driver take on it.
//!
//! Everything is under one lock, and a step makes at most one system call in each direction. A
//! frame leaves the input only in the step that returns or delivers it, and a send enters the
//! output whole in one step. So a future that is dropped between steps loses and tears nothing.

use std::net::SocketAddr;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use trapline_term::Port;

use super::bell::Bell;
use super::delivery::{Delivery, Demand, Notify};
use super::input::{Input, Read};
use super::output::Output;
use super::title::Device;
use super::{Error, Framing, Options};

pub(super) struct Connection {
    pub(super) state: Mutex<State>,
    /// What calls on the socket wait for.
    pub(super) callers: Bell,
    /// What the [driver](super::driver) waits for.
    pub(super) driver: Bell,
    /// Makes senders that wait for room go in the order they came.
    pub(super) turnstile: tokio::sync::Mutex<()>,
    pub(super) local: SocketAddr,
    pub(super) peer: SocketAddr,
    send_queue: usize,
}

pub(super) struct State {
    /// The driver takes it when it has finished.
    pub(super) stream: Option<TcpStream>,
    /// Only the driver may use the stream any more.
    pub(super) closed: bool,
    /// Whether a close drops the output and resets the connection.
    pub(super) resets: bool,
    pub(super) input: Input,
    pub(super) output: Output,
    pub(super) delivery: Delivery,
}

/// A frame that has entered the output.
pub(super) struct Committed {
    /// With its prefix.
    pub(super) size: usize,
    /// The bytes that were queued before it.
    pub(super) ahead: usize,
}

impl State {
    pub(super) fn unacknowledged(&self) -> usize {
        self.stream.as_ref().map_or(0, |stream| self.output.unacknowledged(stream))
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
            input: Input::new(options.framing, options.max_frame),
            output: Output::default(),
            delivery: Delivery::new(port),
        };
        Self {
            state: Mutex::new(state),
            callers: Bell::new(),
            driver: Bell::new(),
            turnstile: tokio::sync::Mutex::new(()),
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
        let State { stream: Some(stream), closed: false, input, delivery, .. } =
            &mut *self.state.lock()
        else {
            return Poll::Ready(Err(Error::Closed));
        };
        delivery.check_passive()?;
        input.poll_frame(stream, exact, cx)
    }

    /// Commits a frame if there is room for it. Returns its size with the prefix.
    pub(super) fn poll_send(&self, frame: &mut Bytes) -> Poll<Result<usize, Error>> {
        self.poll_commit(frame, self.send_queue).map_ok(|sent| sent.size)
    }

    /// Commits a frame unless more than `limit` bytes are queued, and writes what the kernel takes at
    /// once.
    pub(super) fn poll_commit(
        &self,
        frame: &mut Bytes,
        limit: usize,
    ) -> Poll<Result<Committed, Error>> {
        let State { stream: Some(stream), closed: false, input, output, .. } =
            &mut *self.state.lock()
        else {
            return Poll::Ready(Err(Error::Closed));
        };
        output.check_open()?;
        let (prefix, ahead) = (input.framing().prefix(frame.len())?, output.len());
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
            self.driver.ring();
        }
        Poll::Ready(output.check_open().map(|()| Committed { size, ahead }))
    }

    pub(super) fn activate(
        &self,
        next: impl FnOnce(Demand) -> Demand,
        notifier: Notify,
    ) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::Closed);
        }
        state.delivery.check_in_order()?;
        let old = state.delivery.start(next, notifier);
        // One read often brings several frames. The next of them needs no trip to the driver.
        let framing = state.next_framing();
        if state.delivery.is_active()
            && let Ok(Some(frame)) = state.input.cut(None)
        {
            state.delivery.frame(frame, framing);
        }
        if state.delivery.is_active() {
            self.ring_all();
        }
        drop(state);
        drop(old);
        Ok(())
    }

    pub(super) fn deactivate(&self) {
        let old = self.state.lock().delivery.stop();
        drop(old);
    }

    /// Changes how frames are cut, which may complete one that somebody waits for.
    pub(super) fn reframe(&self, change: impl FnOnce(&mut Input)) {
        let mut state = self.state.lock();
        change(&mut state.input);
        if state.delivery.is_active() { &self.driver } else { &self.callers }.ring();
    }

    pub(super) fn shut_down(&self) {
        self.state.lock().output.end();
        self.ring_all();
    }

    pub(super) async fn closed(&self) {
        let closed = || if self.state.lock().closed { Poll::Ready(()) } else { Poll::Pending };
        self.callers.until(|_| closed()).await;
    }

    fn ring_all(&self) {
        self.driver.ring();
        self.callers.ring();
    }
}

impl Device for Connection {
    fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        if state.resets {
            if let Some(stream) = state.stream.take() {
                let _ = stream.set_zero_linger();
            }
            state.output.fail(Error::Closed);
        }
        state.output.end();
        state.delivery.end(None);
        drop(state);
        self.deactivate();
        self.ring_all();
    }
}
