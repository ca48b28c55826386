//! Looking at connections and watching them, with Erlang's options and messages.

use std::time::Duration;

use trapline_term::{Atom, Term, atom, atoms};

use super::table::Interest;
use super::{Cause, NodeEvent, Peer};
use crate::guest::Guest;
use crate::process::monitor::{Notice, Watch, Watched};

/// A node that is connected, or is being connected.
#[derive(Debug, Clone, Copy)]
pub struct Connection {
    /// The other node.
    pub node: Atom,
    /// Tells this connection from every other of this node.
    pub id: u64,
    /// Whether the handshake is done.
    pub is_up: bool,
    /// Whether `nodes()` leaves it out.
    pub is_hidden: bool,
}

impl Connection {
    /// Erlang's `node_type`.
    pub fn node_type(&self) -> Atom {
        if self.is_hidden { atom!("hidden") } else { atom!("visible") }
    }
}

impl Peer {
    fn connection(&self) -> Connection {
        let (node, id) = (self.name().atom(), self.epoch());
        Connection { node, id, is_up: self.is_up(), is_hidden: self.is_erlang() }
    }
}

/// The options of `net_kernel:monitor_nodes`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Subscription {
    /// `visible`, `hidden` or `all`. Without it that is `visible`, and the messages don't say.
    pub node_type: Option<Atom>,
    /// Whether a `nodedown` says why.
    pub reason: bool,
    /// Whether the messages say which connection it is.
    pub connection_id: bool,
    /// Whether they say these things in a map. A list is left out if no option asks for one.
    pub as_map: bool,
}

impl Subscription {
    /// `None` if the subscriber doesn't hear of this kind of node.
    pub(super) fn message(&self, peer: &Peer, event: &NodeEvent) -> Option<Term> {
        let connection = peer.connection();
        let wanted = self.node_type.unwrap_or(atom!("visible"));
        if wanted != atom!("all") && wanted != connection.node_type() {
            return None;
        }
        let (tag, reason) = match event {
            NodeEvent::Up(_) => (atoms::NODEUP, None),
            NodeEvent::Down(down) => (atoms::NODEDOWN, Some(reason_for(&down.cause))),
        };
        let info = [
            (atom!("connection_id"), self.connection_id.then(|| connection.id.into())),
            (atom!("nodedown_reason"), reason.filter(|_| self.reason).map(Term::from)),
            (atom!("node_type"), self.node_type.map(|_| connection.node_type().into())),
        ];
        let info = info.into_iter().filter_map(|(key, value)| Some((Term::from(key), value?)));
        let info = match self.as_map {
            true => Some(Term::map(info)),
            false if *self == Self::default() => None,
            false => Some(Term::list(info.map(|(key, value)| Term::tuple([key, value])))),
        };
        Some(Term::tuple([tag.into(), connection.node.into()].into_iter().chain(info)))
    }
}

fn reason_for(cause: &Cause) -> Atom {
    match cause {
        Cause::Disconnected => atom!("disconnect"),
        Cause::Silent(_) => atom!("net_tick_timeout"),
        Cause::Stopped => atom!("net_kernel_terminated"),
        _ => atom!("connection_closed"),
    }
}

impl Guest {
    /// In order of name.
    pub fn connections(&self) -> Vec<Connection> {
        self.pcb.core().peers.all().iter().map(|peer| peer.connection()).collect()
    }

    /// The secret that peers must know, if the node can have any.
    pub fn cookie(&self) -> Option<String> {
        self.pcb.core().peers.network()?.cookie()
    }

    /// How long a peer may be silent, if the node can have any.
    pub fn silence_limit(&self) -> Option<Duration> {
        self.pcb.core().peers.network()?.silence_limit()
    }

    /// Connects to another node if need be, and has `{nodedown, Node}` arrive once when that
    /// connection ends or can't be made.
    pub async fn watch_node(&self, node: Atom) {
        let (pcb, serial) = (&self.pcb, self.pcb.next_serial());
        let notice = Notice::node_down(move |_| Term::tuple([atoms::NODEDOWN.into(), node.into()]));
        pcb.monitor_node(serial, node, notice).await;
    }

    /// Undoes one [`Guest::watch_node`].
    pub fn unwatch_node(&self, node: Atom) {
        let Some(peer) = self.pcb.core().peers.get(node) else { return };
        let is_meant = |watch: &Watch| {
            matches!(watch.notice, Notice::NodeDown(_))
                && watch.target.peer().is_some_and(|over| over.epoch() == peer.epoch())
        };
        let serial = self.pcb.ties().and_then(|ties| {
            ties.peek()?
                .watches
                .iter()
                .find(|(_, watch)| is_meant(watch))
                .map(|(&serial, _)| serial)
        });
        serial.and_then(|serial| self.pcb.unwatch(serial));
    }

    /// Has a message arrive whenever a connection comes up or goes down.
    pub fn subscribe(&self, subscription: Subscription) {
        let (pcb, serial) = (&self.pcb, self.pcb.next_serial());
        pcb.core().peers.subscribe(pcb, serial, Interest::Bytecode(subscription));
        pcb.watch(serial, Watch { target: Watched::Nodes, notice: Notice::Nothing });
    }

    /// Undoes each [`Guest::subscribe`] with these options.
    pub fn unsubscribe(&self, subscription: Subscription) {
        for serial in self.pcb.core().peers.subscribed(self.pcb.id, subscription) {
            self.pcb.unwatch(serial);
        }
    }
}
