//! What the processes of a node share.

use std::any::{Any, TypeId};

use std::fmt::Display;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use tokio::runtime::Handle;
use tokio::time::Instant;
use trapline_term::{Pid, Ref, etf};
use trapline_types::NodeName;

use super::{ExitSignals, Pcb, Settings, Table, TimerEntry};
use crate::base::{LogThrottle, debug_as};
use crate::scheduler::{Schedulers, Timers};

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

/// The inside of a [`Node`].
pub struct Core {
    /// The name that it started with.
    pub(super) name: NodeName,
    creation: u32,
    pub settings: Settings,
    /// The runtime that the node's tasks and sockets belong on.
    pub tokio: Handle,
    pub started: Instant,
    pub schedulers: Schedulers<Pcb>,
    pub processes: Table,
    pub timers: Timers<TimerEntry>,
    pub(crate) counters: Counters,
    /// The way up to the signal layer, which also holds the connections.
    pub(crate) signals: Box<dyn ExitSignals>,
    pub(crate) extensions: DashMap<TypeId, Arc<dyn Any + Send + Sync>>,
    this: Weak<Core>,
    stage: AtomicU8,
    corruption_log: LogThrottle,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) connect_traps: AtomicU64,
    pub(crate) busy_traps: AtomicU64,
    pub(crate) mailbox_traps: AtomicU64,
    pub(crate) mailbox_dropped: AtomicU64,
    pub(crate) connections: AtomicU64,
    pub(crate) connect_failures: AtomicU64,
    pub(crate) corrupt_dropped: AtomicU64,
    pub(crate) hogs: AtomicU64,
    pub(crate) references: AtomicU64,
}

/// How far a node is in stopping.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// A stop has been asked for, but all works as before while the program's servers finish.
    Draining = 1,
    /// Processes have been told to stop. They may still spawn and connect in order to clean up.
    Stopping,
    /// No process or connection starts any more.
    Closed,
    Halted,
}

impl Node {
    pub(crate) fn new(
        name: NodeName,
        creation: u32,
        settings: Settings,
        tokio: Handle,
        signals: Box<dyn ExitSignals>,
    ) -> Self {
        let Settings { schedulers, reductions, low_priority, .. } = settings;
        let schedulers = Schedulers::new(schedulers.get(), reductions.get(), low_priority, &tokio);
        let core = Arc::new_cyclic(|this| Core {
            name,
            creation,
            settings,
            schedulers,
            tokio,
            started: Instant::now(),
            processes: Table::default(),
            timers: Timers::new(),
            counters: Counters::default(),
            signals,
            extensions: DashMap::default(),
            this: Weak::clone(this),
            stage: 0.into(),
            corruption_log: LogThrottle::default(),
        });
        Self { core }
    }
}

#[inline]
pub fn core(node: &Node) -> &Arc<Core> {
    &node.core
}

impl Core {
    /// The node's name.
    #[inline]
    pub fn name(&self) -> NodeName {
        trapline_types::current_name(self.name, self.creation)
    }

    /// Tells this incarnation of the node from others with its name.
    pub fn creation(&self) -> u32 {
        self.creation
    }

    #[inline]
    pub fn limits(&self) -> etf::Limits {
        self.settings.limits
    }

    /// This node's one `T`, made on first use. Other crates keep their per-node state here, until
    /// the node stops.
    pub fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let key = TypeId::of::<T>();
        let known = self.extensions.get(&key).map(|known| Arc::clone(&known));
        let any = known.unwrap_or_else(|| {
            Arc::clone(&self.extensions.entry(key).or_insert_with(|| Arc::new(T::default())))
        });
        any.downcast().expect("an extension is filed under its own type")
    }

    /// The handle that users have, unless the node is being freed.
    pub fn node(&self) -> Option<Node> {
        self.this.upgrade().map(|core| Node { core })
    }

    /// Returns whether the node had not got that far yet.
    pub(crate) fn reach(&self, stage: Stage) -> bool {
        self.stage.fetch_max(stage as u8, SeqCst) < stage as u8
    }

    /// Whether a stop has begun.
    pub fn is_stopping(&self) -> bool {
        self.stage.load(SeqCst) >= Stage::Stopping as u8
    }

    /// Whether no process or connection starts any more.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.stage.load(SeqCst) >= Stage::Closed as u8
    }

    /// The pid of the process `id`. Zero stands for the node itself.
    #[inline]
    pub fn pid(&self, id: u64) -> Pid {
        Pid::new(self.name.atom(), id, self.creation)
    }

    /// The maker's id and the serial of a reference, if this incarnation made it.
    #[inline]
    pub(crate) fn open_reference(&self, reference: Ref) -> Option<(u64, u64)> {
        let &[serial_low, serial_high, owner_low, owner_high] = reference.words() else {
            return None;
        };
        let join = |high, low| u64::from(high) << 32 | u64::from(low);
        (reference.node() == self.name().atom() && reference.creation() == self.creation)
            .then(|| (join(owner_high, owner_low), join(serial_high, serial_low)))
    }

    /// Counts a message that its receiver can't read, and logs at most one a second.
    #[cold]
    pub fn drop_corrupt(&self, to: impl Display, type_name: &str, why: impl Display) {
        let total = self.counters.corrupt_dropped.fetch_add(1, Relaxed) + 1;
        if self.corruption_log.allow().is_some() {
            tracing::warn!(%to, r#type = type_name, %why, total, "dropped an unreadable message");
        }
    }
}

/// A reference is the id of the process that made it and a serial, so it needs no table.
#[inline]
pub fn reference_by(maker: Pid, serial: u64) -> Ref {
    let id = maker.id();
    let words = [serial as u32, (serial >> 32) as u32, id as u32, (id >> 32) as u32];
    Ref::new(maker.node(), maker.creation(), &words).expect("a reference holds five words")
}

impl PartialEq for Node {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.core, &other.core)
    }
}

impl Eq for Node {}

debug_as! {
    [] Node, |it| ("{:?}", it.core);
    [] Core, |it| ("Node({:?})", it.name);
}
