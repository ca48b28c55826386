//! What a node's sockets share, whichever carrier they belong to: one roster, so that two nodes
//! have one connection, and one set of limits.

pub(crate) mod census;
pub(crate) mod door;
pub(crate) mod intake;
pub(crate) mod strand;
pub(crate) mod vigil;
pub(crate) mod wire;

mod dial;
mod lobby;
mod log_limit;
mod report;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use trapline_runtime::Node;
use trapline_runtime::internal::{Core, core};

use self::census::Census;
use self::intake::Intake;
use self::lobby::Lobby;
use self::log_limit::LogLimit;
use self::strand::Strand;
use crate::machine::{Profile, Roster};
use crate::transport::{Acceptor, Connector};
use crate::{Config, admin};

/// The most that a hello can state, about 49 days.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_millis(u32::MAX as u64);

/// A node's place on the network. It lasts until the node stops.
pub struct Hub {
    pub(crate) node: Node,
    pub(crate) config: Config,
    pub(crate) profile: Profile,
    pub(crate) roster: Mutex<Roster<Census>>,
    pub(crate) connector: Box<dyn Connector>,
    pub(crate) census: Census,
    pub(crate) intake: Intake,
    pub(crate) admins: admin::Sessions,
    /// Not owned by their tasks, so that the ports are free by the time `close` returns.
    acceptors: Mutex<Vec<Box<dyn Acceptor>>>,
    lobby: Lobby,
    log_limit: LogLimit,
    closed: SetOnce<()>,
}

impl Hub {
    pub(crate) fn new(node: &Node, connector: Box<dyn Connector>, config: Config) -> Arc<Self> {
        let core = core(node);
        let profile = Profile {
            name: core.name().to_string(),
            creation: core.creation(),
            silence_timeout: config.silence_timeout.min(LONGEST_SILENCE),
            max_message_size: core.limits().max_size,
            features: trapline_proto::v1::FEATURES,
        };
        let intake = Intake::new(profile.max_message_size, profile.silence_timeout);
        let census = Census { node: node.clone(), max_peers: config.max_peers };
        Arc::new(Self {
            node: node.clone(),
            roster: Mutex::new(Roster::new(census.clone())),
            connector,
            acceptors: Mutex::default(),
            lobby: Lobby::new(config.max_pending_handshakes),
            log_limit: LogLimit::default(),
            admins: admin::Sessions::new(config.max_admin_clients),
            closed: SetOnce::new(),
            census,
            intake,
            profile,
            config,
        })
    }

    pub(crate) fn core(&self) -> &Arc<Core> {
        core(&self.node)
    }

    /// Runs `work` as a strand, until it is done or the node closes.
    pub(crate) fn spawn<F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>, Strand) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let hub = self.clone();
        self.core().tokio().spawn(Strand::run(move |strand| async move {
            tokio::select! {
                biased;
                _ = hub.closed.wait() => {}
                () = work(hub.clone(), strand) => {}
            }
        }));
    }

    /// Frees the ports, and aborts every socket.
    pub(crate) fn close(&self) {
        let _ = self.closed.set(());
        self.acceptors.lock().clear();
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hub").field(&self.profile.name).finish()
    }
}
