//! The Erlang carrier: connects a node to Erlang and Elixir nodes.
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
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tracing::info;
use trapline_builtins::distribution::{Distribution, TlsOptions};
use trapline_runtime::internal::dist::{Output, Stop};
use trapline_runtime::{Cause, Node, NodeName};
use trapline_term::Atom;

pub use self::epmd::{Epmd, EpmdError};
use self::peer_socket::PeerSocket;
use self::protocol::{Bounds, Identity};
use crate::cookie::Cookie;
use crate::driver::Driver;
use crate::endpoint::{Endpoint, PendingHandshake};
use crate::protocol::Profile;
use crate::transport::{ListenError, Listener, Tcp};
use crate::{admin, grpc, tls};

/// `net_kernel`'s supervisor gives it a second to stop.
const LONGEST_LEAVE: Duration = Duration::from_millis(500);

/// The settings of a node's connections to Erlang nodes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The Erlang cluster's cookie.
    pub cookie: Cookie,
    /// Whether the node is a full member of the cluster. It is hidden by default.
    pub is_visible: bool,
    /// Set if the protocol runs over TLS.
    pub tls: Option<TlsOptions>,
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
    pub fn new(cookie: Cookie, epmd: Epmd) -> Self {
        let (net_ticktime, max_reassembly) = (Self::NET_TICKTIME, usize::MAX);
        Self {
            cookie,
            is_visible: false,
            tls: None,
            epmd,
            nodes: HashSet::new(),
            net_ticktime,
            max_reassembly,
        }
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
    /// The options for TLS can't be used.
    #[error("{0}")]
    Tls(Cause),
}

/// What the sockets of this carrier share.
#[derive(Clone)]
struct Carrier {
    endpoint: Arc<Endpoint>,
    config: Arc<Config>,
    distribution: Arc<Distribution>,
    bounds: Bounds,
}

impl Carrier {
    /// The node, for a handshake that begins now.
    fn identity(&self) -> Identity {
        let (Profile { name, creation, .. }, config) = (&self.endpoint.profile, &self.config);
        let access = self.distribution.access.lock();
        let cookie = access.cookie.as_deref().map_or_else(|| config.cookie.clone(), Cookie::new);
        let cookies = access.cookies.iter().map(|(node, it)| (node.to_string(), Cookie::new(it)));
        // On a node with TLS, only the listed names may do without.
        let lacks_tls = self.endpoint.config.tls.is_some() && config.tls.is_none();
        let is_confined = lacks_tls || !config.nodes.is_empty();
        let is_allowed = |node: &Atom| access.allowed.is_empty() || access.allowed.contains(node);
        let allowed: Option<Vec<_>> = match is_confined {
            true => Some(config.nodes.iter().map(NodeName::atom).filter(is_allowed).collect()),
            false => Some(access.allowed.clone()).filter(|nodes| !nodes.is_empty()),
        };
        Identity {
            cookies: cookies.collect(),
            is_visible: config.is_visible,
            allowed: allowed.map(|nodes| nodes.iter().map(Atom::to_string).collect()),
            ..Identity::new(name.clone(), *creation, cookie)
        }
    }

    /// Whether gRPC would be a way around this carrier's TLS.
    fn forbids_grpc(&self) -> bool {
        self.config.tls.is_some() && self.endpoint.config.tls.is_none()
    }

    /// Has the runtime dial through this carrier.
    fn attach(endpoint: &Arc<Endpoint>, config: Config) -> Self {
        let max_message_size = endpoint.profile.max_message_size;
        let max_reassembly = config.max_reassembly.max(max_message_size.saturating_mul(2));
        let carrier = Self {
            endpoint: endpoint.clone(),
            config: Arc::new(config),
            distribution: Distribution::of(&endpoint.node),
            bounds: Bounds { max_message_size, max_reassembly },
        };
        let (dialler, config) = (carrier.clone(), &carrier.config);
        endpoint.attach(&config.cookie, config.net_ticktime, true, move |endpoint, peer| {
            let carrier = dialler.clone();
            endpoint.spawn(|_, driver| dial::run(carrier, driver, peer));
        });
        carrier
    }

    /// Serves `listener`'s sockets, and has epmd tell others of it.
    async fn listen<F: Future<Output = ()> + Send>(
        self,
        listener: Listener,
        serve: impl FnOnce(Self, Driver, PendingHandshake) -> F + Clone + Send + 'static,
    ) -> Result<(), StartError> {
        let (address, Self { endpoint, config, .. }) = (listener.local_addr(), self.clone());
        let acceptor = Box::new(listener.into_acceptor()?);
        endpoint.listen(acceptor, move |_, driver, pending| serve(self, driver, pending));
        config.epmd.clone().register(&endpoint, address, config.is_visible).await?;
        info!(%address, "listening for Erlang nodes");
        Ok(())
    }
}

/// Has a node speak Erlang's protocol too. When this returns, Erlang nodes can find it.
///
/// It must run on the node's tokio runtime.
pub async fn start(
    endpoint: Arc<Endpoint>,
    listener: Listener,
    config: Config,
) -> Result<(), StartError> {
    Carrier::attach(&endpoint, config).listen(listener, PeerSocket::accept).await
}

/// Puts a node on the network as `erl` is, with no other port than `listener`, until it [leaves](leave).
/// Admin clients and Trapline nodes are served on that port too.
///
/// It must run on the node's tokio runtime.
pub async fn join(
    node: &Node,
    listener: Option<Listener>,
    own: crate::config::Config,
    config: Config,
) -> Result<Arc<Endpoint>, StartError> {
    if let Some(options) = &config.tls {
        tls::erlang::check(options, listener.is_some()).await.map_err(StartError::Tls)?;
    }
    let endpoint = Endpoint::open(node, Tcp, own);
    let sessions = Arc::new(admin::Sessions::new(endpoint.config.max_admin_clients));
    let serve = async |carrier: Carrier, driver, mut pending: PendingHandshake| {
        // Erlang's handshake begins with the high byte of a short length. HTTP/2 and TLS don't.
        let first = tokio::select! {
            byte = pending.socket.first_byte() => byte,
            cause = &mut pending.expired => {
                return carrier.endpoint.log_refusal(pending.from, None, &cause);
            }
        };
        let is_grpc = match carrier.config.tls {
            // Without TLS, gRPC is only for the admin clients on this host.
            Some(_) => first == Some(b'P') && pending.from.ip().is_loopback(),
            None => first.is_some_and(|byte| byte > 1),
        };
        if !is_grpc {
            return PeerSocket::accept(carrier, driver, pending).await;
        }
        let admin = |socket| admin::AdminService::new(socket, sessions);
        Box::pin(grpc::accept::serve(carrier.endpoint, driver, pending, admin)).await;
    };
    let carrier = Carrier::attach(&endpoint, config);
    if let Some(listener) = listener
        && let Err(error) = carrier.listen(listener, serve).await
    {
        leave(endpoint).await;
        return Err(error);
    }
    Ok(endpoint)
}

/// Undoes [`join`]. What is queued for other nodes is sent first.
pub async fn leave(endpoint: Arc<Endpoint>) {
    let (core, output) = (endpoint.core(), Arc::clone(&endpoint) as Arc<dyn Output>);
    core.peers().attach(None);
    let _ = timeout(LONGEST_LEAVE, Arc::clone(&output).flush(endpoint.node.clone())).await;
    output.abort();
    core.peers().all().iter().for_each(|peer| peer.down(Cause::Stopped));
    Stop::of(core).outputs.lock().retain(|other| !Arc::ptr_eq(other, &output));
    *Distribution::of(&endpoint.node).access.lock() = Default::default();
}
