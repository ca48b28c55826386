//! The Erlang carrier: connects a node to Erlang and Elixir nodes, as a hidden node.
//!
//! The logic is in [`protocol`], which does no I/O. The rest finds nodes through epmd and moves
//! bytes. It shares the gRPC carrier's roster and limits, so a node uses both at once.

pub mod protocol;

mod accept;
mod dial;
mod epmd;
mod packet;
mod session;
mod traffic;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tracing::info;
use trapline_runtime::NodeName;
use trapline_runtime::internal::{Network, Peer};

pub use self::epmd::{Epmd, EpmdError};
use self::protocol::{Bounds, Identity};
use crate::{Cookie, Hub, ListenError, Listener};

/// The settings of a node's connections to Erlang nodes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The Erlang cluster's cookie.
    pub cookie: Cookie,
    /// Where to listen. Port 0 takes any free one, which epmd then tells others.
    pub address: SocketAddr,
    /// Where the port mapper is.
    pub epmd: Epmd,
    /// The only nodes to speak this protocol with. If it is empty, any will do without TLS, and
    /// none with it.
    pub nodes: HashSet<NodeName>,
    /// How long an Erlang peer may send nothing before it is down.
    pub net_ticktime: Duration,
    /// How many bytes of unfinished messages a peer may have this node hold. There is always room
    /// for two of the largest size. There is no limit by default, since an Erlang node has one under
    /// way for each process that is sending.
    pub max_reassembly: usize,
}

impl Config {
    /// The default of `net_ticktime`, which is OTP's.
    pub const NET_TICKTIME: Duration = Duration::from_secs(60);

    /// The default settings.
    pub fn new(cookie: Cookie, address: SocketAddr, epmd: Epmd) -> Self {
        let (net_ticktime, max_reassembly) = (Self::NET_TICKTIME, usize::MAX);
        Self { cookie, address, epmd, nodes: HashSet::new(), net_ticktime, max_reassembly }
    }
}

/// Why a node can't speak Erlang's protocol.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Its port could not be taken.
    #[error(transparent)]
    Listen(#[from] ListenError),
    /// It could not be registered.
    #[error(transparent)]
    Epmd(#[from] EpmdError),
}

/// What the sockets of this carrier share.
#[derive(Clone)]
struct Carrier {
    hub: Arc<Hub>,
    identity: Arc<Identity>,
    epmd_port: u16,
    net_ticktime: Duration,
    bounds: Bounds,
}

/// Has a node speak Erlang's protocol too. When this returns, Erlang nodes can find it.
///
/// It must run on the node's tokio runtime.
pub async fn start(hub: Arc<Hub>, config: Config) -> Result<(), StartError> {
    let listener = Listener::bind(config.address)?;
    let address = listener.local_addr();
    // This protocol has no TLS here, so it would be a way around it.
    let is_confined = hub.config.tls.is_some() || !config.nodes.is_empty();
    let identity = Identity {
        name: hub.profile.name.clone(),
        creation: hub.profile.creation,
        cookie: config.cookie,
        allowed: is_confined.then(|| config.nodes.iter().map(NodeName::to_string).collect()),
    };
    let max_message_size = hub.profile.max_message_size;
    let max_reassembly = config.max_reassembly.max(max_message_size.saturating_mul(2));
    let carrier = Carrier {
        hub: hub.clone(),
        identity: Arc::new(identity),
        epmd_port: config.epmd.port,
        net_ticktime: config.net_ticktime,
        bounds: Bounds { max_message_size, max_reassembly },
    };
    hub.core().attach(Arc::new(carrier.clone()));
    let acceptor = Box::new(listener.into_acceptor()?);
    hub.listen(acceptor, move |_, strand, stranger| accept::serve(carrier, strand, stranger));
    config.epmd.register(&hub, address).await?;
    info!(%address, "listening for Erlang nodes");
    Ok(())
}

impl Network for Carrier {
    fn dial(&self, peer: Arc<Peer>) {
        let carrier = self.clone();
        self.hub.spawn(|_, strand| dial::run(carrier, strand, peer));
    }

    fn close(&self) {
        self.hub.close();
    }

    fn cookie(&self) -> Option<String> {
        Some(self.identity.cookie.expose().to_owned())
    }

    fn silence_limit(&self) -> Option<Duration> {
        Some(self.net_ticktime)
    }
}
