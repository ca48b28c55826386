//! Starting a node inside a program.

mod bytecode;
mod disabled;
#[cfg(all(feature = "cli", feature = "beam", feature = "erlang"))]
mod emulator;
mod entities;
mod erlang;
mod limits;
mod start;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tokio::runtime::Handle;
use trapline_runtime::internal::trapline::{Provided, Settings};

use self::bytecode::Bytecode;
use self::entities::EntityKeys;
use self::erlang::Erlang;
use self::limits::Limits;
use crate::{Cookie, CookieError, LowPriority, NameError, cookie};

/// Why a node did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// A node's name is malformed.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A setting has a value that can't work.
    #[error("{setting} must be {expected}")]
    #[non_exhaustive]
    Setting {
        /// The setting's name.
        setting: &'static str,
        /// The values that it takes.
        expected: &'static str,
    },
    /// The port could not be taken.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address, as it was given.
        address: String,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A folder that bytecode is to be loaded from could not be read.
    #[error("{setting}: cannot read the folder {folder:?}: {cause}")]
    #[non_exhaustive]
    Folder {
        /// The setting's name.
        setting: &'static str,
        /// The folder.
        folder: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The text that should name a store doesn't. This says why, and never quotes a password.
    #[error("store: {0}")]
    Store(String),
    /// The cookie could not be read or made.
    #[error(transparent)]
    Cookie(#[from] CookieError),
    /// The certificates or the key could not be read, or don't go together.
    #[cfg(feature = "tls")]
    #[error(transparent)]
    Tls(#[from] crate::TlsError),
    /// The node could not be registered with epmd, for Erlang nodes to find.
    #[error(transparent)]
    Epmd(Box<dyn std::error::Error + Send + Sync>),
    /// The operating system would not start the node's threads.
    #[error("cannot start the node's threads: {0}")]
    Threads(io::Error),
}

/// Configures a node, and starts it.
///
/// ```
/// use trapline::{Cookie, NodeBuilder};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let cluster = NodeBuilder::new().cookie(Cookie::generate()).schedulers(2);
/// let a = cluster.clone().name("a@127.0.0.1:0").start().await?; // port 0 takes any free one
/// let b = cluster.name("b@127.0.0.1:0").start().await?;
///
/// a.connect(b.name()).await?;
/// assert_eq!(a.peers(), [b.name()]);
/// # a.stop().await; b.stop().await;
/// # Ok(()) }
/// ```
///
/// The node installs no signal handler and no logger. It logs through `tracing`.
#[derive(Debug, Clone, Default)]
#[must_use = "a builder does nothing until it is started"]
pub struct NodeBuilder {
    pub(crate) name: Option<String>,
    listen: Option<String>,
    pub(crate) cookie: cookie::Source,
    tls: TlsFiles,
    metrics: Option<String>,
    pub(crate) seeds: Vec<String>,
    roles: BTreeSet<String>,
    version: Option<String>,
    addresses: Vec<(String, String)>,
    silence_timeout: Option<Duration>,
    pub(crate) schedulers: Option<usize>,
    reductions: Option<u32>,
    settings: Settings,
    limits: Limits,
    bytecode: Bytecode,
    erlang: Erlang,
    pub(crate) entities: EntityKeys,
    tokio: Option<Handle>,
    pub(crate) provided: Provided,
}

/// The PEM files for mutual TLS: all three, or none for no TLS.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct TlsFiles {
    pub(crate) ca: Option<PathBuf>,
    pub(crate) cert: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
}

impl NodeBuilder {
    /// A node with the default settings. Without a [name](Self::name) it doesn't use the network.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the node `name@host` or `name@host:port`, and has it listen there. Port 0 takes any
    /// free port, which then stands in the node's name.
    ///
    /// For replicas that share a config, `{host}` stands for this host's name, and `{ip}` for the
    /// address by which it reaches its [seeds](Self::seeds), as in `shop@{ip}`.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.name = Some(name.as_ref().to_owned());
        self
    }

    /// Listens on this `host:port` instead of the one in the name.
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.listen = Some(address.to_string());
        self
    }

    /// Sets the secret that the cluster's nodes share.
    ///
    /// The default is the variable `TRAPLINE_COOKIE`, or else the file `~/.trapline/cookie`, which
    /// is made on first use. A node without a name needs none.
    pub fn cookie(mut self, cookie: Cookie) -> Self {
        self.cookie = cookie::Source::Given(cookie);
        self
    }

    /// Reads the [cookie](Self::cookie) from this file, which is made with mode 0600 if it is
    /// missing. Space around the cookie doesn't count.
    pub fn cookie_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.cookie = cookie::Source::File(path.into());
        self
    }

    /// Names the PEM file of the certificate authorities to trust. With this, a certificate and a
    /// key, the node uses mutual TLS on every connection. `trapline init` makes all three.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), trapline::StartError> {
    /// let builder = trapline::NodeBuilder::new().name("a@db-1").tls_ca_file("ca.pem");
    /// let node = builder.tls_cert_file("node.pem").tls_key_file("node.key").start().await?;
    /// # Ok(()) }
    /// ```
    pub fn tls_ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.ca = Some(path.into());
        self
    }

    /// Names the PEM file of the node's certificate, with any intermediates after it. It must have
    /// the DNS name `trapline`, whatever the node's host, and be for both servers and clients.
    pub fn tls_cert_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.cert = Some(path.into());
        self
    }

    /// Names the PEM file of that certificate's private key.
    pub fn tls_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.key = Some(path.into());
        self
    }

    /// Serves Prometheus metrics on this `host:port`, over plain HTTP and to whoever asks. By
    /// default none are served.
    pub fn metrics(mut self, address: impl ToString) -> Self {
        self.metrics = Some(address.to_string());
        self
    }

    /// Names the nodes to stay connected to, along with all their peers. So nodes that share a seed
    /// form a full mesh, which heals by itself. Without seeds a node connects only on first use.
    ///
    /// They are dialled in the background, at the start and after every loss, with pauses that grow
    /// from 100 ms to 5 s. A node skips its own name, so every node can have the same list.
    ///
    /// `dns:host` or `dns:host:port` stands for the node at each of that host's addresses, which are
    /// looked up every 5 s. With such a seed the node's name is `trapline@{ip}` by default.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), trapline::StartError> {
    /// let builder = trapline::NodeBuilder::new().name("c@db-3").seeds(["a@db-1", "b@db-2"]);
    /// let node = builder.start().await?;
    /// # Ok(()) }
    /// ```
    pub fn seeds(mut self, nodes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.seeds = nodes.into_iter().map(|node| node.as_ref().to_owned()).collect();
        self
    }

    /// Says what the node is for, in words of the program's choice. Other nodes find them in its
    /// [`Member`](crate::Member). By default it has none.
    pub fn roles(mut self, roles: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.roles = roles.into_iter().map(|role| role.as_ref().to_owned()).collect();
        self
    }

    /// Names the program's build, which other nodes find in this one's [`Member`](crate::Member).
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = Some(version.into());
        self
    }

    /// Dials this `host:port` for `node`, whose name doesn't reach it, as behind NAT.
    pub fn address(mut self, node: impl AsRef<str>, address: impl ToString) -> Self {
        self.addresses.push((node.as_ref().to_owned(), address.to_string()));
        self
    }

    /// Sets how many processes can run at once. The default is one for each available core.
    pub fn schedulers(mut self, count: usize) -> Self {
        self.schedulers = Some(count);
        self
    }

    /// Sets the budget of a slice. The default is 2,000 reductions.
    pub fn reductions(mut self, budget: u32) -> Self {
        self.reductions = Some(budget);
        self
    }

    /// Sets how low-priority processes share a scheduler with normal ones.
    pub fn low_priority(mut self, policy: LowPriority) -> Self {
        self.settings.low_priority = policy;
        self
    }

    /// Sets how long a slice may last before its process is logged. The default is 100 ms.
    pub fn hog_warning(mut self, duration: Duration) -> Self {
        self.settings.hog_warning = duration;
        self
    }

    /// Sets how long a node that has just sent to another node, and has nothing else to run,
    /// polls for the answer before it sleeps. That trades CPU time for latency, and it backs off by
    /// itself when answers take longer. The default is 100 µs, the most is 1 ms, and zero turns it
    /// off.
    pub fn busy_wait(mut self, duration: Duration) -> Self {
        self.settings.busy_wait = duration;
        self
    }

    /// Sets how long an attempt to connect holds its senders. After that they run on, and their
    /// signals wait in its buffer. The default is 100 ms.
    pub fn connect_trap(mut self, duration: Duration) -> Self {
        self.settings.connect_trap = duration;
        self
    }

    /// Sets how long an attempt to connect may take. The default is 3 s.
    pub fn connect_timeout(mut self, duration: Duration) -> Self {
        self.settings.connect_timeout = duration;
        self
    }

    /// Sets how long a peer may send nothing before it is down. The default is 15 s.
    pub fn silence_timeout(mut self, duration: Duration) -> Self {
        self.silence_timeout = Some(duration);
        self
    }

    /// Sets how many bytes may wait for a connection before its senders trap. The default is 1 MiB.
    pub fn outbound_buffer(mut self, bytes: usize) -> Self {
        self.settings.outbound_buffer = bytes;
        self
    }

    /// Has [`Node::stop`](crate::Node::stop) cut short after this long. By default it takes as long as
    /// its processes and their readers need.
    pub fn stop_timeout(mut self, duration: Duration) -> Self {
        self.settings.stop_timeout = Some(duration);
        self
    }

    /// Has the node start with this value [provided](crate::Node::provide), before any other node can
    /// reach it.
    pub fn provide<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.provided.insert(value);
        self
    }

    /// Runs the node on an existing tokio runtime, which must outlive it, instead of on threads of
    /// its own. That saves a hand-over between threads when tasks and processes talk. Give the
    /// runtime more workers than the node has schedulers, or a hog can hold up heartbeats.
    pub fn runtime(mut self, tokio: Handle) -> Self {
        self.tokio = Some(tokio);
        self
    }
}

fn require(holds: bool, setting: &'static str, expected: &'static str) -> Result<(), StartError> {
    holds.then_some(()).ok_or(StartError::Setting { setting, expected })
}

/// Checks how long a peer may be silent, over either protocol.
fn require_silence(time: Option<Duration>, setting: &'static str) -> Result<(), StartError> {
    let times = Duration::from_millis(100)..=Duration::from_hours(24);
    require(time.is_none_or(|time| times.contains(&time)), setting, "from 100 ms to a day")
}

impl From<trapline_dist::ListenError> for StartError {
    fn from(error: trapline_dist::ListenError) -> Self {
        Self::Listen { address: error.address, cause: error.cause }
    }
}
