//! The sockets that others open. Each turns out to be a node's or an admin client's, or is closed.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::Map;
use futures_util::{FutureExt, StreamExt};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::sleep;
use tonic::{Request, Response, Status, Streaming};
use tower_service::Service;
use tracing::{debug, warn};
use trapline_proto::v1::distribution_server::{Distribution, DistributionServer};
use trapline_proto::v1::{Frame, MAX_FRAME_SIZE};
use trapline_runtime::Cause;

use super::lobby::Seat;
use super::outbound::{self, Outbound, Outbox};
use super::session::Session;
use super::strand::Strand;
use super::wire::Wire;
use super::{Carrier, http2};
use crate::admin::{self, Gate};
use crate::text::one_line;

/// Accepting fails mostly for want of descriptors, which trying again at once wouldn't cure.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// Accepts sockets until the node closes.
pub(super) async fn listen(carrier: Arc<Carrier>) {
    let accept = || {
        poll_fn(|cx| match &mut *carrier.acceptor.lock() {
            Some(acceptor) => acceptor.poll_accept(cx).map(Some),
            None => Poll::Ready(None),
        })
    };
    while let Some(accepted) = accept().await {
        match accepted {
            Ok((socket, from)) => {
                let (wire, seat) = (Wire::accepted(socket), carrier.lobby.enter());
                carrier.spawn(move |carrier, strand| serve(carrier, strand, wire, from, seat));
                // An evicted socket closes only when its task runs, so accepting mustn't run ahead.
                yield_now().await;
            }
            Err(error) => {
                if let Some(suppressed) = carrier.log_limit.allow() {
                    warn!(%error, suppressed, "cannot accept a connection");
                }
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

async fn serve(carrier: Arc<Carrier>, strand: Strand, wire: Wire, from: SocketAddr, seat: Seat) {
    let Requests { joined, logged_in, mut hung_up } = route(&carrier, &strand, &wire);
    // Boxed so that dropping it frees the seat.
    let mut expired = Box::pin(expiry(carrier.config.handshake_timeout, seat));
    let refused = tokio::select! {
        biased;
        Ok((outbox, mut inbound)) = joined => {
            let mut session = Session::accept(carrier.clone(), outbox);
            let (cause, in_time) = tokio::select! {
                biased;
                opened = session.open(&wire, &mut inbound) => match opened {
                    Ok(established) => {
                        drop(expired);
                        return session.carry(established, &wire, inbound).await;
                    }
                    Err(cause) => (cause, true),
                },
                cause = &mut expired => (cause, false),
            };
            report(&carrier, from, session.remote(), &cause);
            session.close(cause);
            in_time
        }
        Ok(outcome) = logged_in => match outcome {
            Ok(()) => {
                drop(expired);
                return attend(&wire, hung_up).await;
            }
            Err(cause) => {
                report(&carrier, from, None, &cause);
                true
            }
        },
        _ = &mut hung_up => return debug!(%from, "a stranger has hung up"),
        cause = &mut expired => return report(&carrier, from, None, &cause),
    };
    if refused {
        // Aborting the socket now could lose the rejection, which tells the dialler what is wrong.
        futures_util::future::select(hung_up, expired).await;
    }
}

/// Resolves when a stranger has had its time, or its seat is needed.
async fn expiry(timeout: Duration, seat: Seat) -> Cause {
    tokio::select! {
        () = sleep(timeout) => Cause::Timeout(timeout),
        () = seat.evicted() => Cause::Closed("too many handshakes are pending".to_owned()),
    }
}

/// Keeps an admin client's socket for as long as the client is there.
async fn attend(wire: &Wire, hung_up: oneshot::Receiver<()>) {
    futures_util::future::select(hung_up, pin!(wire.silence(admin::SILENCE_TIMEOUT))).await;
}

fn report(carrier: &Carrier, from: SocketAddr, claimed: Option<&str>, cause: &Cause) {
    let claimed = claimed.map(one_line);
    // The loser of two simultaneous dials is replaced, or hangs up.
    if !matches!(cause, Cause::Replaced | Cause::Closed(_))
        && let Some(suppressed) = carrier.log_limit.allow()
    {
        warn!(%from, claimed, %cause, suppressed, "refused a connection");
    } else {
        debug!(%from, claimed, %cause, "a handshake has ended");
    }
}

/// Both halves of a node's stream.
type Joined = (Outbox, Streaming<Frame>);

/// What the other end of a socket may do first.
struct Requests {
    joined: oneshot::Receiver<Joined>,
    logged_in: oneshot::Receiver<Result<(), Cause>>,
    hung_up: oneshot::Receiver<()>,
}

/// Serves HTTP/2 on `wire`, as parts of `strand`.
fn route(carrier: &Carrier, strand: &Strand, wire: &Wire) -> Requests {
    let (join, joined) = oneshot::channel();
    let nodes = DistributionServer::new(Door(Mutex::new(Some(join))))
        .max_decoding_message_size(MAX_FRAME_SIZE);
    let cookie = carrier.config.cookie.clone();
    let (admins, logged_in) = Gate::new(&carrier.node, cookie, &carrier.profile, wire.clone());
    let router = service_fn(move |request: http::Request<_>| {
        if request.uri().path().starts_with("/trapline.v1.Admin/") {
            admins.handle(request)
        } else {
            nodes.clone().call(request)
        }
    });
    let (hang_up, hung_up) = oneshot::channel();
    let connection = http2::server(strand).serve_connection(TokioIo::new(wire.clone()), router);
    strand.add(connection.map(|_| drop(hang_up)));
    Requests { joined, logged_in, hung_up }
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
