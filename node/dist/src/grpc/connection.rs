//! The two directions of a stream between nodes: frames out of the runtime's buffer, and frames into
//! the runtime.
//!
//! hyper polls [`Outbound`] whenever it has room, and that polls the runtime's buffer. Nothing lies
//! between them, so a batch is whatever has gathered since the last poll. [`Inbound`] is a subtask of
//! its own, so a frame wakes none of the futures that have dialled or accepted the stream.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::Stream;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep};
use tonic::Streaming;
use trapline_proto::v1::{self as pb, Feature, Frame};
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Flow, Peer, Piece, Signal};

use super::channel::cause_of;
use super::protocol::{Codec, PendingCalls, Reassembly, signals_in, split_calls};
use crate::driver::Driver;
use crate::endpoint::Endpoint;
use crate::protocol::{Profile, heartbeat_interval, hung_up};
use crate::transport::MeteredSocket;

/// The frames that a node sends: first the handshake's, then signals and heartbeats.
pub(super) struct Outbound {
    commands: UnboundedReceiver<Command>,
    signals: Option<SignalSender>,
}

/// Tells an [`Outbound`] what to send. If it is dropped during the handshake, the stream ends.
pub(super) struct OutboundHandle(UnboundedSender<Command>);

enum Command {
    Frame(Frame),
    Signals(Box<SignalSender>),
}

struct SignalSender {
    peer: Arc<Peer>,
    codec: Codec,
    peer_has_guards: bool,
    peer_has_call_lists: bool,
    flow: Flow,
    /// The rest of a frame that was split, which goes ahead of the pieces.
    frames: VecDeque<Frame>,
    /// Taken from the runtime, and not yet in a frame.
    pieces: VecDeque<Piece>,
    heartbeat_interval: Duration,
    last_sent: Instant,
    /// Fires no later than a heartbeat is due. It is reset only then, and not for every frame.
    timer: Pin<Box<Sleep>>,
}

pub(super) fn outbound() -> (OutboundHandle, Outbound) {
    let (sender, commands) = unbounded_channel();
    (OutboundHandle(sender), Outbound { commands, signals: None })
}

// A command fails only once the socket has, and that is reported where the socket is read.
impl OutboundHandle {
    pub(super) fn send_frame(&self, frame: Frame) {
        let _ = self.0.send(Command::Frame(frame));
    }

    /// From now on, sends `peer`'s signals, and heartbeats to suit its `profile`.
    pub(super) fn send_signals(&self, peer: Arc<Peer>, codec: Codec, profile: &Profile) {
        if profile.has(Feature::Notes) {
            peer.keep_notes();
        }
        let heartbeat_interval = heartbeat_interval(profile.silence_timeout);
        let _ = self.0.send(Command::Signals(Box::new(SignalSender {
            peer,
            codec,
            peer_has_guards: profile.has(Feature::Guard),
            peer_has_call_lists: profile.has(Feature::Calls),
            flow: Flow::Open,
            frames: VecDeque::new(),
            pieces: VecDeque::new(),
            heartbeat_interval,
            last_sent: Instant::now(),
            timer: Box::pin(sleep(heartbeat_interval)),
        })));
    }
}

impl Stream for Outbound {
    type Item = Frame;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Frame>> {
        loop {
            if let Some(signals) = &mut self.signals {
                let frame = ready!(signals.poll_frame(cx));
                signals.last_sent = Instant::now();
                return Poll::Ready(frame);
            }
            match ready!(self.commands.poll_recv(cx)) {
                Some(Command::Signals(signals)) => self.signals = Some(*signals),
                Some(Command::Frame(frame)) => return Poll::Ready(Some(frame)),
                None => return Poll::Ready(None),
            }
        }
    }
}

impl SignalSender {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<Frame>> {
        if let Some(frame) = self.frames.pop_front() {
            return Poll::Ready(Some(frame));
        }
        while self.pieces.is_empty() {
            if matches!(self.flow, Flow::Finished) {
                return Poll::Ready(None);
            }
            // Both conversions keep the allocation, and move nothing.
            let mut pieces = Vec::from(mem::take(&mut self.pieces));
            let polled = self.peer.poll_outgoing(cx, &mut pieces);
            if !self.peer_has_guards {
                self.answer_guards(&mut pieces);
            }
            self.pieces = pieces.into();
            match polled {
                Poll::Ready(flow) => self.flow = flow,
                Poll::Pending => return self.poll_heartbeat(cx).map(Some),
            }
        }
        let mut frame = self.codec.encode_frame(&mut self.pieces);
        self.frames.extend(split_calls(&mut frame, self.peer_has_call_lists));
        Poll::Ready(Some(frame))
    }

    /// Releases each guard at once, for a peer that lacks the feature and would never do so.
    fn answer_guards(&self, pieces: &mut Vec<Piece>) {
        pieces.retain(|piece| {
            let &Piece::Whole(Signal::Guard { alias }) = piece else { return true };
            self.peer.deliver([Signal::Release { alias }]);
            false
        });
    }

    fn poll_heartbeat(&mut self, cx: &mut Context<'_>) -> Poll<Frame> {
        loop {
            ready!(self.timer.as_mut().poll(cx));
            let deadline = self.last_sent + self.heartbeat_interval;
            if deadline <= Instant::now() {
                // The connection is idle, so it can give back what its last burst needed.
                self.pieces.shrink_to_fit();
                return Poll::Ready(Frame::default());
            }
            self.timer.as_mut().reset(deadline);
        }
    }
}

/// Receives the frames that come after the handshake.
pub(super) struct Inbound {
    pub(super) peer: Arc<Peer>,
    pub(super) codec: Codec,
    pub(super) driver: Driver,
    pub(super) frames: Streaming<Frame>,
}

impl Inbound {
    /// Delivers `first` and then each frame, until the connection ends. The stream comes back with
    /// the cause, so that the epoch can go down before dropping the stream tells the peer.
    pub(super) fn spawn(
        mut self,
        endpoint: Arc<Endpoint>,
        socket: MeteredSocket,
        first: Vec<pb::Signal>,
    ) -> oneshot::Receiver<(Cause, Streaming<Frame>)> {
        let (end, ended) = oneshot::channel();
        self.driver.clone().spawn(async move {
            let (peer, last_frame) = (self.peer.clone(), Mutex::new(Instant::now()));
            // When this node has sent its last signal, the peer hangs up once it has read them all.
            let cause = tokio::select! {
                biased;
                cause = peer.closed() => cause,
                Err(cause) = self.receive(&endpoint, first, &last_frame) => cause,
                cause = socket.stream_silence(endpoint.profile.silence_timeout, &last_frame) => cause,
            };
            let _ = end.send((cause, self.frames));
        });
        ended
    }

    /// Never waits for a receiving process, and only briefly for a huge body's permit.
    async fn receive(
        &mut self,
        endpoint: &Endpoint,
        mut batch: Vec<pb::Signal>,
        last_frame: &Mutex<Instant>,
    ) -> Result<Infallible, Cause> {
        let mut reassembly = Reassembly::new(endpoint.profile.max_message_size);
        let (mut calls, mut permit) = (PendingCalls::default(), endpoint.huge_bodies.permit());
        loop {
            if batch.iter().any(is_small) {
                self.driver.expect_small_signals();
            }
            batch.retain_mut(|signal| calls.complete(signal));
            let has_large = self.deliver(batch, &mut reassembly)?;
            if has_large {
                permit.update(reassembly.huge()).await;
            }
            batch = signals_in(next_frame(&mut self.frames).await?)?;
            *last_frame.lock() = Instant::now();
        }
    }

    /// Delivers a batch up to its first bad envelope. Returns whether it had part of a large body.
    fn deliver(&self, batch: Vec<pb::Signal>, reassembly: &mut Reassembly) -> Result<bool, Cause> {
        let (mut outcome, mut has_large) = (Ok(()), false);
        let signals = batch.into_iter().map(|signal| match self.codec.decode(signal)? {
            Piece::Whole(signal) => Ok(Some(signal)),
            part => {
                has_large = true;
                reassembly.handle(part)
            }
        });
        let good = signals.map_while(|next| next.map_err(|bad| outcome = Err(bad)).ok());
        self.peer.deliver(good.flatten());
        outcome.map(|()| has_large)
    }
}

fn is_small(signal: &pb::Signal) -> bool {
    signal.large.is_none() && !matches!(signal.kind, Some(pb::signal::Kind::Chunk(_)))
}

pub(super) async fn next_frame(frames: &mut Streaming<Frame>) -> Result<Frame, Cause> {
    frames.message().await.map_err(|status| cause_of(&status))?.ok_or_else(hung_up)
}
