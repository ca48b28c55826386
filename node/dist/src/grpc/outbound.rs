//! The frames that a node sends: first the handshake's, then signals and heartbeats.
//!
//! hyper polls this stream whenever it has room, and the stream polls the runtime's buffer. Nothing
//! lies between them, so a batch is whatever has gathered since the last poll.

use std::collections::VecDeque;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, Sleep, sleep_until};
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{Feature, Frame, Handshake};
use trapline_runtime::internal::{Flow, Peer, Piece, Signal};

use crate::machine::{Codec, Profile, Pulse, calls};

/// The stream of frames.
pub(super) struct Outbound {
    orders: UnboundedReceiver<Order>,
    pump: Option<Pump>,
}

/// Tells an [`Outbound`] what to send. If it is dropped during the handshake, the stream ends.
pub(super) struct Outbox(UnboundedSender<Order>);

enum Order {
    Frame(Frame),
    Signals(Box<Pump>),
}

struct Pump {
    peer: Arc<Peer>,
    codec: Codec,
    /// The other node.
    profile: Profile,
    flow: Flow,
    /// What goes ahead of the pieces.
    frames: VecDeque<Frame>,
    /// Taken from the runtime, and not yet in a frame.
    pieces: VecDeque<Piece>,
    pulse: Pulse,
    /// Fires at or before the pulse's deadline.
    timer: Pin<Box<Sleep>>,
}

pub(super) fn channel() -> (Outbox, Outbound) {
    let (sender, orders) = unbounded_channel();
    (Outbox(sender), Outbound { orders, pump: None })
}

// An order fails only once the socket has, and that is reported where the socket is read.
impl Outbox {
    pub(super) fn send_step(&self, step: Step) {
        let handshake = Some(Handshake { step: Some(step) });
        self.send_frame(Frame { signals: Vec::new(), handshake });
    }

    pub(super) fn send_frame(&self, frame: Frame) {
        let _ = self.0.send(Order::Frame(frame));
    }

    /// From now on, sends `peer`'s signals, and heartbeats to suit its `profile`.
    pub(super) fn send_signals(&self, peer: Arc<Peer>, codec: Codec, profile: Profile) {
        if profile.has(Feature::Notes) {
            peer.keep_notes();
        }
        let pulse = Pulse::new(profile.silence_timeout, Instant::now().into_std());
        let timer = Box::pin(sleep_until(pulse.deadline().into()));
        let (frames, pieces) = Default::default();
        let pump = Pump { peer, codec, profile, flow: Flow::Open, frames, pieces, pulse, timer };
        let _ = self.0.send(Order::Signals(Box::new(pump)));
    }
}

impl Stream for Outbound {
    type Item = Frame;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Frame>> {
        loop {
            if let Some(pump) = &mut self.pump {
                let frame = ready!(pump.poll_frame(cx));
                pump.pulse.handle_sent(Instant::now().into_std());
                return Poll::Ready(frame);
            }
            match ready!(self.orders.poll_recv(cx)) {
                Some(Order::Signals(pump)) => self.pump = Some(*pump),
                Some(Order::Frame(frame)) => return Poll::Ready(Some(frame)),
                None => return Poll::Ready(None),
            }
        }
    }
}

impl Pump {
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
            if !self.profile.has(Feature::Guard) {
                self.answer_guards(&mut pieces);
            }
            self.pieces = pieces.into();
            match polled {
                Poll::Ready(flow) => self.flow = flow,
                Poll::Pending => return self.poll_heartbeat(cx).map(Some),
            }
        }
        let mut frame = self.codec.encode_frame(&mut self.pieces);
        self.frames.extend(calls::spread(&mut frame, self.profile.has(Feature::Calls)));
        Poll::Ready(Some(frame))
    }

    /// Answers for a peer that would never say when a call is over.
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
            let deadline = self.pulse.deadline().into();
            if deadline <= Instant::now() {
                // The connection is idle, so it can give back what its last burst needed.
                self.pieces.shrink_to_fit();
                return Poll::Ready(Frame::default());
            }
            self.timer.as_mut().reset(deadline);
        }
    }
}
