//! The tokio task that serves a connection while no caller does: it delivers an active socket's
//! frames, writes what a send left queued, and sees a close through.
//!
//! It is no process, so it runs however busy the schedulers are, and after the owner's exit.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::{Progress, STALL_TIMEOUT};

use super::connection::{Connection, State};
use super::flush::Connections;
use super::input::Read;
use super::{Error, Options};
use crate::ports::ownership::Ownership;

/// How often a driver that is past its linger time looks whether the peer is still reading.
const PROGRESS_CHECK: Duration = Duration::from_secs(1);
/// How soon it looks whether the peer has acknowledged the last of the output, which wakes nobody.
const ACKNOWLEDGMENT_CHECK: Duration = Duration::from_millis(20);

pub(super) struct Driver {
    node: Node,
    connection: Arc<Connection>,
    ownership: Arc<Ownership>,
    options: Options,
    /// Runs while a shutdown or a close is under way.
    deadline: Option<Pin<Box<Sleep>>>,
    /// The bytes in the queue when the deadline was set.
    queued: usize,
    /// While the node stops, a peer may pause for longer than the linger time.
    progress: Progress,
    /// The bytes of a closed socket that the peer has yet to acknowledge, and since when.
    unread: Option<(usize, Instant)>,
    /// Runs while there are any.
    recheck: Option<Pin<Box<Sleep>>>,
}

#[must_use]
#[derive(PartialEq)]
enum Next {
    Continue,
    Finish,
}

impl Driver {
    pub(super) fn new(
        node: &Node,
        connection: Arc<Connection>,
        ownership: Arc<Ownership>,
        options: &Options,
    ) -> Self {
        Connections::add(node, &connection);
        let (node, progress) = (node.clone(), Progress::new(STALL_TIMEOUT));
        Self {
            node,
            connection,
            ownership,
            options: options.clone(),
            deadline: None,
            queued: 0,
            progress,
            unread: None,
            recheck: None,
        }
    }

    pub(super) async fn run(mut self) {
        let connection = Arc::clone(&self.connection);
        while connection.driver.until(|cx| self.poll_step(cx)).await == Next::Continue {
            // A frame from the buffer takes no system call, which is all that tokio counts.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        let Options { linger, drain_time, drains, .. } = self.options;
        let state = &mut *self.connection.state.lock();
        // Input that finds the socket gone resets the connection, and the kernel then drops what it has.
        if state.closed
            && !state.output.has_work()
            && let left @ 1.. = state.unacknowledged()
        {
            self.unread.take_if(|(before, _)| *before != left);
            let waited = self.unread.get_or_insert_with(|| (left, Instant::now())).1.elapsed();
            if !self.node.is_stopping() {
                if waited >= linger {
                    return Poll::Ready(Next::Finish);
                }
            } else if self.progress.has_stalled(left as u64) {
                self.connection.report_unacknowledged(&self.node, left);
                return Poll::Ready(Next::Finish);
            }
            let pause = (waited / 4).clamp(ACKNOWLEDGMENT_CHECK, PROGRESS_CHECK);
            let recheck = self.recheck.get_or_insert_with(|| Box::pin(sleep(pause)));
            if recheck.as_mut().poll(cx).is_pending() {
                return drain(state, cx);
            }
            self.recheck = None;
            return Poll::Ready(Next::Continue);
        }
        if state.closed && !state.output.has_work() && (!drains || state.stream.is_none()) {
            return Poll::Ready(Next::Finish);
        }
        if !state.closed && !state.output.is_ending() {
            self.deadline = None;
        } else {
            if self.queued > 0 && state.output.len() == 0 && drain_time < linger {
                self.deadline = None;
            }
            let deadline = self.deadline.get_or_insert_with(|| {
                self.queued = state.output.len();
                Box::pin(sleep(if self.queued > 0 { linger } else { drain_time }))
            });
            if deadline.is_elapsed() || deadline.as_mut().poll(cx).is_ready() {
                // What the kernel takes at once is in time, even with no linger at all.
                let had_work = state.output.has_work();
                while write(&self.connection, state, cx).is_ready() {}
                if had_work && !state.output.has_work() {
                    return Poll::Ready(Next::Continue);
                }
                if let Some(stream) = &state.stream
                    && state.output.len() > 0
                    && !linger.is_zero()
                {
                    state.output.write_now(stream);
                    let left = state.output.len();
                    if self.node.is_stopping() {
                        if !self.progress.has_stalled(left as u64) {
                            deadline.set(sleep(PROGRESS_CHECK));
                            return Poll::Ready(Next::Continue);
                        }
                        self.connection.report_unsent(&self.node, left);
                    } else if left < self.queued {
                        // The peer is still reading, so it gets the linger time again.
                        self.deadline = None;
                        self.connection.callers.wake_all();
                        return Poll::Ready(Next::Continue);
                    }
                }
                if state.closed || state.output.has_work() {
                    return Poll::Ready(Next::Finish);
                }
            }
        }
        let wrote = write(&self.connection, state, cx);
        let read = if state.closed { drain(state, cx) } else { deliver(state, cx) };
        if read.is_pending() { wrote.map(|()| Next::Continue) } else { read }
    }
}

fn write(connection: &Connection, state: &mut State, cx: &mut Context<'_>) -> Poll<()> {
    let State { stream: Some(stream), output, .. } = state else { return Poll::Pending };
    ready!(output.poll_step(stream, cx));
    connection.callers.wake_all();
    Poll::Ready(())
}

fn deliver(state: &mut State, cx: &mut Context<'_>) -> Poll<Next> {
    let framing = state.next_framing();
    let State { stream: Some(stream), input, active, .. } = state else { return Poll::Pending };
    if !active.is_active() {
        return Poll::Pending;
    }
    match ready!(input.poll_frame(stream, None, cx)) {
        Ok(Read::Frame(frame)) => active.frame(frame, framing),
        Ok(Read::Part(_)) => {}
        Ok(Read::End) => active.end(None),
        Err(error) => active.end(Some(error)),
    }
    Poll::Ready(Next::Continue)
}

/// A socket that is closed with input unread sends a reset, which can cost the peer the last of the
/// output. So a closed one is read to its end first.
fn drain(state: &mut State, cx: &mut Context<'_>) -> Poll<Next> {
    let State { stream: Some(stream), input, output, .. } = state else { return Poll::Pending };
    if ready!(input.poll_discard(stream, cx)).is_continue() {
        Poll::Ready(Next::Continue)
    } else {
        output.flushed().map(|_| Next::Finish)
    }
}

/// This also runs if tokio shuts down first, so nobody is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        Connections::remove(&self.node, &self.connection);
        let mut state = self.connection.state.lock();
        if let bytes @ 1.. = state.output.len()
            && state.stream.is_some()
        {
            state.reset(Error::Unsent { bytes });
        } else if state.output.flushed().is_pending() || !state.closed {
            state.output.fail(Error::Closed);
        }
        state.stream = None;
        // Erlang's port can outlive its connection.
        let was_closed = state.closed;
        drop(state);
        if !was_closed {
            self.ownership.close();
        }
        self.connection.callers.wake_all();
    }
}
