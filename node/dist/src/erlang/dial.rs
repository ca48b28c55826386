//! Chooses the carrier for a node, and dials it if that is this one.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use tokio::time::{Instant, sleep};
use trapline_runtime::internal::Peer;
use trapline_runtime::{Cause, NodeName};

use super::session::Session;
use super::{Carrier, epmd};
use crate::config::address_at;
use crate::grpc;
use crate::hub::Hub;
use crate::hub::census::Census;
use crate::hub::strand::Strand;
use crate::hub::wire::Wire;
use crate::machine::Roster;

/// How long a dial waits for a socket that claims to come from the same node. That may be a
/// stranger's, so it leaves the dial time to go on.
const PATIENCE: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_millis(2);

/// Dials for the pending epoch `peer`, and carries it if this socket becomes its connection.
pub(super) async fn run(carrier: Carrier, strand: Strand, peer: Arc<Peer>) {
    let (hub, name) = (carrier.hub.clone(), peer.name());
    let may_be_erlang = name.port() == NodeName::DEFAULT_PORT
        && !hub.config.addresses.contains_key(&name)
        && carrier.identity.allows(name.as_str());
    let mut tried = None;
    if may_be_erlang {
        match epmd::look_up(&*hub.connector, name, carrier.epmd_port).await {
            Ok(port) => return dial(carrier, strand, peer, address_at(name, port)).await,
            Err(why) => tried = Some(why),
        }
    }
    drop(give_way(&hub, name).await);
    // Boxed so that a socket of this carrier needs no room for it.
    Box::pin(grpc::dial::run(hub, strand, peer, tried)).await;
}

async fn dial(carrier: Carrier, strand: Strand, peer: Arc<Peer>, address: String) {
    let (hub, name) = (carrier.hub.clone(), peer.name());
    let connect = async {
        hub.census.has_room_for(name.as_str())?;
        let socket = hub.connector.connect(&address).await;
        socket.map_err(|error| Cause::Unreachable(format!("{address}: {error}")))
    };
    let socket = hub.while_wanted(&peer, connect).await;
    // The check and the entry are one step, or a socket could be told to go on between the two.
    let mut session = {
        let mut roster = give_way(&hub, name).await;
        Session::dial(carrier, peer.clone(), &mut roster)
    };
    let open = async {
        let mut wire = Wire::dialled(socket?);
        if peer.is_up() {
            return Err(Cause::Replaced);
        }
        match session.open(&mut wire).await {
            // The other node's dial goes on, and may not have got here yet. The epoch waits for it.
            Err(Cause::Replaced) if !peer.is_up() => {
                drop(wire);
                pending().await
            }
            opened => Ok((opened?, wire)),
        }
    };
    match hub.while_wanted(&peer, open).await {
        Ok((established, wire)) => session.carry(established, &strand, wire).await,
        Err(cause) => {
            hub.report_failed_dial(name, &address, &cause);
            session.close(cause);
        }
    }
}

/// Locks the roster once no socket from `name` is in its handshake. Such a socket may have been told
/// to go on, and a dial now would have the other node abandon it when it is perhaps in use here.
async fn give_way(hub: &Hub, name: NodeName) -> MutexGuard<'_, Roster<Census>> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        {
            let roster = hub.roster.lock();
            if !roster.is_dialled_by(name.as_str()) || Instant::now() >= deadline {
                return roster;
            }
        }
        sleep(RECHECK).await;
    }
}
