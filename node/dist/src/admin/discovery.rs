//! Finding out which nodes are behind a DNS name.
//!
//! A dial must name its node, and an address doesn't tell that name. A login to the admin service
//! does: it takes any node, proves the cookie both ways, and makes no peer of either end.

use std::io;
use std::sync::Arc;

use trapline_runtime::internal::dist::name_from_peer;
use trapline_runtime::{Cause, NodeName};

use super::Client;
use crate::endpoint::Endpoint;
use crate::protocol::violation;

/// Looks for other nodes, on a node's own network and with its cookie and TLS.
#[derive(Debug, Clone)]
pub struct Discovery(Arc<Endpoint>);

impl Discovery {
    /// Looks from this endpoint.
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self(endpoint)
    }

    /// Each of the addresses that the `host:port` stands for now.
    pub async fn resolve(&self, address: &str) -> io::Result<Vec<String>> {
        self.0.connector.resolve(address).await
    }

    /// The name of the node at `address`, or `None` if that is this node.
    pub async fn identify(&self, address: &str) -> Result<Option<NodeName>, Cause> {
        let Endpoint { connector, config, profile, .. } = &*self.0;
        let timeout = self.0.core().settings.connect_timeout;
        let client = Client::open(&**connector, (None, address), address.into(), config, timeout);
        let other = client.await?.node;
        match (other.name == profile.name, other.creation == profile.creation) {
            (true, true) => Ok(None),
            (true, false) => Err(violation(
                "both nodes have the same name; give each its own, as name = \"app@{ip}\" does",
            )),
            _ => {
                name_from_peer(&other.name).map(Some).map_err(|error| violation(error.to_string()))
            }
        }
    }
}
