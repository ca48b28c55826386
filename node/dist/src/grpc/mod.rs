//! The gRPC carrier, which runs the [`protocol`] between Trapline nodes over HTTP/2.
//!
//! Every socket has one task, its connection driver. That is why tonic's services are put on hyper
//! here, rather than on tonic's own transport with its tasks and channels.

pub mod protocol;

pub(crate) mod accept;
pub(crate) mod channel;
pub(crate) mod dial;
pub(crate) mod http2;

mod connection;
mod health;
mod peer_stream;
mod router;

use std::sync::Arc;

use self::accept::AcceptedSocket;
pub(crate) use self::router::AdminHandler;
use crate::endpoint::Endpoint;
use crate::transport::Acceptor;

/// Dials for the runtime, and serves `acceptor`'s sockets. `admin` makes each one's admin service.
pub(crate) fn start<A: AdminHandler>(
    endpoint: &Arc<Endpoint>,
    acceptor: Box<dyn Acceptor>,
    admin: impl FnOnce(Arc<AcceptedSocket>) -> A + Clone + Send + 'static,
) {
    let config = &endpoint.config;
    endpoint.attach(&config.cookie, config.silence_timeout, false, |endpoint, peer| {
        endpoint.spawn(|endpoint, driver| dial::run(endpoint, driver, peer, String::new()));
    });
    endpoint.listen(acceptor, |endpoint, driver, pending| {
        accept::serve(endpoint, driver, pending, admin)
    });
}
