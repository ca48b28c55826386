//! How a node connects.

use std::collections::HashMap;
use std::time::Duration;

use trapline_runtime::NodeName;

use crate::cookie::Cookie;
use crate::tls::Tls;

/// The settings of a node's connections. Nodes with different settings can talk, if the cookie is
/// the same and both or neither have TLS.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// What peers and admin clients must prove that they know.
    pub cookie: Cookie,
    /// With this, every socket has mutual TLS. None by default.
    pub tls: Option<Tls>,
    /// How long a peer may send nothing before it is down. 15 s by default.
    pub silence_timeout: Duration,
    /// The `host:port` to dial for a node that its name doesn't reach, as behind NAT.
    pub addresses: HashMap<NodeName, String>,
    /// How long whoever connects has to authenticate. 5 s by default.
    pub handshake_timeout: Duration,
    /// How many handshakes may be pending. One more closes the oldest. 256 by default.
    pub max_pending_handshakes: usize,
    /// How many nodes may be connected. 4,096 by default.
    pub max_peers: usize,
    /// How many admin clients may be logged in. 256 by default.
    pub max_admin_clients: usize,
}

impl Config {
    /// The default settings, with this cookie.
    pub fn new(cookie: Cookie) -> Self {
        Self {
            cookie,
            tls: None,
            silence_timeout: Duration::from_secs(15),
            addresses: HashMap::new(),
            handshake_timeout: Duration::from_secs(5),
            max_pending_handshakes: 256,
            max_peers: 4096,
            max_admin_clients: 256,
        }
    }

    /// Where to dial for the node `name`.
    pub(crate) fn address_of(&self, name: NodeName) -> String {
        self.addresses.get(&name).cloned().unwrap_or_else(|| address_in(name))
    }
}

/// The `host:port` that a node's name stands for.
pub fn address_in(name: NodeName) -> String {
    address_at(name, name.port())
}

/// The `host:port` of another port on a node's host.
pub(crate) fn address_at(name: NodeName, port: u16) -> String {
    match name.host() {
        host if host.contains(':') => format!("[{host}]:{port}"),
        host => format!("{host}:{port}"),
    }
}
