//! Starting a node inside a program.

use std::collections::BTreeSet;
use std::io;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::runtime::Handle;
use trapline_dist::{Listener, address_in};
use trapline_runtime::internal::{self, Settings};

use crate::config::Config;
use crate::{ConfigError, Cookie, CookieError, LowPriority, NameError, Node, NodeName};
use crate::{cookie, seeds};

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
    /// The cookie could not be read or made.
    #[error(transparent)]
    Cookie(#[from] CookieError),
    /// The operating system would not start the node's threads.
    #[error("cannot start the node's threads: {0}")]
    Threads(io::Error),
}

/// Configures a node, and starts it.
///
/// The node installs no signal handler and no logger. It logs through `tracing`.
#[derive(Debug, Clone, Default)]
#[must_use = "a builder does nothing until it is started"]
pub struct NodeBuilder {
    pub(crate) name: Option<String>,
    listen: Option<String>,
    pub(crate) cookie: cookie::Source,
    pub(crate) seeds: Vec<String>,
    addresses: Vec<(String, String)>,
    silence_timeout: Option<Duration>,
    pub(crate) schedulers: Option<usize>,
    reductions: Option<u32>,
    settings: Settings,
    tokio: Option<Handle>,
}

impl NodeBuilder {
    /// A node with the default settings. Without a [name](Self::name) it doesn't use the network.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes every setting that a TOML config file has. Later calls override them, and `TRAPLINE_*`
    /// variables don't. The file's `log` keys have no effect, since the logger is the program's.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let node = trapline::NodeBuilder::new().config_file("node.toml")?.start().await?;
    /// # Ok(()) }
    /// ```
    pub fn config_file(self, path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Ok(Config::from(self).with_file(path.as_ref())?.node)
    }

    /// Names the node `name@host` or `name@host:port`, and has it listen there. Port 0 takes any
    /// free port, which then stands in the node's name.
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

    /// Names the nodes to stay connected to, along with all their peers. So nodes that share a seed
    /// form a full mesh, which heals by itself. Without seeds a node connects only on first use.
    ///
    /// They are dialled in the background, at the start and after every loss, with pauses that grow
    /// from 100 ms to 5 s. A node skips its own name, so every node can have the same list.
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

    /// Sets how long a scheduler that has just sent to another node, and has nothing else to run,
    /// polls for the answer before it sleeps. That trades CPU time for latency, and it backs off by
    /// itself when answers take longer. The default is 100 µs, and zero turns it off.
    pub fn busy_wait(mut self, duration: Duration) -> Self {
        self.settings.busy_wait = duration;
        self
    }

    /// Sets the size of the largest encoded message. The default is 128 MiB.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.settings.limits.max_size = bytes;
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

    /// Sets how long [`Node::stop`] may take. The default is 5 s.
    pub fn stop_timeout(mut self, duration: Duration) -> Self {
        self.settings.stop_timeout = duration;
        self
    }

    /// Runs the node on an existing tokio runtime, which must outlive it, instead of on threads of
    /// its own. That saves a hand-over between threads when tasks and processes talk. Give the
    /// runtime more workers than the node has schedulers, or a hog can hold up heartbeats.
    pub fn runtime(mut self, tokio: Handle) -> Self {
        self.tokio = Some(tokio);
        self
    }

    /// Starts the node. When this returns, other nodes can connect to it.
    pub async fn start(self) -> Result<Node, StartError> {
        let settings = self.checked_settings()?;
        let Some(name) = &self.name else {
            require(self.listen.is_none(), "listen", "left out unless the node has a name")?;
            require(self.seeds.is_empty(), "seeds", "left out unless the node has a name")?;
            return internal::start(NodeName::NONE, settings, self.tokio)
                .map_err(StartError::Threads);
        };
        let name: NodeName = name.parse()?;
        let seeds: BTreeSet<NodeName> =
            self.seeds.iter().map(|seed| seed.parse()).collect::<Result<_, _>>()?;
        let listener = Listener::bind(self.listen.clone().unwrap_or_else(|| address_in(name)))?;
        // This may make a cookie file, so it comes after the likeliest failure.
        let config = self.network_config(self.cookie.read_or_make()?)?;
        let name = match name.port() {
            0 => name.with_port(listener.local_addr().port())?,
            _ => name,
        };
        let node = internal::start(name, settings, self.tokio).map_err(StartError::Threads)?;
        if let Err(error) = trapline_dist::start(&node, listener, config) {
            node.stop().await;
            return Err(error.into());
        }
        seeds::join(&node, seeds);
        Ok(node)
    }

    pub(crate) fn checked_settings(&self) -> Result<Settings, StartError> {
        let mut settings = self.settings.clone();
        if let Some(count) = self.schedulers {
            settings.schedulers = NonZeroUsize::new(count)
                .filter(|count| count.get() <= 1024)
                .ok_or(StartError::Setting { setting: "schedulers", expected: "from 1 to 1024" })?;
        }
        if let Some(budget) = self.reductions {
            settings.reductions = NonZeroU32::new(budget)
                .ok_or(StartError::Setting { setting: "reductions", expected: "at least 1" })?;
        }
        let sizes = (64 << 10)..=(1 << 31);
        require(
            sizes.contains(&settings.limits.max_size),
            "max_message_size",
            "from 64 KiB to 2 GiB",
        )?;
        require(settings.busy_wait <= Duration::from_millis(10), "busy_wait", "at most 10 ms")?;
        require(settings.outbound_buffer > 0, "outbound_buffer", "at least 1 byte")?;
        require(!settings.connect_timeout.is_zero(), "connect_timeout", "more than zero")?;
        let silences = Duration::from_millis(100)..=Duration::from_secs(24 * 60 * 60);
        require(
            self.silence_timeout.is_none_or(|timeout| silences.contains(&timeout)),
            "silence_timeout",
            "from 100 ms to a day",
        )?;
        Ok(settings)
    }

    pub(crate) fn network_config(
        &self,
        cookie: Cookie,
    ) -> Result<trapline_dist::Config, StartError> {
        let mut config = trapline_dist::Config::new(cookie);
        require(!config.cookie.expose().is_empty(), "the cookie", "at least one character long")?;
        config.silence_timeout = self.silence_timeout.unwrap_or(config.silence_timeout);
        for (node, address) in &self.addresses {
            config.addresses.insert(node.parse()?, address.clone());
        }
        Ok(config)
    }
}

fn require(holds: bool, setting: &'static str, expected: &'static str) -> Result<(), StartError> {
    holds.then_some(()).ok_or(StartError::Setting { setting, expected })
}

impl From<trapline_dist::ListenError> for StartError {
    fn from(error: trapline_dist::ListenError) -> Self {
        Self::Listen { address: error.address, cause: error.cause }
    }
}
