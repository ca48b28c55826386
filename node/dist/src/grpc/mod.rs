//! The gRPC carrier: runs the [machine](crate::machine) over sockets.
//!
//! Every socket has one task, its [`Strand`], which owns all there is of it. That is why tonic's
//! services are put on hyper here, rather than on tonic's own transport with its tasks and
//! channels.

pub(crate) mod http2;
pub(crate) mod intake;
pub(crate) mod prefix;
pub(crate) mod strand;
pub(crate) mod stream;
pub(crate) mod wire;

mod accept;
mod census;
mod dial;
mod health;
mod lobby;
mod outbound;
mod router;
mod session;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use trapline_runtime::Node;
use trapline_runtime::internal::{Core, Network, Peer, core};

use self::census::Census;
use self::intake::Intake;
use self::lobby::{Lobby, LogLimit};
use self::strand::Strand;
use crate::machine::{Profile, Roster};
use crate::transport::{Acceptor, Connector};
use crate::{Config, admin};

/// The most that a hello can state, about 49 days.
const LONGEST_SILENCE: Duration = Duration::from_millis(u32::MAX as u64);

/// What a node's sockets share.
struct Carrier {
    node: Node,
    config: Config,
    profile: Profile,
    roster: Mutex<Roster<Census>>,
    connector: Box<dyn Connector>,
    /// Not owned by its task, so that the port is free by the time `close` returns.
    acceptor: Mutex<Option<Box<dyn Acceptor>>>,
    lobby: Lobby,
    log_limit: LogLimit,
    census: Census,
    intake: Intake,
    admin: admin::Shared,
    closed: SetOnce<()>,
}

struct Grpc(Arc<Carrier>);

pub(crate) fn start(
    node: &Node,
    acceptor: Box<dyn Acceptor>,
    connector: Box<dyn Connector>,
    config: Config,
) {
    let core = core(node);
    let profile = Profile {
        name: core.name().to_string(),
        creation: core.creation(),
        silence_timeout: config.silence_timeout.min(LONGEST_SILENCE),
        max_message_size: core.limits().max_size,
    };
    let intake = Intake::new(profile.max_message_size, profile.silence_timeout);
    let census = Census { node: node.clone(), max_peers: config.max_peers };
    let carrier = Arc::new(Carrier {
        node: node.clone(),
        roster: Mutex::new(Roster::new(census.clone())),
        connector,
        acceptor: Mutex::new(Some(acceptor)),
        lobby: Lobby::new(config.max_pending_handshakes),
        log_limit: LogLimit::default(),
        admin: admin::Shared::new(node, &config, &profile, intake.clone()),
        closed: SetOnce::new(),
        census,
        intake,
        profile,
        config,
    });
    core.attach(Arc::new(Grpc(carrier.clone())));
    carrier.spawn(|carrier, _| accept::listen(carrier));
}

impl Carrier {
    fn core(&self) -> &Arc<Core> {
        core(&self.node)
    }

    /// Runs `work` as a strand, until it is done or the node closes.
    fn spawn<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>, Strand) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        let carrier = self.clone();
        self.core().tokio().spawn(Strand::run(move |strand| async move {
            tokio::select! {
                biased;
                _ = carrier.closed.wait() => {}
                () = work(carrier.clone(), strand) => {}
            }
        }));
    }
}

impl Network for Grpc {
    // This takes no lock: bringing an epoch down, which the roster does, may well lead to a dial.
    fn dial(&self, peer: Arc<Peer>) {
        self.0.spawn(|carrier, strand| dial::run(carrier, strand, peer));
    }

    fn close(&self) {
        self.0.acceptor.lock().take();
        let _ = self.0.closed.set(());
    }
}
