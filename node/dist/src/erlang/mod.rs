//! The Erlang carrier: connects a node to Erlang and Elixir nodes, as a hidden node.
//!
//! The logic is in [`protocol`], which does no I/O. The rest finds nodes through epmd and moves
//! bytes. It shares the endpoint's connection table and limits with gRPC, so a node uses both at
//! once.

pub mod protocol;

mod dial;
mod epmd;
mod packet;
mod peer_socket;
mod traffic;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tracing::info;
use trapline_runtime::NodeName;

pub use self::epmd::{Epmd, EpmdError};
use self::peer_socket::PeerSocket;
use self::protocol::{Bounds, Identity};
use crate::cookie::Cookie;
use crate::endpoint::Endpoint;
use crate::transport::{ListenError, Listener};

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
    endpoint: Arc<Endpoint>,
    identity: Arc<Identity>,
    epmd_port: u16,
    net_ticktime: Duration,
    bounds: Bounds,
}

/// Has a node speak Erlang's protocol too. When this returns, Erlang nodes can find it.
///
/// It must run on the node's tokio runtime.
pub async fn start(endpoint: Arc<Endpoint>, config: Config) -> Result<(), StartError> {
    let listener = Listener::bind(config.address)?;
    let address = listener.local_addr();
    // This carrier has no TLS, so on a node with TLS only the listed names may use it.
    let is_confined = endpoint.config.tls.is_some() || !config.nodes.is_empty();
    let identity = Identity {
        name: endpoint.profile.name.clone(),
        creation: endpoint.profile.creation,
        cookie: config.cookie,
        allowed: is_confined.then(|| config.nodes.iter().map(NodeName::to_string).collect()),
    };
    let max_message_size = endpoint.profile.max_message_size;
    let max_reassembly = config.max_reassembly.max(max_message_size.saturating_mul(2));
    let carrier = Carrier {
        endpoint: endpoint.clone(),
        identity: Arc::new(identity),
        epmd_port: config.epmd.port,
        net_ticktime: config.net_ticktime,
        bounds: Bounds { max_message_size, max_reassembly },
    };
    let dialler = carrier.clone();
    let cookie = carrier.identity.cookie.clone();
    endpoint.attach(cookie, config.net_ticktime, true, move |endpoint, peer| {
        let carrier = dialler.clone();
        endpoint.spawn(|_, driver| dial::run(carrier, driver, peer));
    });
    let acceptor = Box::new(listener.into_acceptor()?);
    endpoint
        .listen(acceptor, move |_, driver, pending| PeerSocket::accept(carrier, driver, pending));
    config.epmd.register(&endpoint, address).await?;
    info!(%address, "listening for Erlang nodes");
    Ok(())
}
