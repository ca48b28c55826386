//! What the two carriers' dials share: how one starts, and when it is no longer worth finishing.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::sleep;
use trapline_builtins::distribution::Distribution;
use trapline_runtime::internal::dist::{
    Network, Peer, SpawnOptions, SpawnRefusal, SpawnRequest, Start,
};
use trapline_runtime::{Cause, Dest, Mfa, Node, NodeName};
use trapline_term::{Atom, Term};

use super::Endpoint;
use crate::cookie::Cookie;
use crate::transport::MeteredSocket;

/// A carrier, as the runtime sees it.
struct Dialler<D> {
    endpoint: Arc<Endpoint>,
    speaks_erlang: bool,
    dial: D,
}

impl<D: Fn(&Arc<Endpoint>, Arc<Peer>) + Send + Sync + 'static> Network for Dialler<D> {
    fn dial(&self, peer: Arc<Peer>) {
        (self.dial)(&self.endpoint, peer);
    }

    fn prepare(
        &self,
        node: &Node,
        request: SpawnRequest,
    ) -> Result<(Start, SpawnOptions), SpawnRefusal> {
        crate::rpc::prepare(node, request)
    }

    fn exit_target(&self, name: Atom, on: NodeName) -> BoxFuture<'_, Option<Dest>> {
        Box::pin(async move {
            let (node, core) = (&self.endpoint.node, self.endpoint.core());
            // Which protocol a name without a port leads to is known only once it is connected.
            if self.speaks_erlang && on.port() == NodeName::DEFAULT_PORT {
                node.connect(on).await.ok()?;
            }
            if !core.peers().get(on.atom()).is_some_and(|peer| peer.is_erlang()) {
                return Some(Dest::NameOn(name, on));
            }
            let whereis = Mfa::new("erlang", "whereis", vec![Term::from(name)]);
            let holder = node.apply(on, whereis.typed::<Term, Term>()).await.ok()?;
            holder.as_pid().map(Dest::Pid)
        })
    }
}

impl Endpoint {
    /// Has the runtime call `dial` for each pending epoch. `dial` must not lock the connection table,
    /// which brings epochs down under its lock, and that can lead to a dial.
    pub(crate) fn attach(
        self: &Arc<Self>,
        cookie: &Cookie,
        silence_timeout: Duration,
        speaks_erlang: bool,
        dial: impl Fn(&Arc<Self>, Arc<Peer>) + Send + Sync + 'static,
    ) {
        let distribution = Distribution::of(&self.node);
        distribution.access.lock().cookie = Some(cookie.expose().to_owned());
        distribution.ticktime.send_replace(silence_timeout);
        let dialler = Dialler { endpoint: self.clone(), speaks_erlang, dial };
        self.core().peers().attach(Some(Arc::new(dialler)));
    }

    /// Opens a socket to `peer` at `address`, unless the node is at its connection limit. If nobody
    /// answers, the error begins with `tried`, which says where else the node was looked for.
    pub(crate) async fn connect(
        &self,
        peer: &Peer,
        address: &str,
        tried: &str,
    ) -> Result<MeteredSocket, Cause> {
        self.connections.lock().nodes().check_connection_limit(peer.name().as_str())?;
        let socket = self.connector.connect(address).await.map(MeteredSocket::dialled);
        socket.map_err(|error| Cause::Unreachable(format!("{tried}{address}: {error}")))
    }

    /// Runs `open`, the dial for `peer`, for as long as it can become the connection.
    pub(crate) async fn while_needed<T>(
        &self,
        peer: &Peer,
        open: impl Future<Output = Result<T, Cause>>,
    ) -> Result<T, Cause> {
        tokio::select! {
            biased;
            cause = self.epoch_ended(peer) => Err(cause),
            opened = open => opened,
            () = self.superseded(peer) => Err(Cause::Replaced),
        }
    }

    /// Resolves when the dial's epoch has ended. If the epoch ran on another socket and the peer
    /// ended it, the arbiter may be about to choose this dial's socket next, so the dial gets time
    /// to finish.
    async fn epoch_ended(&self, peer: &Peer) -> Cause {
        let cause = peer.closed().await;
        if matches!(cause, Cause::Closed(_) | Cause::Replaced) {
            sleep(self.config.handshake_timeout).await;
        }
        cause
    }

    /// Resolves when an inbound socket has brought the epoch up and the dial still hangs. The
    /// runtime times out only pending epochs, so nothing else would end such a dial.
    async fn superseded(&self, peer: &Peer) {
        loop {
            sleep(self.config.handshake_timeout).await;
            if peer.is_up() {
                return;
            }
        }
    }
}
