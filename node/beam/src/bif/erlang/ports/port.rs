//! What every port has, whatever its driver.
//!
//! A driver delivers with its own lock held. So no code calls a driver while it has the lock on the
//! port's [`Signals`].

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use dashmap::DashMap;
use parking_lot::{Mutex, MutexGuard};
use trapline_builtins::ports::{Attachment, Ownership};
use trapline_runtime::internal::beam::{Gone, Pcb, core};
use trapline_runtime::{Node, Reason};
use trapline_term::{Atom, Port, Term, atoms};

use super::links::Links;
use super::pipe::Pipe;
use crate::bif::prim_inet::Inet;
use crate::vm::{Context, spawn_task};

/// A port, as a BIF has found it.
#[derive(Clone)]
pub(crate) struct OpenPort {
    pub(crate) ownership: Arc<Ownership>,
    shared: Arc<Shared>,
}

pub(crate) enum Driver {
    Pipe(Box<Pipe>),
    Inet(Arc<Inet>),
}

struct Shared {
    driver: Driver,
    signals: Mutex<Signals>,
    /// Whether it counts as closed, though nobody has closed it yet.
    is_ending: AtomicBool,
    bytes: Volume,
    registry: Arc<Registry>,
}

/// What the ports of a node share.
#[derive(Default)]
pub(crate) struct Registry {
    pub(crate) names: DashMap<Atom, Port>,
    pub(crate) bytes: Volume,
}

/// The bytes that have come in and gone out.
#[derive(Default)]
pub(crate) struct Volume {
    pub(crate) input: AtomicU64,
    pub(crate) output: AtomicU64,
}

pub(crate) struct Signals {
    pub(super) links: Links,
    pub(super) name: Option<Atom>,
    /// What `port_set_data` has stored.
    pub(super) data: Term,
    /// Set if the port exits, and doesn't just close. Only then does its owner get an exit signal.
    exit: Option<Reason>,
    /// What is said as the port closes, and to whom.
    last_words: Vec<(Arc<Pcb>, Term)>,
}

/// Sends a message past the mailbox's bound.
pub(crate) fn tell(process: &Arc<Pcb>, message: Term) -> Result<(), Gone> {
    process.node().addr(process.pid()).force_send(message).or(Err(Gone))
}

impl Signals {
    /// The lock is held meanwhile, so whoever takes it finds the words either here or delivered.
    fn say_last_words(&mut self) {
        self.last_words.drain(..).for_each(|(to, message)| _ = tell(&to, message));
    }
}

impl Shared {
    fn new(node: &Node, driver: Driver, data: Atom) -> Self {
        let (links, data, last_words) = (Links::default(), data.into(), Vec::new());
        Self {
            driver,
            signals: Mutex::new(Signals { links, name: None, data, exit: None, last_words }),
            is_ending: AtomicBool::new(false),
            bytes: Volume::default(),
            registry: core(node).extension(),
        }
    }
}

impl Attachment for Shared {
    fn closing(&self, port: Port, last_owner: Option<&Arc<Pcb>>) {
        match &self.driver {
            Driver::Pipe(pipe) => pipe.close(),
            Driver::Inet(inet) => inet.close(),
        }
        let signals = &mut *self.signals.lock();
        if let Some(name) = signals.name.take() {
            self.registry.names.remove(&name);
        }
        signals.say_last_words();
        let owner = last_owner.filter(|owner| signals.links.has_owner(owner));
        match signals.exit.take() {
            Some(reason) => signals.links.fire(port, owner, &reason),
            None => {
                let exited = owner.filter(|owner| owner.is_exiting());
                let reason = exited.map_or(Reason::NORMAL, |owner| owner.exit_reason());
                signals.links.fire(port, None, &reason);
            }
        }
    }
}

impl OpenPort {
    /// A new port, which is linked to its owner. `None` if that is exiting.
    pub(crate) fn open(owner: &Arc<Pcb>, driver: Driver) -> Option<Self> {
        let shared = Arc::new(Shared::new(owner.node(), driver, atoms::UNDEFINED));
        Some(Self { ownership: Ownership::open(owner, Arc::clone(&shared) as _).ok()?, shared })
    }

    pub(crate) fn find(cx: &Context<'_>, port: Port) -> Option<Self> {
        Self::find_even_if_closing(cx.process.node(), port).filter(Self::is_open)
    }

    pub(crate) fn find_even_if_closing(node: &Node, port: Port) -> Option<Self> {
        let ownership = Ownership::find(node, port)?;
        let shared = ownership.attachment(|| {
            let (inet, module) = Inet::of_rust(&ownership);
            Shared::new(node, Driver::Inet(Arc::new(inet)), module)
        })?;
        Some(Self { ownership, shared })
    }

    pub(crate) fn id(&self) -> Port {
        self.ownership.port
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.shared.driver
    }

    pub(crate) fn signals(&self) -> MutexGuard<'_, Signals> {
        self.shared.signals.lock()
    }

    pub(crate) fn is_owned_by(&self, cx: &Context<'_>) -> bool {
        self.ownership.owner().is_some_and(|owner| owner.pid() == cx.process.pid())
    }

    pub(super) fn bytes(&self) -> &Volume {
        &self.shared.bytes
    }

    /// Counts `bytes` on one side of the port's volume, and of the node's.
    pub(crate) fn count(&self, side: fn(&Volume) -> &AtomicU64, bytes: usize) {
        for volume in [&self.shared.bytes, &self.shared.registry.bytes] {
            side(volume).fetch_add(bytes as u64, Relaxed);
        }
    }

    /// Has `send` tell the owner something, unless the port is closed. No signal of its close can
    /// overtake that. A port that has outlived an unlinked owner goes on, so that it meets its end.
    pub(crate) fn deliver(
        &self,
        send: impl FnOnce(&Arc<Pcb>) -> Result<(), Gone>,
    ) -> Result<(), Gone> {
        let signals = self.signals();
        let owner = self.ownership.owner().ok_or(Gone)?;
        send(&owner)
            .or_else(|gone| if signals.links.has_owner(&owner) { Err(gone) } else { Ok(()) })
    }

    /// Closes the port with an exit signal to all its links.
    pub(crate) fn exit(&self, reason: Reason) {
        let is_kill = *reason.term() == atoms::KILL;
        if let (true, Driver::Pipe(pipe)) = (is_kill, self.driver()) {
            pipe.discard_queue();
        }
        self.signals().exit.get_or_insert(if is_kill { Reason::KILLED } else { reason });
        self.ownership.close();
    }

    /// Has the port count as closed from now on, for a driver that holds a lock that closing takes.
    /// The owner hears `last_words` once it is.
    pub(crate) fn end(&self, last_words: Vec<Term>) {
        let Some(owner) = self.ownership.owner() else { return };
        let last_words = last_words.into_iter().map(|message| (Arc::clone(&owner), message));
        self.signals().last_words.extend(last_words);
        self.shared.is_ending.store(true, Release);
        let ownership = Arc::clone(&self.ownership);
        spawn_task(owner.node(), async move { ownership.close() });
    }

    pub(crate) fn is_ending(&self) -> bool {
        self.shared.is_ending.load(Acquire)
    }

    /// If the port is ending, it is closed by the time that this returns, and its owner has heard.
    pub(crate) fn settle(&self) {
        if self.is_ending() {
            self.ownership.close();
            self.signals().say_last_words();
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.settle();
        self.ownership.is_owned()
    }
}
