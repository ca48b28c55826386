//! The settings for joining Erlang and Elixir nodes.

use std::path::PathBuf;
use std::time::Duration;

use super::{NodeBuilder, StartError, require, require_silence};

#[derive(Debug, Clone, Default)]
pub(super) struct Erlang {
    pub(super) is_on: bool,
    pub(super) is_visible: bool,
    port: u16,
    nodes: Vec<String>,
    pub(super) cookie_file: Option<PathBuf>,
    net_ticktime: Option<Duration>,
    max_reassembly: Option<usize>,
}

impl NodeBuilder {
    /// Has the node speak Erlang's distribution protocol too, as a hidden node. It registers with
    /// epmd, and uses that protocol for the names without a port that epmd knows. `ERL_EPMD_PORT`
    /// and `ERL_EPMD_ADDRESS` mean what they do to `erl`.
    ///
    /// The protocol is weakly authenticated and not encrypted. With TLS it is therefore used only
    /// for the [`erlang_nodes`](Self::erlang_nodes).
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), trapline::StartError> {
    /// let node = trapline::NodeBuilder::new().name("rust@127.0.0.1").erlang(true).start().await?;
    /// # Ok(()) }
    /// ```
    pub fn erlang(mut self, is_on: bool) -> Self {
        self.erlang.is_on = is_on;
        self
    }

    /// Makes the node a full member of the Erlang cluster, which `global`, `pg` and `nodes()` see. It
    /// then boots OTP's kernel at its start, so it needs OTP's libraries.
    pub fn erlang_visible(mut self, is_on: bool) -> Self {
        self.erlang.is_visible = is_on;
        self
    }

    /// Sets the port that Erlang nodes connect to, as for a firewall. The default is any free one.
    pub fn erlang_port(mut self, port: u16) -> Self {
        self.erlang.port = port;
        self
    }

    /// Names the only nodes to speak Erlang's protocol with, whichever side dials. By default any
    /// node will do without TLS, and none with it.
    pub fn erlang_nodes(mut self, nodes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.erlang.nodes = nodes.into_iter().map(|node| node.as_ref().to_owned()).collect();
        self
    }

    /// Reads the cookie for Erlang nodes from this file. By default it is the node's
    /// [cookie](Self::cookie) if that was set, and otherwise the one in `~/.erlang.cookie`.
    pub fn erlang_cookie_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.erlang.cookie_file = Some(path.into());
        self
    }

    /// Sets how long an Erlang peer may send nothing before it is down. It should be that of the
    /// Erlang nodes. The default is theirs, 60 s.
    pub fn net_ticktime(mut self, duration: Duration) -> Self {
        self.erlang.net_ticktime = Some(duration);
        self
    }

    /// Sets how many bytes of unfinished messages an Erlang peer may have the node hold before it
    /// is disconnected. There is no limit by default, and always room for two of the largest.
    pub fn max_reassembly(mut self, bytes: usize) -> Self {
        self.erlang.max_reassembly = Some(bytes);
        self
    }
}

impl Erlang {
    pub(super) fn check(&self) -> Result<(), StartError> {
        let expected = "off in a binary that was built without the feature `beam`";
        require(cfg!(feature = "beam") || !self.is_visible, "erlang_visible", expected)?;
        require_silence(self.net_ticktime, "net_ticktime")
    }
}

#[cfg(feature = "erlang")]
mod carrier {
    use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
    use std::sync::Arc;

    use tracing::warn;
    use trapline_dist::erlang::{self, Config, Epmd, EpmdError};
    use trapline_dist::{Endpoint, Listener};
    use trapline_runtime::internal::trapline::core;

    use crate::{Cookie, Node, NodeBuilder, NodeName, StartError};

    impl NodeBuilder {
        /// `interface` is the one that the node listens on.
        pub(in crate::builder) async fn start_erlang(
            &self,
            node: &Node,
            endpoint: Arc<Endpoint>,
            interface: IpAddr,
        ) -> Result<(), StartError> {
            let (own, interface) = (&self.erlang, self.over_ipv4(node.name(), interface));
            let config = self.erlang_config(None)?;
            let listener = Listener::bind(SocketAddr::new(interface, own.port))?;
            self.warn_of_erlang(node.name(), interface);
            #[cfg(feature = "beam")]
            if own.is_visible {
                let expected = "off on a node that doesn't find OTP's libraries";
                super::require(
                    trapline_beam::start_global(node).await,
                    "erlang_visible",
                    expected,
                )?;
            }
            let started = core(node).tokio.spawn(erlang::start(endpoint, listener, config)).await;
            started.map_err(|error| StartError::Threads(error.into()))?.map_err(start_failed)
        }

        /// Without a `cookie`, the one that the settings name is read.
        pub(in crate::builder) fn erlang_config(
            &self,
            cookie: Option<Cookie>,
        ) -> Result<Config, StartError> {
            let (own, epmd) = (&self.erlang, Epmd::from_environment().map_err(epmd_failed)?);
            let read = || self.cookie.read_for_erlang(own.cookie_file.as_deref());
            let mut config = Config::new(cookie.map_or_else(read, Ok)?, epmd);
            config.is_visible = own.is_visible;
            config.nodes = own.nodes.iter().map(|node| node.parse()).collect::<Result<_, _>>()?;
            config.net_ticktime = own.net_ticktime.unwrap_or(config.net_ticktime);
            config.max_reassembly = own.max_reassembly.unwrap_or(config.max_reassembly);
            Ok(config)
        }

        /// Picks an IPv4 interface, since Erlang nodes dial over IPv4 and a host such as `localhost`
        /// may have resolved to IPv6 first.
        fn over_ipv4(&self, name: NodeName, interface: IpAddr) -> IpAddr {
            if interface.is_ipv4() {
                return interface;
            }
            let addresses = self.listen_address(name).to_socket_addrs().into_iter().flatten();
            addresses.map(|address| address.ip()).find(IpAddr::is_ipv4).unwrap_or(interface)
        }

        fn warn_of_erlang(&self, name: NodeName, interface: IpAddr) {
            if self.tls.ca.is_some() && self.erlang.nodes.is_empty() {
                warn!("no Erlang node can connect: with TLS, each must be listed in erlang_nodes");
            } else if !interface.to_canonical().is_loopback() {
                warn!(%interface, "listening off loopback for Erlang's protocol, which is not encrypted");
            }
            if name.port() != NodeName::DEFAULT_PORT {
                warn!(%name, "Erlang nodes can't dial a name with a port; put the port in `listen`");
            }
        }
    }

    fn start_failed(error: erlang::StartError) -> StartError {
        match error {
            erlang::StartError::Listen(error) => error.into(),
            error => StartError::Epmd(Box::new(error)),
        }
    }

    fn epmd_failed(error: EpmdError) -> StartError {
        StartError::Epmd(Box::new(error))
    }
}
