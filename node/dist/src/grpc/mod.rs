//! The gRPC carrier: runs the [machine](crate::machine) over HTTP/2.
//!
//! Every socket has one task, its [`Strand`](crate::hub::strand::Strand), which owns all there is
//! of it. That is why tonic's services are put on hyper here, rather than on tonic's own transport
//! with its tasks and channels.

pub(crate) mod accept;
pub(crate) mod dial;
pub(crate) mod http2;
pub(crate) mod prefix;
pub(crate) mod stream;

mod framing;
mod health;
mod outbound;
mod router;
mod session;

use std::sync::Arc;
use std::time::Duration;

use trapline_runtime::internal::{Network, Peer};

use crate::hub::Hub;
use crate::transport::Acceptor;

struct Grpc(Arc<Hub>);

pub(crate) fn start(hub: &Arc<Hub>, acceptor: Box<dyn Acceptor>) {
    hub.core().attach(Arc::new(Grpc(hub.clone())));
    hub.listen(acceptor, accept::serve);
}

impl Network for Grpc {
    // This takes no lock: bringing an epoch down, which the roster does, may well lead to a dial.
    fn dial(&self, peer: Arc<Peer>) {
        self.0.spawn(|hub, strand| dial::run(hub, strand, peer, None));
    }

    fn close(&self) {
        self.0.close();
    }

    fn cookie(&self) -> Option<String> {
        Some(self.0.config.cookie.expose().to_owned())
    }

    fn silence_limit(&self) -> Option<Duration> {
        Some(self.0.config.silence_timeout)
    }
}
