//! Connections between Trapline nodes, and the admin service that the command line talks to.
//!
//! The runtime decides when a connection is needed and what goes into it. This crate finds the
//! other node, checks who it is, carries the signals and notices when it dies. A *carrier* does that
//! over one protocol: gRPC, or with the feature `erlang` also Erlang's distribution protocol. Each
//! keeps its logic in a module `protocol`, which does no I/O.
//!
//! A node takes its port first, since the port is part of its name, and then calls [`start`].
//!
//! A module imports only those before it in this table.
//!
//! | Layer | Holds |
//! |---|---|
//! | `text` | Text from outside, made fit for a log line or an error |
//! | `cookie` | The cluster's secret, and random bytes |
//! | `protocol` | The connection table, the connection limit and liveness, without I/O |
//! | `transport` | Sockets, their meter, and TCP |
//! | `tls` | Certificates and the TLS handshake |
//! | `config` | The settings of a node's connections |
//! | `driver` | The one task of a socket, and its busy poll |
//! | `rpc` | Spawns that other nodes ask for, `erpc` and `net_kernel` |
//! | `endpoint` | What all of a node's sockets share: listeners, pending handshakes and limits |
//! | `grpc` | The gRPC carrier. It reaches `admin` through the trait `AdminHandler` |
//! | `admin` | The admin service and its client |
//! | `erlang` | The Erlang carrier, the choice of a carrier for a dial, and epmd |

// Some helpers serve only a feature, so dead code is judged in a build that has them all.
#![cfg_attr(not(all(feature = "erlang", feature = "tls")), allow(dead_code))]

pub mod admin;
#[cfg(feature = "erlang")]
pub mod erlang;
pub mod grpc;
pub mod protocol;
pub mod transport;

mod config;
mod cookie;
mod driver;
mod endpoint;
mod rpc;
mod text;
#[cfg_attr(not(feature = "tls"), path = "tls/disabled.rs")]
mod tls;

pub use config::{Config, address_in};
pub use cookie::Cookie;
pub use endpoint::Endpoint;
pub use tls::Tls;
#[cfg(feature = "tls")]
pub use tls::Unusable;
pub use transport::{ListenError, Listener, Tcp};

use std::sync::Arc;

use trapline_runtime::Node;
use trapline_runtime::internal::dist::core;

use crate::transport::{Acceptor, Connector};

/// Puts `node` on the network until it stops. It then serves other nodes and admin clients on
/// `listener`, and dials whichever node its processes need.
pub fn start(
    node: &Node,
    listener: Listener,
    config: Config,
) -> Result<Arc<Endpoint>, ListenError> {
    let _runtime = core(node).tokio.enter();
    Ok(start_with(node, listener.into_acceptor()?, Tcp, config))
}

/// Like [`start`], over sockets of the caller's choice.
pub fn start_with(
    node: &Node,
    acceptor: impl Acceptor,
    connector: impl Connector,
    config: Config,
) -> Arc<Endpoint> {
    let endpoint = Endpoint::open(node, connector, config);
    let sessions = Arc::new(admin::Sessions::new(endpoint.config.max_admin_clients));
    grpc::start(&endpoint, Box::new(acceptor), |socket| admin::AdminService::new(socket, sessions));
    endpoint
}
