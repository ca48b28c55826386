//! Routes the requests on an accepted socket to the three services.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use futures_util::{StreamExt, future};
use hyper::body::Incoming;
use tokio::time::Instant;
use tonic::{Request, Response, Status, Streaming};
use tower::{Service, service_fn};
use trapline_proto::v1::{Frame, JOIN_PATH, MAX_FRAME_SIZE};

use super::accept::AcceptedSocket;
use super::connection::{self, OutboundHandle};
use super::health::Health;
use super::http2::{self, HttpResult, Stream};
use super::peer_stream::PeerStream;

/// Each open request holds buffers of many times its own size.
const MAX_UNAUTHENTICATED_REQUESTS: usize = 4;

/// The admin service of one socket, which a higher layer provides.
pub(crate) trait AdminHandler: Send + Sync + 'static {
    /// Serves a request to `trapline.v1.Admin`, whose client may not have logged in.
    fn handle(&self, request: http::Request<Incoming>) -> impl Future<Output = HttpResult> + Send;
}

struct Router<A> {
    socket: Arc<AcceptedSocket>,
    admin: A,
    /// How many requests have come before any client had authenticated.
    early_requests: AtomicUsize,
    watch_ends: Instant,
}

/// Serves the requests on `stream`. A health watch lasts until `watch_ends`.
pub(super) fn route(
    socket: &Arc<AcceptedSocket>,
    stream: Stream,
    admin: impl AdminHandler,
    watch_ends: Instant,
) {
    let early_requests = AtomicUsize::new(0);
    let router = Arc::new(Router { socket: socket.clone(), admin, early_requests, watch_ends });
    let (handle, closed) = (move |request| router.clone().handle(request), socket.clone());
    let on_close = move || closed.update(|state| state.has_hung_up = true);
    http2::serve(&socket.driver, stream, handle, socket.draining.clone(), on_close);
}

impl<A: AdminHandler> Router<A> {
    async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> HttpResult {
        let socket = &self.socket;
        let is_pending = !socket.io.is_authenticated();
        if is_pending && self.early_requests.fetch_add(1, Relaxed) >= MAX_UNAUTHENTICATED_REQUESTS {
            // A proxy may bring many requests at once, which wait for the pending handshakes.
            let state = socket.until(|state| state.has_authenticated || state.clients == 0).await;
            if !state.has_authenticated {
                let refusal = Status::resource_exhausted("too many requests without a login");
                return Ok(refusal.into_http());
            }
        }
        match request.uri().path().split('/').nth(1) {
            Some("trapline.v1.Admin") => self.admin.handle(request).await,
            Some("grpc.health.v1.Health") => {
                // The handshake timeout would cut off a later check, so the prober must reconnect.
                if is_pending {
                    socket.update(|state| state.is_accounted_for = true);
                    let _ = socket.draining.set(());
                }
                Health::server(socket.endpoint.node.clone(), self.watch_ends).call(request).await
            }
            _ if request.uri().path() == JOIN_PATH => {
                let is_authenticated = Arc::new(AtomicBool::new(false));
                let request =
                    request.map(|body| http2::limit_handshake(body, is_authenticated.clone()));
                let service = DistributionService { socket: socket.clone(), is_authenticated };
                let join = service_fn(|request: Request<Streaming<Frame>>| {
                    let (handle, outbound) = connection::outbound();
                    socket.spawn_client(service.clone().serve(handle, request.into_inner()));
                    future::ok(Response::new(outbound.map(Ok)))
                });
                Ok(http2::rpc(MAX_FRAME_SIZE).streaming(join, request).await)
            }
            _ => Ok(Status::unimplemented("this node has no such service").into_http()),
        }
    }
}

/// Serves one node's stream.
#[derive(Clone)]
struct DistributionService {
    socket: Arc<AcceptedSocket>,
    is_authenticated: Arc<AtomicBool>,
}

impl DistributionService {
    async fn serve(self, handle: OutboundHandle, mut inbound: Streaming<Frame>) {
        let (socket, expired) = (&self.socket, self.socket.expiry());
        let mut stream = PeerStream::accept(socket.endpoint.clone(), handle);
        let on_authenticated = || {
            self.is_authenticated.store(true, Relaxed);
            socket.io.mark_authenticated();
        };
        let opened = tokio::select! {
            biased;
            opened = stream.open(&socket.io, &mut inbound, on_authenticated) => opened,
            cause = expired.clone() => Err(cause),
        };
        match opened {
            Ok(established) => {
                drop(expired);
                socket.mark_authenticated(false);
                stream.carry(established, &socket.driver, &socket.io, inbound).await;
            }
            Err(cause) => {
                socket.log_refusal(stream.handshake.remote(), &cause);
                stream.close(cause);
                drop((stream, inbound));
                socket.linger(expired).await;
            }
        }
    }
}
