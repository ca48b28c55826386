//! What a node's sockets share, whichever carrier they belong to: one connection table, so that two
//! nodes have one connection, and one set of limits.

mod accept;
mod dial;
mod flush;
mod huge_bodies;
mod log;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use trapline_runtime::Node;
use trapline_runtime::internal::dist::{Core, Peer, Stop, core};

pub(crate) use self::accept::PendingHandshake;
use self::accept::Permits;
use self::huge_bodies::HugeBodyLimit;
#[cfg(feature = "erlang")]
pub(crate) use self::huge_bodies::HugeBodyPermit;
use crate::config::Config;
use crate::driver::Driver;
use crate::protocol::{ConnectionTable, Incarnation, LONGEST_SILENCE, Profile, RuntimeNodes};
use crate::tls::Tls;
use crate::transport::{Acceptor, Connector};
use trapline_runtime::internal::dist::LogThrottle;

pub(crate) type Connections = ConnectionTable<RuntimeNodes>;

/// A node's listeners and connections. It lasts until the node stops.
pub struct Endpoint {
    pub(crate) node: Node,
    pub(crate) config: Config,
    pub(crate) profile: Profile,
    pub(crate) connections: Mutex<Connections>,
    pub(crate) connector: Box<dyn Connector>,
    pub(crate) huge_bodies: HugeBodyLimit,
    /// The accept loops don't own these, so that the ports are free by the time `close` returns.
    acceptors: Mutex<Vec<Box<dyn Acceptor>>>,
    handshake_permits: Arc<Mutex<Permits>>,
    log_throttle: LogThrottle,
    closed: SetOnce<()>,
}

impl Endpoint {
    /// One that has no carrier yet.
    pub(crate) fn open(node: &Node, connector: impl Connector, config: Config) -> Arc<Self> {
        let core = core(node);
        let profile = Profile {
            name: core.name().to_string(),
            creation: core.creation(),
            silence_timeout: config.silence_timeout.min(LONGEST_SILENCE),
            max_message_size: core.limits().max_size,
            features: trapline_proto::v1::FEATURES,
        };
        let nodes = RuntimeNodes { node: node.clone(), max_peers: config.max_peers };
        let endpoint = Arc::new(Self {
            node: node.clone(),
            connections: Mutex::new(ConnectionTable::new(nodes)),
            connector: Box::new(connector),
            huge_bodies: HugeBodyLimit::new(profile.max_message_size, profile.silence_timeout),
            acceptors: Mutex::default(),
            handshake_permits: Arc::default(),
            log_throttle: LogThrottle::default(),
            closed: SetOnce::new(),
            profile,
            config,
        });
        Stop::of(core).outputs.lock().push(Arc::clone(&endpoint) as _);
        crate::rpc::start(node);
        if let Some(watch) = endpoint.config.tls.clone().map(Tls::watch_expiry) {
            endpoint.spawn(|_, _| watch);
        }
        endpoint
    }

    /// This node and `peer`, whose handshake has stated this `creation`.
    pub(crate) fn incarnations(&self, peer: &Peer, creation: u32) -> (Incarnation, Incarnation) {
        let local = Incarnation { name: self.node.name().atom(), creation: self.profile.creation };
        (local, Incarnation { name: peer.name().atom(), creation })
    }

    pub(crate) fn core(&self) -> &Arc<Core> {
        core(&self.node)
    }

    /// Runs `work` in a connection driver of its own, until it is done or the node closes.
    pub(crate) fn spawn<F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>, Driver) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let endpoint = self.clone();
        self.core().tokio.spawn(Driver::run(move |driver| async move {
            tokio::select! {
                biased;
                _ = endpoint.closed.wait() => {}
                () = work(endpoint.clone(), driver) => {}
            }
        }));
    }

    /// Frees the ports, and aborts every socket.
    fn close(&self) {
        let _ = self.closed.set(());
        self.acceptors.lock().clear();
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.profile.name).finish()
    }
}
