//! Keeping a node's sets of keys in step with its peers', for groups and for topics.
//!
//! Each node is the one authority on its own entries, and keeps a copy of each peer's. So there is
//! nothing to agree on, and nothing to merge after a partition.
//!
//! | Module | What it does |
//! |---|---|
//! | `service` | The task that keeps a [`Replica`] in step with the peers' |
//! | `contact` | What that task keeps for one peer |
//! | `backlog` | The changes that a peer has yet to be sent |
//! | `wire` | What the nodes say to each other |

mod backlog;
mod contact;
mod service;
mod wire;

use std::sync::Arc;
use std::task::Waker;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_builtins::Notifier;
use trapline_runtime::internal::behaviours::{Pcb, Peer};
use trapline_term::{Atom, Pid};

pub(crate) use self::service::Replicator;
pub(crate) use self::wire::{BATCH_BYTES, Entry, Key, LARGEST_KEY, key_of};

/// A table of this node's entries and its peers'. The service calls these, in the order of events.
pub(crate) trait Replica: Default + Send + Sync + 'static {
    /// What the table sends to the peers' tables besides its entries, in order.
    type Item: Serialize + DeserializeOwned + Send + 'static;

    /// Whether catching up waits for a peer for as long as that is connected.
    const WAITS_FOR_SILENT_PEERS: bool;

    /// The name that each node's service is registered under.
    fn service_name() -> Atom;

    /// Lends the journal, under the lock that its changes are made under.
    fn journal<R>(&self, work: impl FnOnce(&mut Journal) -> R) -> R;

    /// The journal, and a join for each of this node's entries as of its end.
    fn take_journal_and_snapshot(&self) -> (Vec<Entry>, Vec<Entry>);

    /// Records what a peer has said of one of its own entries.
    fn move_remote(self: &Arc<Self>, peer: &Peer, key: &Key, movement: Move, pid: Pid);

    /// A service is about to start, with this mailbox.
    fn start(self: &Arc<Self>, _service: &Arc<Pcb>) {}

    /// Whether to have anything to do with a peer.
    fn reaches(_peer: &Peer) -> bool {
        true
    }

    /// A peer's entries are about to be dropped and asked for anew. The result goes ahead of all
    /// else that it is then sent.
    fn follow(&self, _peer: &Arc<Peer>) -> Option<Self::Item> {
        None
    }

    /// They have all come.
    fn caught_up(&self, _peer: &Peer) {}

    /// The peer has no service, or its connection has ended, or this service has.
    fn reset(&self, _peer: &Arc<Peer>, _had_service: bool) {}

    /// The next message's worth for a peer. If there is none, `waker` is woken when there is.
    fn take_items(&self, _peer: &Peer, _waker: &Waker) -> Vec<Self::Item> {
        Vec::new()
    }

    /// Those items could not be sent, though the connection goes on.
    fn lose_items(&self, _peer: &Peer, _items: Vec<Self::Item>) {}

    fn receive_item(&self, peer: &Peer, item: Self::Item);

    /// The node has closed.
    fn close(&self) {}
}

#[derive(Clone, Copy)]
pub(crate) enum Move {
    Join,
    Leave,
}

/// The changes among this node's own entries that the service has not taken yet.
#[derive(Default)]
pub(crate) struct Journal {
    entries: Vec<Entry>,
    /// Told whenever there stop being none. Without one, nothing is recorded.
    reader: Option<Notifier<()>>,
}

impl Journal {
    pub(crate) fn record(&mut self, entry: Entry) {
        let Some(reader) = &self.reader else { return };
        if self.entries.is_empty() {
            // A service that has been killed is followed by one that starts from a snapshot.
            let _ = reader.notify((), 0);
        }
        self.entries.push(entry);
    }

    pub(crate) fn take(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }
}
