//! A stream to another node, whichever end dialled, from its handshake to its end.

use std::mem;
use std::sync::Arc;

use tonic::Streaming;
use tracing::info;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{self as pb, Feature, Frame};
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::Peer;

use super::connection::{Inbound, OutboundHandle, next_frame};
use super::protocol::{Codec, GrpcHandshake, probe, step_in};
use crate::cookie::random;
use crate::driver::Driver;
use crate::endpoint::Endpoint;
use crate::protocol::Established;
use crate::transport::MeteredSocket;

/// Owns a stream's entry in the connection table, and removes it on drop at the latest.
pub(super) struct PeerStream {
    endpoint: Arc<Endpoint>,
    pub(super) handshake: GrpcHandshake,
    outbound: OutboundHandle,
    /// The signals of the frame that a node without the feature `Confirm` confirms with.
    early: Vec<pb::Signal>,
}

impl PeerStream {
    /// Queues the hello at once, since a proxy may hold back the response's headers until it has
    /// one.
    pub(super) fn dial(endpoint: Arc<Endpoint>, peer: Arc<Peer>, outbound: OutboundHandle) -> Self {
        let handshake = GrpcHandshake::dial(
            endpoint.config.cookie.clone(),
            &endpoint.profile,
            random(),
            &mut endpoint.connections.lock(),
            peer.name().as_str(),
            peer,
        );
        let mut stream = Self { endpoint, handshake, outbound, early: Vec::new() };
        stream.transmit();
        stream
    }

    pub(super) fn accept(endpoint: Arc<Endpoint>, outbound: OutboundHandle) -> Self {
        let handshake =
            GrpcHandshake::accept(endpoint.config.cookie.clone(), &endpoint.profile, random());
        Self { endpoint, handshake, outbound, early: Vec::new() }
    }

    /// Runs the handshake, until this stream is the connection. Calls `on_authenticated` once the
    /// other end has proved the cookie.
    pub(super) async fn open(
        &mut self,
        socket: &MeteredSocket,
        inbound: &mut Streaming<Frame>,
        on_authenticated: impl Fn(),
    ) -> Result<Established<Arc<Peer>>, Cause> {
        self.handshake.bind(socket.binding());
        loop {
            let confirms_by_signals =
                self.handshake.awaits_confirm().is_some_and(|peer| !peer.has(Feature::Confirm));
            if confirms_by_signals {
                self.outbound.send_frame(probe());
            }
            let step = match next_frame(inbound).await? {
                Frame { signals, handshake: None } if confirms_by_signals => {
                    self.early = signals;
                    Step::Confirm(pb::Confirm {})
                }
                frame => step_in(frame)?,
            };
            let outcome = self.handshake.handle(step, &mut self.endpoint.connections.lock());
            self.transmit();
            if let Some(established) = outcome? {
                on_authenticated();
                return Ok(established);
            }
            if self.handshake.is_authenticated() {
                on_authenticated();
            }
        }
    }

    /// Carries signals both ways until the connection ends.
    pub(super) async fn carry(
        mut self,
        Established { epoch: peer, peer: profile }: Established<Arc<Peer>>,
        driver: &Driver,
        socket: &MeteredSocket,
        frames: Streaming<Frame>,
    ) {
        info!(node = %peer.name(), epoch = peer.epoch(), "connected");
        let endpoint = &self.endpoint;
        let (local, remote) = endpoint.incarnations(&peer, profile.creation);
        let codec = Codec { local, remote };
        self.outbound.send_signals(peer.clone(), codec, &profile);
        driver.enable_busy_poll(peer.clone(), socket.clone());
        let inbound = Inbound { peer: peer.clone(), codec, driver: driver.clone(), frames };
        let ended = inbound.spawn(endpoint.clone(), socket.clone(), mem::take(&mut self.early));
        if let Ok((cause, _frames)) = ended.await {
            self.close(self.endpoint.log_disconnect(&peer, cause));
        }
    }

    /// Leaves the connection table, bringing down the epoch that depended on this stream.
    pub(super) fn close(&mut self, cause: Cause) {
        self.handshake.close(&mut self.endpoint.connections.lock(), cause);
    }

    fn transmit(&mut self) {
        while let Some(step) = self.handshake.poll_transmit() {
            let handshake = Some(pb::Handshake { step: Some(step) });
            self.outbound.send_frame(Frame { signals: Vec::new(), handshake });
        }
    }
}

impl Drop for PeerStream {
    fn drop(&mut self) {
        self.close(Cause::Stopped);
    }
}
