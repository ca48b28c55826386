//! A stream to another node, whichever end dialled: its handshake, and then the signals it brings.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::Streaming;
use tracing::info;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{self as pb, Feature, Frame};
use trapline_runtime::Cause;
use trapline_runtime::internal::Peer;

use super::http2::cause_of;
use super::outbound::Outbox;
use crate::cookie::random;
use crate::hub::Hub;
use crate::hub::intake::Turn;
use crate::hub::strand::Strand;
use crate::hub::vigil::Vigil;
use crate::hub::wire::Wire;
use crate::machine::calls::Gathering;
use crate::machine::{
    Codec, Established, Incarnation, Opening, Reassembly, probe, signals_in, step_in,
};

/// Holds a socket's place in the roster, and gives it up on drop at the latest.
pub(super) struct Session {
    hub: Arc<Hub>,
    opening: Opening,
    outbox: Outbox,
    /// The signals of a frame that has stood for the handshake's last step.
    early: Vec<pb::Signal>,
}

impl Session {
    /// The hello is queued at once: a server may well hold back its headers until it has that.
    pub(super) fn dial(hub: Arc<Hub>, peer: Arc<Peer>, outbox: Outbox) -> Self {
        let opening = Opening::dial(
            hub.config.cookie.clone(),
            &hub.profile,
            random(),
            &mut hub.roster.lock(),
            peer.name().as_str(),
            peer,
        );
        let mut session = Self { hub, opening, outbox, early: Vec::new() };
        session.transmit();
        session
    }

    pub(super) fn accept(hub: Arc<Hub>, outbox: Outbox) -> Self {
        let opening = Opening::accept(hub.config.cookie.clone(), &hub.profile, random());
        Self { hub, opening, outbox, early: Vec::new() }
    }

    /// The name that was dialled or claimed.
    pub(super) fn remote(&self) -> Option<&str> {
        self.opening.remote()
    }

    /// Runs the handshake, until this socket is the connection. Calls `trust` once the other end has
    /// proved itself.
    pub(super) async fn open(
        &mut self,
        wire: &Wire,
        inbound: &mut Streaming<Frame>,
        trust: impl Fn(),
    ) -> Result<Established<Arc<Peer>>, Cause> {
        self.opening.bind(wire.binding());
        loop {
            let confirms_by_signals =
                self.opening.awaits_confirm().is_some_and(|peer| !peer.has(Feature::Confirm));
            if confirms_by_signals {
                self.outbox.send_frame(probe());
            }
            let step = match next_frame(inbound).await? {
                Frame { signals, handshake: None } if confirms_by_signals => {
                    self.early = signals;
                    Step::Confirm(pb::Confirm {})
                }
                frame => step_in(frame)?,
            };
            let outcome = self.opening.handle(step, &mut self.hub.roster.lock());
            self.transmit();
            if let Some(established) = outcome? {
                trust();
                return Ok(established);
            }
            if self.opening.is_proved() {
                trust();
            }
        }
    }

    /// Carries signals both ways until the connection ends.
    pub(super) async fn carry(
        mut self,
        Established { epoch: peer, peer: profile }: Established<Arc<Peer>>,
        strand: &Strand,
        wire: &Wire,
        inbound: Streaming<Frame>,
    ) {
        let (node, epoch) = (peer.name(), peer.epoch());
        info!(%node, epoch, "connected");
        let local = &self.hub.profile;
        let codec = Codec {
            local: Incarnation { name: self.hub.core().name().atom(), creation: local.creation },
            remote: Incarnation { name: node.atom(), creation: profile.creation },
        };
        self.outbox.send_signals(peer.clone(), codec, profile);
        strand.keep(Vigil::new(peer.clone(), wire.clone()));
        let (turn, early) = (self.hub.intake.turn(), std::mem::take(&mut self.early));
        let heard = Mutex::new(Instant::now());
        let frames = Frames { early, inbound, heard: &heard };
        // When this node has sent its last signal, the peer hangs up once it has read them all.
        let cause = tokio::select! {
            biased;
            cause = peer.closed() => cause,
            cause = receive(&peer, strand, codec, local.max_message_size, turn, frames) => cause,
            cause = wire.stream_silence(local.silence_timeout, &heard) => cause,
        };
        let cause = self.hub.report_end(&peer, cause);
        self.close(cause);
    }

    /// Leaves the roster, bringing down the epoch that depended on this socket.
    pub(super) fn close(&mut self, cause: Cause) {
        self.opening.close(&mut self.hub.roster.lock(), cause);
    }

    fn transmit(&mut self) {
        while let Some(step) = self.opening.poll_transmit() {
            self.outbox.send_step(step);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close(Cause::Stopped);
    }
}

/// What comes after the handshake.
struct Frames<'a> {
    early: Vec<pb::Signal>,
    inbound: Streaming<Frame>,
    /// When the last one came.
    heard: &'a Mutex<Instant>,
}

/// Delivers what arrives. It never waits for a receiver, and only briefly for a huge body's turn.
async fn receive(
    peer: &Arc<Peer>,
    strand: &Strand,
    codec: Codec,
    max_message_size: usize,
    mut turn: Turn,
    Frames { early, mut inbound, heard }: Frames<'_>,
) -> Cause {
    let (mut reassembly, mut calls) = (Reassembly::new(max_message_size), Gathering::default());
    let mut batch = Ok(early);
    loop {
        if batch.iter().flatten().any(is_small) {
            strand.expect_small_signals();
        }
        if let Ok(batch) = &mut batch {
            batch.retain_mut(|signal| calls.complete(signal));
        }
        if let Err(cause) = batch.and_then(|batch| deliver(peer, codec, &mut reassembly, batch)) {
            return cause;
        }
        turn.keep_for(reassembly.huge()).await;
        batch = next_frame(&mut inbound).await.and_then(signals_in);
        *heard.lock() = Instant::now();
    }
}

fn is_small(signal: &pb::Signal) -> bool {
    signal.large.is_none() && !matches!(signal.kind, Some(pb::signal::Kind::Chunk(_)))
}

/// Delivers a batch, as far as its first bad envelope.
fn deliver(
    peer: &Arc<Peer>,
    codec: Codec,
    reassembly: &mut Reassembly,
    batch: Vec<pb::Signal>,
) -> Result<(), Cause> {
    let mut outcome = Ok(());
    let whole = batch.into_iter().map(|signal| reassembly.handle(codec.decode(signal)?));
    peer.deliver(whole.map_while(|next| next.map_err(|bad| outcome = Err(bad)).ok()).flatten());
    outcome
}

async fn next_frame(inbound: &mut Streaming<Frame>) -> Result<Frame, Cause> {
    let frame = inbound.message().await.map_err(|status| cause_of(&status))?;
    frame.ok_or_else(|| Cause::Closed("the other node hung up".to_owned()))
}
