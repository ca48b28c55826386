//! Process groups across a cluster.
//!
//! Each node keeps a [replica](crate::replica) of its peers' members.

mod event;
mod table;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use trapline_builtins::Notifier;
use trapline_runtime::internal::behaviours::{core, reductions};
use trapline_runtime::{Addr, Dest, Node, Process, SendError, SendFailure};
use trapline_term::{Pid, Term};

pub use self::event::{GroupEvent, GroupSubscription};
use self::table::{Members, Table};
use crate::background::Background;
use crate::replica::{Key, LARGEST_KEY, Move, Replicator, key_of};

/// A set of processes on any of the connected nodes, under a key that may be any term.
///
/// ```
/// use trapline::{Group, JoinError, Node, Process};
///
/// #[trapline::process]
/// async fn listener(p: Process<String>) -> Result<(), JoinError> {
///     Group::open(p.node(), "news").await.join(&p.addr())?;
///     loop {
///         println!("{}", p.receive().await);
///     }
/// }
///
/// async fn announce(node: &Node, text: String) {
///     Group::open(node, "news").await.broadcast(text).await;
/// }
/// ```
///
/// A join or a leave shows on its own node at once, and on the others when the news gets there. A
/// node's members vanish with the connection to it, and come back with the next one. Groups never
/// make a node connect.
///
/// The key alone says which group is meant. `M` is the type of the addresses that this handle gives,
/// and a member gets any message that reads as its own type. The handle is cheap to clone, and
/// works from any process, task or thread.
pub struct Group<M> {
    node: Node,
    table: Arc<Table>,
    term: Term,
    key: Key,
    messages: PhantomData<fn(M)>,
}

/// Why a process could not [join](Group::join) a group.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The process has exited, or is on another node.
    #[error("can't join: the process is not alive on this node")]
    NoProcess,
    /// The group's key is too large to tell other nodes of.
    #[error("can't join: the group's key takes {size} bytes, and the limit is {limit}")]
    #[non_exhaustive]
    KeyTooLarge {
        /// The key's size in the external term format.
        size: usize,
        /// The most that it may be.
        limit: usize,
    },
}

impl<M: Serialize + Send + 'static> Group<M> {
    /// The group with this key, once this node has caught up with its peers: what had joined or
    /// left on any of them before this call then shows here.
    ///
    /// That takes a round trip, so keep the handle, which stays up to date by itself. The wait ends
    /// after `connect_timeout` at the latest, and a peer that has been silent for that long is not
    /// waited for again until it answers.
    pub async fn open(node: &Node, key: impl Into<Term>) -> Self {
        let (term, groups) = (key.into(), Background::<Replicator<Table>>::of(node));
        let timeout = core(node).settings.connect_timeout;
        if tokio::time::timeout(timeout, groups.catch_up(node)).await.is_err() {
            tracing::debug!("opened a group without having heard from every peer");
        }
        let (table, key) = (Arc::clone(&groups.state), key_of(&term));
        Self { node: node.clone(), table, term, key, messages: PhantomData }
    }

    /// The group's key.
    pub fn key(&self) -> &Term {
        &self.term
    }

    /// Makes a process on this node a member, until it leaves or exits. If it is one already,
    /// nothing changes.
    pub fn join(&self, process: &Addr<M>) -> Result<(), JoinError> {
        if self.key.len() > LARGEST_KEY {
            return Err(JoinError::KeyTooLarge { size: self.key.len(), limit: LARGEST_KEY });
        }
        let member = core(&self.node).local(process.dest()).ok_or(JoinError::NoProcess)?;
        self.table.join(&self.key, &member).map_err(|_| JoinError::NoProcess)
    }

    /// Takes a process on this node out of the group, and returns whether it was a member.
    pub fn leave(&self, process: impl Into<Dest>) -> bool {
        let member = core(&self.node).local(process.into());
        member.is_some_and(|member| self.table.leave(&self.key, &member))
    }

    /// The members on all nodes, this node's first.
    pub fn members(&self) -> Vec<Addr<M>> {
        self.addresses(self.pids())
    }

    /// The members on this node.
    pub fn local_members(&self) -> Vec<Addr<M>> {
        self.addresses(self.table.read(&self.key, |members| members.local().collect()))
    }

    /// Whether the process with this pid is a member.
    pub fn contains(&self, pid: Pid) -> bool {
        self.table.read(&self.key, |members| members.contains(pid))
    }

    /// How many members there are on all nodes.
    pub fn len(&self) -> usize {
        self.table.read(&self.key, Members::len)
    }

    /// Whether there is no member on any node.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sends each member a clone of `message`, one after the other.
    ///
    /// Each is an ordinary [send](Addr::send), which waits for room, except that it skips a member
    /// whose node is no longer connected. If this is dropped, some members may have got the message.
    pub async fn broadcast(&self, message: M)
    where
        M: Clone,
    {
        self.broadcast_with(move || message.clone()).await;
    }

    /// Like [`broadcast`](Self::broadcast), for a message that can't be cloned, such as a server's:
    /// `broadcast_with(|| ServerMessage::cast(..))`.
    pub async fn broadcast_with(&self, mut message: impl FnMut() -> M) {
        for pid in self.pids() {
            let member = self.node.addr(pid);
            let sent = member.send(message()).no_connect().await;
            if let Err(SendError { message, failure: SendFailure::Unsendable(_), .. }) = sent {
                // That is the sender's fault, and a plain send tells it so.
                member.send(message).await;
            }
        }
    }

    /// Has a message, made by `map`, arrive for each join and each leave on any node. Those who are
    /// members now come first, as joins, so the events alone tell who is in the group.
    pub fn subscribe<N: Send + 'static>(
        &self,
        subscriber: &Process<N>,
        map: impl Fn(GroupEvent<M>) -> N + Send + Sync + 'static,
    ) -> GroupSubscription {
        let node = self.node.clone();
        let notifier = Notifier::new(&subscriber.pcb, move |(movement, pid): (Move, Pid)| {
            map(match movement {
                Move::Join => GroupEvent::Joined(node.addr(pid)),
                Move::Leave => GroupEvent::Left(node.addr(pid)),
            })
        });
        GroupSubscription(self.table.subscribe(&self.key, notifier))
    }

    fn pids(&self) -> Vec<Pid> {
        self.table.read(&self.key, |members| members.all().collect())
    }

    fn addresses(&self, pids: Vec<Pid>) -> Vec<Addr<M>> {
        reductions::spend(pids.len());
        pids.into_iter().map(|pid| self.node.addr(pid)).collect()
    }
}

impl<M> Clone for Group<M> {
    fn clone(&self) -> Self {
        Self {
            node: self.node.clone(),
            table: Arc::clone(&self.table),
            term: self.term.clone(),
            key: self.key.clone(),
            messages: PhantomData,
        }
    }
}

impl<M> fmt::Debug for Group<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group({:.200})", self.term)
    }
}
