//! The sockets that others open. Each turns out to be a node's, an admin client's or a health
//! probe's, or is closed.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::select;
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep};
use tracing::{debug, warn};
use trapline_runtime::Cause;

use super::Carrier;
use super::lobby::Seat;
use super::router::{Requests, route};
use super::session::Session;
use super::strand::Strand;
use super::stream::Stream;
use super::wire::Wire;
use crate::admin;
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
    let timeout = carrier.config.handshake_timeout;
    let watch_ends = Instant::now() + timeout * 9 / 10;
    // Boxed so that dropping it frees the seat.
    let mut expired = Box::pin(expiry(timeout, seat));
    let stream = tokio::select! {
        biased;
        cause = &mut expired => return report(&carrier, from, None, &cause),
        stream = Stream::accept(wire.clone(), carrier.config.tls.as_ref()) => stream,
    };
    let Requests { joined, logged_in, probed, mut hung_up } = match stream {
        Ok(stream) => route(&carrier, &strand, (wire.clone(), stream), watch_ends),
        Err(cause) => {
            report(&carrier, from, None, &cause);
            return see_off(&wire, expired).await;
        }
    };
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
        _ = &mut hung_up => {
            match wire.fault() {
                Some(cause) => report(&carrier, from, None, &cause),
                None if probed.initialized() => {}
                None => return debug!(%from, "a stranger has hung up"),
            }
            return see_off(&wire, expired).await;
        }
        cause = &mut expired => {
            if !probed.initialized() {
                report(&carrier, from, None, &cause);
            }
            false
        }
    };
    if refused {
        // Aborting the socket now could lose the rejection, which tells the dialler what is wrong.
        select(hung_up, expired).await;
    }
}

/// Lets a stranger read the last that was written to it, which aborting the socket could lose.
async fn see_off(wire: &Wire, expired: impl Future + Unpin) {
    select(pin!(wire.clone().close()), expired).await;
}

/// Resolves when a stranger has had its time, or its seat is needed.
async fn expiry(timeout: Duration, seat: Seat) -> Cause {
    tokio::select! {
        biased;
        () = sleep(timeout) => Cause::Timeout(timeout),
        () = seat.evicted() => Cause::Closed("too many handshakes are pending".to_owned()),
    }
}

/// Keeps an admin client's socket for as long as the client is there.
async fn attend(wire: &Wire, hung_up: oneshot::Receiver<()>) {
    select(hung_up, pin!(wire.silence(admin::SILENCE_TIMEOUT))).await;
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
