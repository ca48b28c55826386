//! From a builder to a running node.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use tracing::warn;
use trapline_behaviours::entity::{self, EntitySettings};
use trapline_dist::admin::Discovery;
use trapline_dist::{Listener, Tls, address_in};
use trapline_runtime::internal::trapline::{self as internal, Provided, Settings};

#[cfg(not(feature = "metrics"))]
use super::disabled::Exporter;
use super::{NodeBuilder, StartError, require, require_silence};
#[cfg(feature = "metrics")]
use crate::metrics::Exporter;
use crate::seeds::{self, Seed};
use crate::{Cookie, Node, NodeName, allocator};

impl NodeBuilder {
    /// Starts the node. When this returns, other nodes can connect to it.
    pub async fn start(self) -> Result<Node, StartError> {
        let settings = self.checked_settings()?;
        self.bytecode.check()?;
        let metrics = self.metrics.as_deref().map(Exporter::bind).transpose()?;
        if let Some(limit) = self.limits.atoms {
            trapline_term::set_atom_limit(limit);
        }
        let node = match self.name_or_default() {
            Some(name) => self.start_as(name, settings).await?,
            None => self.start_alone(settings)?,
        };
        if let Some(exporter) = metrics {
            exporter.serve(&node);
        }
        Ok(node)
    }

    /// The name as it was given. Replicas that find each other by DNS have a default.
    pub(crate) fn name_or_default(&self) -> Option<&str> {
        let is_replica = self.seeds.iter().any(|seed| Seed::is_dns(seed));
        self.name.as_deref().or(is_replica.then_some(seeds::REPLICA_NAME))
    }

    /// These settings with a name and ports that a node which runs on them leaves free.
    pub(crate) fn beside_service(mut self) -> Self {
        let any_port = |address: &str| match address.rsplit_once(':') {
            Some((host, _)) if !address.ends_with(']') => format!("{host}:0"),
            _ => format!("{address}:0"),
        };
        let host = self.name_or_default().and_then(|name| name.split_once('@'));
        let address = any_port(host.map_or("127.0.0.1", |(_, host)| host));
        self.listen = self.listen.as_deref().map(any_port);
        self.metrics = None;
        self.name(format!("command-{}@{address}", std::process::id())).erlang_port(0)
    }

    fn start_alone(&self, settings: Settings) -> Result<Node, StartError> {
        require(self.listen.is_none(), "listen", "left out unless the node has a name")?;
        require(self.seeds.is_empty(), "seeds", "left out unless the node has a name")?;
        require(!self.erlang.is_on, "erlang", "left out unless the node has a name")?;
        self.start_runtime(NodeName::NONE, settings, self.entities.settings(None))
    }

    fn start_runtime(
        &self,
        name: NodeName,
        settings: Settings,
        entities: EntitySettings,
    ) -> Result<Node, StartError> {
        let settings = Settings { release_memory: Some(allocator::release), ..settings };
        let node =
            internal::start(name, settings, self.tokio.clone()).map_err(StartError::Threads)?;
        entity::configure(&node, entities);
        trapline_builtins::functions::start(&node);
        self.describe(&node);
        self.bytecode.start(&node);
        Ok(node)
    }

    /// Gives a node that no other can reach yet its roles, its version and its values.
    pub(crate) fn describe(&self, node: &Node) {
        trapline_behaviours::describe_member(node, self.roles.clone(), self.version.clone());
        internal::core(node).extension::<Provided>().insert_all(&self.provided);
    }

    async fn start_as(&self, name: &str, settings: Settings) -> Result<Node, StartError> {
        let seeds: BTreeSet<Seed> =
            self.seeds.iter().map(|seed| seed.parse()).collect::<Result<_, _>>()?;
        let name = seeds::fill_in_name(name, self.listen.as_deref(), &seeds).await?;
        let listener = Listener::bind(self.listen_address(name))?;
        // This may make a cookie file, so it comes after the likeliest failure.
        let config = self.network_config(self.cookie.read_or_make()?)?;
        warn_of_exposure(listener.local_addr(), config.tls.as_ref());
        let name = match name.port() {
            0 => name.with_port(listener.local_addr().port())?,
            _ => name,
        };
        let entities = self.entities.settings(Some((listener.local_addr(), &config.cookie)));
        let node = self.start_runtime(name, settings, entities)?;
        match self.connect(&node, listener, config).await {
            Ok(discovery) => seeds::join(&node, seeds, discovery),
            Err(error) => {
                node.stop().await;
                return Err(error);
            }
        }
        Ok(node)
    }

    pub(super) fn listen_address(&self, name: NodeName) -> String {
        self.listen.clone().unwrap_or_else(|| address_in(name))
    }

    async fn connect(
        &self,
        node: &Node,
        listener: Listener,
        config: trapline_dist::Config,
    ) -> Result<Discovery, StartError> {
        let interface = listener.local_addr().ip();
        let endpoint = trapline_dist::start(node, listener, config)?;
        if self.erlang.is_on {
            self.start_erlang(node, endpoint.clone(), interface).await?;
        }
        Ok(Discovery::new(endpoint))
    }

    pub(crate) fn checked_settings(&self) -> Result<Settings, StartError> {
        let mut settings = self.settings.clone();
        settings.shut_down = Some(|node| Box::pin(trapline_behaviours::shut_down(node)));
        if let Some(count) = self.schedulers {
            settings.schedulers = NonZeroUsize::new(count)
                .filter(|count| count.get() <= 1024)
                .ok_or(StartError::Setting { setting: "schedulers", expected: "from 1 to 1024" })?;
        }
        if let Some(budget) = self.reductions {
            settings.reductions = NonZeroU32::new(budget)
                .ok_or(StartError::Setting { setting: "reductions", expected: "at least 1" })?;
        }
        self.check_limits()?;
        self.erlang.check()?;
        // These keep a member's description within what every node accepts.
        let is_word = |text: &String| (1..=255).contains(&text.len());
        let roles_fit = self.roles.len() <= 200 && self.roles.iter().all(is_word);
        require(roles_fit, "roles", "at most 200 names, of 1 to 255 bytes each")?;
        require(self.version.iter().all(is_word), "version", "1 to 255 bytes long")?;
        self.entities.check()?;
        require(settings.busy_wait <= Duration::from_millis(1), "busy_wait", "at most 1 ms")?;
        require(settings.outbound_buffer > 0, "outbound_buffer", "at least 1 byte")?;
        require(!settings.connect_timeout.is_zero(), "connect_timeout", "more than zero")?;
        require_silence(self.silence_timeout, "silence_timeout")?;
        Ok(settings)
    }

    pub(crate) fn network_config(
        &self,
        cookie: Cookie,
    ) -> Result<trapline_dist::Config, StartError> {
        let mut config = trapline_dist::Config::new(cookie);
        require(!config.cookie.expose().is_empty(), "the cookie", "at least one character long")?;
        config.silence_timeout = self.silence_timeout.unwrap_or(config.silence_timeout);
        config.tls = self.tls.load()?;
        self.limits.apply(&mut config);
        for (node, address) in &self.addresses {
            config.addresses.insert(node.parse()?, address.clone());
        }
        Ok(config)
    }
}

fn warn_of_exposure(address: SocketAddr, tls: Option<&Tls>) {
    if tls.is_none() && !address.ip().to_canonical().is_loopback() {
        warn!(
            %address,
            "listening off loopback without TLS, so the network can read and alter what nodes send"
        );
    }
}
