//! Connections between Trapline nodes, and the admin service that the command line talks to.
//!
//! The runtime decides when a connection is needed and what goes into it. This crate finds the
//! other node, checks who it is, carries the signals and notices when it dies. The logic is in
//! [`machine`], which does no I/O, and thin carriers run it: over gRPC, and with the feature `erlang`
//! over Erlang's distribution protocol too.
//!
//! A node takes its port first, since the port is part of its name, and then calls [`start`].

pub mod admin;
#[cfg(feature = "erlang")]
pub mod erlang;
pub mod machine;
pub mod transport;

mod config;
mod cookie;
mod grpc;
mod hub;
mod table;
mod tcp;
mod text;
mod tls;

pub use config::{Config, address_in};
pub use cookie::Cookie;
pub use hub::Hub;
pub use tcp::{ListenError, Listener, Tcp};
pub use tls::{Tls, Unusable};

use std::sync::Arc;

use trapline_runtime::Node;
use trapline_runtime::internal::core;

use crate::transport::{Acceptor, Connector};

/// Puts `node` on the network until it stops. It then serves other nodes and admin clients on
/// `listener`, and dials whichever node its processes need.
pub fn start(node: &Node, listener: Listener, config: Config) -> Result<Arc<Hub>, ListenError> {
    let _runtime = core(node).tokio().enter();
    Ok(start_with(node, listener.into_acceptor()?, Tcp, config))
}

/// Like [`start`], over sockets of the caller's choice.
pub fn start_with(
    node: &Node,
    acceptor: impl Acceptor,
    connector: impl Connector,
    config: Config,
) -> Arc<Hub> {
    let hub = Hub::new(node, Box::new(connector), config);
    if let Some(watch) = hub.config.tls.clone().map(Tls::watch_expiry) {
        hub.spawn(|_, _| watch);
    }
    grpc::start(&hub, Box::new(acceptor));
    hub
}
