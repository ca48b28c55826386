//! The sockets that others open. Each turns out to be a node's, an admin client's or a health
//! probe's, or is closed.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::select;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::debug;

use super::router::{Requests, route};
use super::session::Session;
use super::stream::Stream;
use crate::admin;
use crate::hub::Hub;
use crate::hub::door::{Stranger, see_off};
use crate::hub::strand::Strand;
use crate::hub::wire::Wire;

pub(super) async fn serve(hub: Arc<Hub>, strand: Strand, stranger: Stranger) {
    let Stranger { wire, from, mut expired } = stranger;
    let watch_ends = Instant::now() + hub.config.handshake_timeout * 9 / 10;
    let stream = tokio::select! {
        biased;
        cause = &mut expired => return hub.report_refusal(from, None, &cause),
        stream = Stream::accept(wire.clone(), hub.config.tls.as_ref()) => stream,
    };
    let Requests { joined, logged_in, probed, mut hung_up } = match stream {
        Ok(stream) => route(&hub, &strand, (wire.clone(), stream), watch_ends),
        Err(cause) => {
            hub.report_refusal(from, None, &cause);
            return see_off(&wire, expired).await;
        }
    };
    let refused = tokio::select! {
        biased;
        Ok((outbox, mut inbound)) = joined => {
            let mut session = Session::accept(hub.clone(), outbox);
            let (cause, in_time) = tokio::select! {
                biased;
                opened = session.open(&wire, &mut inbound) => match opened {
                    Ok(established) => {
                        drop(expired);
                        return session.carry(established, &strand, &wire, inbound).await;
                    }
                    Err(cause) => (cause, true),
                },
                cause = &mut expired => (cause, false),
            };
            hub.report_refusal(from, session.remote(), &cause);
            session.close(cause);
            in_time
        }
        Ok(outcome) = logged_in => match outcome {
            Ok(()) => {
                drop(expired);
                return attend(&wire, hung_up).await;
            }
            Err(cause) => {
                hub.report_refusal(from, None, &cause);
                true
            }
        },
        _ = &mut hung_up => {
            match wire.fault() {
                Some(cause) => hub.report_refusal(from, None, &cause),
                None if probed.initialized() => {}
                None => return debug!(%from, "a stranger has hung up"),
            }
            return see_off(&wire, expired).await;
        }
        cause = &mut expired => {
            if !probed.initialized() {
                hub.report_refusal(from, None, &cause);
            }
            false
        }
    };
    if refused {
        // Aborting the socket now could lose the rejection, which tells the dialler what is wrong.
        select(hung_up, expired).await;
    }
}

/// Keeps an admin client's socket for as long as the client is there.
async fn attend(wire: &Wire, hung_up: oneshot::Receiver<()>) {
    select(hung_up, pin!(wire.silence(admin::SILENCE_TIMEOUT))).await;
}
