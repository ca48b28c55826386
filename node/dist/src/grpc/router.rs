//! The services on a socket that another has opened.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::stream::Map;
use futures_util::{FutureExt, StreamExt};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::{SetOnce, oneshot};
use tokio::time::Instant;
use tonic::{Request, Response, Status, Streaming};
use tower_service::Service;
use trapline_proto::v1::distribution_server::{Distribution, DistributionServer};
use trapline_proto::v1::{Frame, MAX_FRAME_SIZE};
use trapline_runtime::Cause;

use super::health::Health;
use super::outbound::{self, Outbound, Outbox};
use super::stream::Stream;
use super::{http2, prefix};
use crate::admin::Gate;
use crate::hub::Hub;
use crate::hub::strand::Strand;
use crate::hub::wire::Wire;

/// A login takes two. Each open request holds buffers of many times its own size.
const STRANGERS_REQUESTS: usize = 4;

/// Both halves of a node's stream.
type Joined = (Outbox, Streaming<Frame>);

/// What the other end of a socket may do first.
pub(super) struct Requests {
    pub(super) joined: oneshot::Receiver<Joined>,
    pub(super) logged_in: oneshot::Receiver<Result<(), Cause>>,
    pub(super) probed: Arc<SetOnce<()>>,
    pub(super) hung_up: oneshot::Receiver<()>,
}

/// Serves HTTP/2 on `stream`, as parts of `strand`. A health watch lasts until `watch_ends`.
pub(super) fn route(
    hub: &Hub,
    strand: &Strand,
    (wire, stream): (Wire, Stream),
    watch_ends: Instant,
) -> Requests {
    let (join, joined) = oneshot::channel();
    let nodes = DistributionServer::new(Door(Mutex::new(Some(join))))
        .max_decoding_message_size(MAX_FRAME_SIZE);
    let (admins, logged_in) = Gate::new(&hub.admin, wire.clone());
    let probed = Arc::new(SetOnce::new());
    let (node, probe) = (hub.node.clone(), probed.clone());
    let asked = AtomicUsize::new(0);
    let router = service_fn(move |request: http::Request<_>| {
        let is_stranger = !wire.is_trusted();
        if is_stranger && asked.fetch_add(1, Relaxed) >= STRANGERS_REQUESTS {
            let refusal = Status::resource_exhausted("too many requests without a login");
            return ready(Ok(refusal.into_http())).boxed();
        }
        match request.uri().path().split('/').nth(1) {
            Some("trapline.v1.Admin") => admins.handle(request),
            Some("grpc.health.v1.Health") => {
                if is_stranger {
                    let _ = probe.set(());
                }
                Health::server(node.clone(), watch_ends).call(request)
            }
            _ => nodes.clone().call(request.map(|body| prefix::vetted(body, wire.clone()))),
        }
    });

    let (hang_up, hung_up) = oneshot::channel::<()>();
    let connection = http2::server(strand).serve_connection(TokioIo::new(stream), router);
    let probe = probed.clone();
    strand.add(async move {
        let (_hang_up, mut connection) = (hang_up, pin!(connection));
        tokio::select! {
            biased;
            _ = &mut connection => return,
            // A prober that kept the socket would have a later check cut off with it.
            _ = probe.wait() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    });
    Requests { joined, logged_in, probed, hung_up }
}

/// Hands a socket's one stream to the task that serves the socket.
struct Door(Mutex<Option<oneshot::Sender<Joined>>>);

#[tonic::async_trait]
impl Distribution for Door {
    type JoinStream = Map<Outbound, fn(Frame) -> Result<Frame, Status>>;

    async fn join(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let (outbox, outbound) = outbound::channel();
        let taken = || Status::failed_precondition("this connection is in use");
        let door = self.0.lock().take().ok_or_else(taken)?;
        door.send((outbox, request.into_inner())).map_err(|_| taken())?;
        Ok(Response::new(outbound.map(Ok)))
    }
}
