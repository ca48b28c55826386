//! The nodes of a cluster, with their roles and versions.
//!
//! Only a node that wants to know runs anything. It asks each peer once for each connection, by
//! applying `trapline_membership:describe/1`. The peer notes who has asked, and tells those when it
//! leaves.
//!
//! | Module | What it does |
//! |---|---|
//! | `table` | The members and the subscribers, and the nodes to tell of this one's leaving |
//! | `service` | The task that asks the peers |

mod service;
mod table;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_builtins::Notifier;
use trapline_runtime::internal::behaviours::core;
use trapline_runtime::{Node, NodeName, Process};
use trapline_term::Pid;

use self::service::{Mail, Watcher};
use self::table::Table;
use crate::Subscription;
use crate::background::Background;

/// A node, as it describes itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: NodeName,
    /// What it is for: its setting `roles`.
    pub roles: BTreeSet<String>,
    /// Its program's build, if the program names one.
    pub version: Option<String>,
    /// Whether it has begun an orderly stop.
    pub is_leaving: bool,
}

impl Member {
    /// This node. That involves no other, and starts nothing.
    pub fn local(node: &Node) -> Self {
        table(node).local(node.name())
    }

    /// Whether `role` is among its roles.
    pub fn has_role(&self, role: &str) -> bool {
        self.roles.contains(role)
    }

    /// A node of which only the name is known.
    fn named(name: NodeName) -> Self {
        Self { name, roles: BTreeSet::new(), version: None, is_leaving: false }
    }
}

/// A change among the members. See [`Membership::subscribe`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MemberEvent {
    /// The node is connected, and has described itself.
    Up(Member),
    /// It has begun an orderly stop. Its processes still run.
    Leaving(Member),
    /// The connection to it has ended.
    Down(Member),
}

/// This node, and the Trapline nodes that it is connected to.
///
/// ```
/// use trapline::{MemberEvent, Membership, Process};
///
/// #[trapline::process]
/// async fn doorman(p: Process<MemberEvent>) {
///     Membership::open(p.node()).await.subscribe(&p, |event| event);
///     loop {
///         if let MemberEvent::Up(member) = p.receive().await {
///             println!("{} runs {:?} as {:?}", member.name, member.version, member.roles);
///         }
///     }
/// }
/// ```
///
/// It is this node's own view, which no other has agreed to. The handle is cheap to clone, stays up
/// to date, and works from any process, task or thread.
#[derive(Clone)]
pub struct Membership {
    node: NodeName,
    table: Arc<Table>,
}

impl Membership {
    /// The membership, once the nodes that are connected now have described themselves. The wait
    /// ends after `connect_timeout` at the latest.
    pub async fn open(node: &Node) -> Self {
        let watcher = Background::<Watcher>::of(node);
        let timeout = core(node).settings.connect_timeout;
        let _ = tokio::time::timeout(timeout, watcher.call(node, Mail::CatchUp)).await;
        Self { node: node.name(), table: Arc::clone(&watcher.state) }
    }

    /// The members, in order of name.
    pub fn list(&self) -> Vec<Member> {
        self.table.list(self.node)
    }

    /// Has a message, made by `map`, arrive for each change. The present members come first, as
    /// `Up` and then `Leaving` if they are, so the events alone tell who is a member.
    pub fn subscribe<M: Send + 'static>(
        &self,
        subscriber: &Process<M>,
        map: impl Fn(MemberEvent) -> M + Send + Sync + 'static,
    ) -> Subscription {
        self.table.subscribe(self.node, Notifier::new(&subscriber.pcb, map))
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Membership").field(&self.list()).finish()
    }
}

fn table(node: &Node) -> Arc<Table> {
    Arc::clone(&Background::<Watcher>::of(node).state)
}

/// Sets what a node says of itself. This comes before any other can reach it.
pub fn describe_member(node: &Node, roles: BTreeSet<String>, version: Option<String>) {
    table(node).describe(Member { roles, version, ..Member::named(node.name()) });
}

/// Describes a node to the mailbox `watcher`, which is sent the description again if it leaves.
pub fn introduce_member(node: &Node, watcher: Pid) -> Member {
    table(node).introduce(node, watcher)
}

/// Tells this node's subscribers and the other nodes that it is leaving, unless that has been done.
pub fn announce_leaving(node: &Node) {
    let Some((member, watchers)) = table(node).leave(node) else { return };
    for watcher in watchers {
        // If this fails the connection has ended, which says as much.
        let _ = node.addr(watcher).force_send(member.clone());
    }
}
