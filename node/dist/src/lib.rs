//! Connections between Trapline nodes, and the admin service that the command line talks to.
//!
//! The runtime decides when a connection is needed and what goes into it. This crate finds the
//! other node, checks who it is, carries the signals and notices when it dies. The logic is in
//! [`machine`], which does no I/O, and a thin carrier runs it over gRPC.
//!
//! A node takes its port first, since the port is part of its name, and then calls [`start`].

pub mod admin;
pub mod machine;
pub mod transport;

mod config;
mod cookie;
mod grpc;
mod table;
mod tcp;
mod text;
mod tls;

pub use config::{Config, address_in};
pub use cookie::Cookie;
pub use tcp::{ListenError, Listener, Tcp};
pub use tls::{Tls, Unusable};

use trapline_runtime::Node;
use trapline_runtime::internal::core;

use crate::transport::{Acceptor, Connector};

/// Puts `node` on the network until it stops. It then serves other nodes and admin clients on
/// `listener`, and dials whichever node its processes need.
pub fn start(node: &Node, listener: Listener, config: Config) -> Result<(), ListenError> {
    let _runtime = core(node).tokio().enter();
    start_with(node, listener.into_acceptor()?, Tcp, config);
    Ok(())
}

/// Like [`start`], over sockets of the caller's choice.
pub fn start_with(node: &Node, acceptor: impl Acceptor, connector: impl Connector, config: Config) {
    grpc::start(node, Box::new(acceptor), Box::new(connector), config);
}
