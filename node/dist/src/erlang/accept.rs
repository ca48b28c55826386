//! The sockets that Erlang nodes open.

use super::Carrier;
use super::session::Session;
use crate::hub::door::{Stranger, see_off};
use crate::hub::strand::Strand;

pub(super) async fn serve(carrier: Carrier, strand: Strand, stranger: Stranger) {
    let Stranger { mut wire, from, mut expired } = stranger;
    let hub = carrier.hub.clone();
    let mut session = Session::accept(carrier);
    let (cause, in_time) = tokio::select! {
        biased;
        opened = session.open(&mut wire) => match opened {
            Ok(established) => {
                drop(expired);
                return session.carry(established, &strand, wire).await;
            }
            Err(cause) => (cause, true),
        },
        cause = &mut expired => (cause, false),
    };
    hub.report_refusal(from, session.remote(), &cause);
    session.close(cause);
    if in_time {
        see_off(&wire, expired).await;
    }
}
