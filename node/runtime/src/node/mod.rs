//! A node, as its users hold it.

mod core;
mod dismissal;
mod flush;
mod name;
mod registry;
mod settings;
mod simulated;
mod standing;
mod status;
mod stop;
mod timetable;
mod vitals;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::{DecodeError, Ref, Term, etf};

pub use self::core::{Core, start};
pub use self::dismissal::SHUTDOWN_TIME;
pub use self::flush::{Outlet, STALL_TIMEOUT};
pub use self::name::{NameError, NodeName, name_from_peer};
pub use self::settings::Settings;
pub use self::simulated::{crash, start_simulated};
pub use self::status::Status;
pub use self::stop::{HaltFlush, exit_status, halt, set_exit_status};
pub use self::timetable::Progress;
pub use self::vitals::{Vitals, vitals};
use crate::address::duty;
use crate::mailbox::form;
use crate::remote::lane::OUTSIDE;
use crate::scheduler::reductions::Checkpoint;
use crate::trap::as_trap;
use crate::{Addr, Cause, Dest, Reason};

/// A running node: schedulers, the processes on them, and connections to other nodes.
///
/// ```
/// use trapline::{NodeBuilder, atom};
///
/// #[trapline::process]
/// async fn double(number: u64) -> u64 {
///     2 * number
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let node = NodeBuilder::new().start().await?;
/// assert_eq!(node.apply(node.name(), double(21)).await?, 42); // or any other node's name
///
/// let inbox = node.mailbox::<String>();
/// inbox.register("inbox")?;
/// node.addr(atom!("inbox")).send("hello").await;
/// assert_eq!(inbox.receive().await?, "hello");
///
/// node.stop().await;
/// # Ok(()) }
/// ```
///
/// The handle is cheap to clone, and works from any thread or task. A program can run several
/// nodes. A node runs until it is [stopped](Node::stop), even if every handle is dropped.
#[derive(Clone)]
pub struct Node {
    pub(crate) core: Arc<Core>,
}

/// Why [`Node::connect`] failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The text is not a node's name.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The attempt failed.
    #[error("can't reach {node}: {cause}")]
    Unreachable {
        /// The other node.
        node: NodeName,
        /// Why not.
        cause: Cause,
    },
}

impl Node {
    /// The node's name.
    #[inline]
    pub fn name(&self) -> NodeName {
        self.core.name()
    }

    /// An address for a pid, a name or an alias, on any node.
    ///
    /// The receiver's own type need not be `M`: it gets any message that reads as its type, just as
    /// it would from another node.
    pub fn addr<M: Serialize + Send + 'static>(&self, dest: impl Into<Dest>) -> Addr<M> {
        Addr::routed(self, dest.into(), Some(form::encoder()))
    }

    /// An address on this node for a message type without serde. The receiver's type must be `M`.
    pub fn local_addr<M: Send + 'static>(&self, dest: impl Into<Dest>) -> Addr<M> {
        Addr::routed(self, dest.into(), None)
    }

    /// Converts a term that may hold addresses or replies, which will then send through this node.
    pub fn decode<T: DeserializeOwned>(&self, term: &Term) -> Result<T, DecodeError> {
        duty::decoding(self, || etf::from_term(term.as_ref(), self.core.limits()))
    }

    /// A reference that no other call on any node returns.
    pub fn make_ref(&self) -> Ref {
        self.core.reference(0, self.core.counters.references.fetch_add(1, Relaxed))
    }

    /// Sends a process on any node an exit signal, from the running process or else from the node.
    /// [`Reason::KILL`] can't be trapped.
    pub async fn send_exit(&self, to: impl Into<Dest>, reason: impl Into<Reason>) {
        let sender = crate::scheduler::slice::process().filter(|process| process.node == *self);
        let from = sender.map_or(self.core.pid(0), |sender| sender.pid());
        self.core.send_exit(from, to.into(), reason.into(), false).await;
    }

    /// Ends a process on any node, with the reason `killed`.
    pub async fn kill(&self, process: impl Into<Dest>) {
        self.send_exit(process, Reason::KILL).await;
    }

    /// Connects to another node now, or says why that failed. Sends, spawns, links and monitors
    /// connect by themselves, so this is only needed to find out early.
    pub async fn connect(&self, node: impl AsRef<str>) -> Result<(), ConnectError> {
        Checkpoint::new().await;
        let node: NodeName = node.as_ref().parse()?;
        if node == self.name() || self.core.peers.get(node.atom()).is_some_and(|peer| peer.is_up())
        {
            return Ok(());
        }
        let connected = match self.core.room(node.atom(), OUTSIDE, 0).await {
            Ok(peer) => as_trap(&"connect", peer.settled()).await,
            Err(loss) => Err(loss.cause),
        };
        connected.map_err(|cause| ConnectError::Unreachable { node, cause })
    }

    /// Drops the connection to a node, and returns whether there was one. Its links and monitors
    /// have fired when this returns. The next send connects again.
    pub fn disconnect(&self, node: impl AsRef<str>) -> bool {
        let name = node.as_ref().parse::<NodeName>().ok();
        let Some(peer) = name.and_then(|name| self.core.peers.get(name.atom())) else {
            return false;
        };
        let was_up = peer.is_up();
        peer.down(Cause::Disconnected);
        was_up
    }
}

impl PartialEq for Node {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.core, &other.core)
    }
}

impl Eq for Node {}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.name()).finish()
    }
}
