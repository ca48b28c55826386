//! What a node's processes share, and how a node starts.

use std::any::{Any, TypeId};
use std::fmt;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::runtime::{self, Handle, Runtime};
use tokio::time::Instant;
use trapline_term::{Atom, Pid, Ref, etf};

use super::standing::QuietDials;
use super::stop::{Lifecycle, halt_with_runtime};
use super::{Node, NodeName, Settings};
use crate::process::Pcb;
use crate::process::table::Table;
use crate::remote::table::Peers;
use crate::remote::{Cause, Loss};
use crate::scheduler::{self, Schedulers};
use crate::timer::{self, Timers};

/// The inside of a [`Node`], which the network plugs into.
pub struct Core {
    name: NodeName,
    creation: u32,
    pub(crate) settings: Settings,
    tokio: Handle,
    this: Weak<Core>,
    pub(crate) started: Instant,
    pub(crate) started_at: SystemTime,
    pub(crate) schedulers: Schedulers,
    pub(crate) processes: Table,
    pub(crate) names: DashMap<Atom, Arc<Pcb>, foldhash::fast::FixedState>,
    pub(crate) peers: Peers,
    pub(crate) timers: Timers,
    pub(crate) counters: Counters,
    pub(super) lifecycle: Lifecycle,
    pub(super) extensions: DashMap<TypeId, Arc<dyn Any + Send + Sync>>,
    pub(super) quiet_dials: QuietDials,
    corruption_log: Throttle,
    failure_log: Throttle,
}

/// Lets one log line through each second.
#[derive(Default)]
struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    fn allows(&self) -> bool {
        let mut last = self.0.lock();
        let due = last.is_none_or(|last| last.elapsed() >= Duration::from_secs(1));
        if due {
            *last = Some(Instant::now());
        }
        due
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) connect_traps: AtomicU64,
    pub(crate) busy_traps: AtomicU64,
    pub(crate) mailbox_traps: AtomicU64,
    pub(crate) mailbox_dropped: AtomicU64,
    pub(crate) connections: AtomicU64,
    pub(super) connect_failures: AtomicU64,
    pub(crate) corrupt_dropped: AtomicU64,
    pub(crate) hogs: AtomicU64,
    pub(super) references: AtomicU64,
}

/// Starts a node's schedulers, on `tokio` or else on threads of its own.
///
/// Its own runtime has a spare worker, so that sockets and timers are served while every scheduler
/// is hogged.
pub fn start(name: NodeName, settings: Settings, tokio: Option<Handle>) -> io::Result<Node> {
    // Zero stands for any incarnation in Erlang's protocol.
    let creation = getrandom::u32().map_err(io::Error::other)?.max(1);
    let (tokio, own_runtime) = match tokio {
        Some(tokio) => (tokio, None),
        None => {
            let runtime = runtime::Builder::new_multi_thread()
                .worker_threads(settings.schedulers.get() + 1)
                .thread_name("trapline")
                .enable_all()
                .build()?;
            (runtime.handle().clone(), Some(runtime))
        }
    };
    let workers = own_runtime.as_ref().map_or(0, |runtime| runtime.metrics().num_workers());
    let node = launch(name, creation, settings, tokio, own_runtime);
    scheduler::watchdog::start(node.clone(), workers).inspect_err(|_| node.core.halt())?;
    Ok(node)
}

/// Makes a node, and spawns its tasks.
pub(super) fn launch(
    name: NodeName,
    creation: u32,
    settings: Settings,
    tokio: Handle,
    own_runtime: Option<Runtime>,
) -> Node {
    let has_spare_worker = own_runtime.is_some();
    trapline_term::register_local_node(name.atom(), creation);
    let core = Arc::new_cyclic(|this| Core {
        name,
        creation,
        schedulers: Schedulers::new(&settings, tokio.clone()),
        settings,
        tokio,
        this: Weak::clone(this),
        started: Instant::now(),
        started_at: SystemTime::now(),
        processes: Table::default(),
        names: DashMap::default(),
        peers: Peers::default(),
        timers: Timers::default(),
        counters: Counters::default(),
        lifecycle: Lifecycle::new(own_runtime),
        extensions: DashMap::default(),
        quiet_dials: QuietDials::default(),
        corruption_log: Throttle::default(),
        failure_log: Throttle::default(),
    });
    let node = Node { core };
    let core = &node.core;
    core.lifecycle.own(core.tokio.spawn(timer::run(node.clone())));
    for index in 0..core.settings.schedulers.get() {
        core.lifecycle.own(core.tokio.spawn(scheduler::run::run(
            node.clone(),
            index,
            has_spare_worker,
        )));
    }
    core.tokio.spawn(halt_with_runtime(node.clone()));
    node
}

impl Core {
    /// The node's name.
    #[inline]
    pub fn name(&self) -> NodeName {
        self.name
    }

    /// Tells this incarnation of the node from others with its name.
    pub fn creation(&self) -> u32 {
        self.creation
    }

    /// The tokio runtime that the node's tasks and sockets belong on.
    pub fn tokio(&self) -> &Handle {
        &self.tokio
    }

    /// The limits on a message.
    #[inline]
    pub fn limits(&self) -> etf::Limits {
        self.settings.limits
    }

    /// How the node runs.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether no scheduler has anything to run.
    pub fn is_idle(&self) -> bool {
        self.schedulers.are_parked()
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

    pub(crate) fn node(&self) -> Option<Node> {
        self.this.upgrade().map(|core| Node { core })
    }

    #[inline]
    pub(crate) fn pid(&self, id: u64) -> Pid {
        Pid::new(self.name.atom(), id, self.creation)
    }

    #[inline]
    pub(crate) fn reference(&self, owner: u64, serial: u64) -> Ref {
        Self::reference_by(self.pid(owner), serial)
    }

    /// A reference is the id of the process that made it, and a serial number.
    #[inline]
    pub(crate) fn reference_by(owner: Pid, serial: u64) -> Ref {
        let id = owner.id();
        let words = [serial as u32, (serial >> 32) as u32, id as u32, (id >> 32) as u32];
        Ref::new(owner.node(), owner.creation(), &words).expect("a reference holds five words")
    }

    /// The owner and the serial of a reference, if this incarnation made it.
    pub(crate) fn open_reference(&self, reference: Ref) -> Option<(u64, u64)> {
        let &[serial_low, serial_high, owner_low, owner_high] = reference.words() else {
            return None;
        };
        let join = |high, low| u64::from(high) << 32 | u64::from(low);
        (reference.node() == self.name.atom() && reference.creation() == self.creation)
            .then(|| (join(owner_high, owner_low), join(serial_high, serial_low)))
    }

    /// Counts a message that its receiver can't read, and logs at most one a second.
    #[cold]
    pub(crate) fn drop_corrupt(
        &self,
        to: impl fmt::Display,
        type_name: &str,
        why: impl fmt::Display,
    ) {
        let total = self.counters.corrupt_dropped.fetch_add(1, Relaxed) + 1;
        if self.corruption_log.allows() {
            tracing::warn!(%to, r#type = type_name, %why, total, "dropped an unreadable message");
        }
    }

    /// Counts an attempt to connect that has failed, and logs at most one a second. A plain send
    /// has no other way to tell of it.
    pub(crate) fn note_failed_attempt(&self, Loss { node, cause, .. }: &Loss) {
        if matches!(cause, Cause::Stopped | Cause::Disconnected) {
            return;
        }
        let total = self.counters.connect_failures.fetch_add(1, Relaxed) + 1;
        if !self.quiet_dials.include(*node) && self.failure_log.allows() {
            tracing::warn!(%node, %cause, total, "could not connect, so what was sent is dropped");
        }
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core").field("name", &self.name).finish_non_exhaustive()
    }
}
