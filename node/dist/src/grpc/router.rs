//! The services on a socket that another has opened.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use futures_util::StreamExt;
use futures_util::stream::Map;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::time::Instant;
use tonic::body::Body;
use tonic::{Request, Response, Status, Streaming};
use tower_service::Service;
use trapline_proto::v1::distribution_server::{Distribution, DistributionServer};
use trapline_proto::v1::{Frame, MAX_FRAME_SIZE};

use super::accept::Accepted;
use super::health::Health;
use super::outbound::{self, Outbound, Outbox};
use super::session::Session;
use super::stream::Stream;
use super::{http2, prefix};
use crate::admin::Gate;

/// Each open request holds buffers of many times its own size.
const STRANGERS_REQUESTS: usize = 4;

struct Router {
    socket: Arc<Accepted>,
    admins: Gate,
    /// How many requests the socket has made as a stranger.
    asked: AtomicUsize,
    watch_ends: Instant,
}

/// Serves HTTP/2 on `stream`, as parts of the socket's strand. A health watch lasts until `watch_ends`.
pub(super) fn route(socket: &Arc<Accepted>, stream: Stream, watch_ends: Instant) {
    let (admins, asked) = (Gate::new(socket.clone()), AtomicUsize::new(0));
    let router = Arc::new(Router { socket: socket.clone(), admins, asked, watch_ends });
    let service = service_fn(move |request| router.clone().handle(request));
    let connection = http2::server(&socket.strand).serve_connection(TokioIo::new(stream), service);
    let socket = socket.clone();
    socket.strand.clone().add(async move {
        {
            let mut connection = pin!(connection);
            tokio::select! {
                biased;
                _ = &mut connection => {}
                _ = socket.until(|state| state.is_retiring) => {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            }
        }
        socket.update(|state| state.has_hung_up = true);
    });
}

impl Router {
    async fn handle(
        self: Arc<Self>,
        request: http::Request<Incoming>,
    ) -> Result<http::Response<Body>, Infallible> {
        let socket = &self.socket;
        let is_stranger = !socket.wire.is_trusted();
        if is_stranger && self.asked.fetch_add(1, Relaxed) >= STRANGERS_REQUESTS {
            // A proxy may bring many at once. They wait for the handshakes that are under way.
            let state = socket.until(|state| state.has_admitted || state.visitors == 0).await;
            if !state.has_admitted {
                let refusal = Status::resource_exhausted("too many requests without a login");
                return Ok(refusal.into_http());
            }
        }
        match request.uri().path().split('/').nth(1) {
            Some("trapline.v1.Admin") => self.admins.handle(request).await,
            Some("grpc.health.v1.Health") => {
                // A prober that kept the socket would have a later check cut off with it.
                if is_stranger {
                    socket.update(|state| (state.is_explained, state.is_retiring) = (true, true));
                }
                Health::server(socket.hub.node.clone(), self.watch_ends).call(request).await
            }
            _ => {
                let is_proved = Arc::new(AtomicBool::new(false));
                let request = request.map(|body| prefix::vetted(body, is_proved.clone()));
                let door = Door { socket: socket.clone(), is_proved };
                DistributionServer::new(door)
                    .max_decoding_message_size(MAX_FRAME_SIZE)
                    .call(request)
                    .await
            }
        }
    }
}

/// Takes one node's stream.
#[derive(Clone)]
struct Door {
    socket: Arc<Accepted>,
    is_proved: Arc<AtomicBool>,
}

#[tonic::async_trait]
impl Distribution for Door {
    type JoinStream = Map<Outbound, fn(Frame) -> Result<Frame, Status>>;

    async fn join(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let (outbox, outbound) = outbound::channel();
        self.socket.host(self.clone().visit(outbox, request.into_inner()));
        Ok(Response::new(outbound.map(Ok)))
    }
}

impl Door {
    async fn visit(self, outbox: Outbox, mut inbound: Streaming<Frame>) {
        let (socket, expired) = (&self.socket, self.socket.expiry());
        let mut session = Session::accept(socket.hub.clone(), outbox);
        let trust = || {
            self.is_proved.store(true, Relaxed);
            socket.wire.trust();
        };
        let opened = tokio::select! {
            biased;
            opened = session.open(&socket.wire, &mut inbound, trust) => opened,
            cause = expired.clone() => Err(cause),
        };
        match opened {
            Ok(established) => {
                drop(expired);
                socket.admit(false);
                session.carry(established, &socket.strand, &socket.wire, inbound).await;
            }
            Err(cause) => {
                socket.report_refusal(session.remote(), &cause);
                session.close(cause);
                drop((session, inbound));
                socket.see_out(expired).await;
            }
        }
    }
}
