//! The gRPC carrier: runs the [machine](crate::machine) over sockets.
//!
//! Every socket has one task, its [`Strand`], which owns all there is of it. That is why tonic's
//! services are put on hyper here, rather than on tonic's own transport with its tasks and
//! channels.

pub(crate) mod http2;
pub(crate) mod strand;
pub(crate) mod wire;

mod accept;
mod dial;
mod lobby;
mod outbound;
mod session;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use trapline_runtime::Node;
use trapline_runtime::internal::{Core, Network, Peer, core};

use self::lobby::{Lobby, LogLimit};
use self::strand::Strand;
use crate::Config;
use crate::machine::{Profile, Roster};
use crate::table::Table;
use crate::transport::{Acceptor, Connector};

/// The most that a hello can state, about 49 days.
const LONGEST_SILENCE: Duration = Duration::from_millis(u32::MAX as u64);

/// What a node's sockets share.
struct Carrier {
    node: Node,
    config: Config,
    profile: Profile,
    roster: Mutex<Roster<Table>>,
    connector: Box<dyn Connector>,
    /// Not owned by its task, so that the port is free by the time `close` returns.
    acceptor: Mutex<Option<Box<dyn Acceptor>>>,
    lobby: Lobby,
    log_limit: LogLimit,
    closed: watch::Sender<bool>,
}

struct Grpc(Arc<Carrier>);

pub(crate) fn start(
    node: &Node,
    acceptor: Box<dyn Acceptor>,
    connector: Box<dyn Connector>,
    config: Config,
) {
    let core = core(node);
    let carrier = Arc::new(Carrier {
        node: node.clone(),
        profile: Profile {
            name: core.name().to_string(),
            creation: core.creation(),
            silence_timeout: config.silence_timeout.min(LONGEST_SILENCE),
            max_message_size: core.limits().max_size,
        },
        roster: Mutex::new(Roster::new(Table(core.clone()))),
        connector,
        acceptor: Mutex::new(Some(acceptor)),
        lobby: Lobby::new(config.max_pending_handshakes),
        log_limit: LogLimit::default(),
        closed: watch::Sender::new(false),
        config,
    });
    core.attach(Arc::new(Grpc(carrier.clone())));
    carrier.spawn(|carrier, _| accept::listen(carrier));
}

impl Carrier {
    fn core(&self) -> &Arc<Core> {
        core(&self.node)
    }

    /// Runs `work` as a strand, until it is done or the node closes.
    fn spawn<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>, Strand) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        let (carrier, mut closed) = (self.clone(), self.closed.subscribe());
        self.core().tokio().spawn(Strand::run(move |strand| async move {
            tokio::select! {
                biased;
                _ = closed.wait_for(|closed| *closed) => {}
                () = work(carrier, strand) => {}
            }
        }));
    }
}

impl Network for Grpc {
    // This takes no lock: bringing an epoch down, which the roster does, may well lead to a dial.
    fn dial(&self, peer: Arc<Peer>) {
        self.0.spawn(|carrier, strand| dial::run(carrier, strand, peer));
    }

    fn close(&self) {
        self.0.acceptor.lock().take();
        self.0.closed.send_replace(true);
    }
}
