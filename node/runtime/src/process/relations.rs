//! All that relates a process to others: its name, links, monitors, aliases, timers and resources.

use std::any::Any;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::lock_api::MappedMutexGuard;
use trapline_term::{Atom, Pid, Port, Ref};
use trapline_types::{Epoch, Label, Origin, Reason};

use super::{Alias, Exit, ExitFilter, Link, MonitorEntry, Pcb};
use crate::base::DropGuard;
use crate::base::sync::{MutexGuard, SpinLock};
use crate::mailbox::{Cell, Message};
use crate::scheduler::TimerKey;

pub(super) enum State {
    /// Most processes have no relations, and pay one word for them.
    Alive {
        relations: Option<Box<Relations>>,
        group_leader: Option<Arc<Pid>>,
    },
    /// It has a label and nothing else, as each of a million idle entities does.
    Labelled(Label),
    Dead(Reason),
}

impl State {
    /// Makes room for more than a label.
    #[inline]
    pub(super) fn expand(&mut self) -> &mut Self {
        if let Self::Labelled(label) = self {
            let relations =
                Box::new(Relations { label: Some(label.clone()), ..Default::default() });
            *self = Self::Alive { relations: Some(relations), group_leader: None };
        }
        self
    }
}

impl Default for State {
    fn default() -> Self {
        Self::Alive { relations: None, group_leader: None }
    }
}

/// What a process has to do with others. One lock covers it all.
#[derive(Default)]
pub struct Relations {
    /// The reason of the exit signal that is ending the process.
    pub(super) exit: Option<Reason>,
    /// Its registered name.
    pub name: Option<Atom>,
    /// What listings show in place of its origin.
    pub function: Option<Origin>,
    pub label: Option<Label>,
    /// The process that spawned this one with a link.
    pub parent: Option<Pid>,
    pub(crate) trap_exit: Option<Mapper<Exit>>,
    /// Gets the first look at each exit signal.
    pub exit_filter: Option<ExitFilter>,
    /// Encodes a message that was moved here as a Rust type which the process doesn't take.
    pub converter: Option<fn(&mut Cell, &Pcb) -> Option<Message>>,
    /// By the process at the other end.
    pub links: HashMap<Pid, Link>,
    /// The monitors that it holds, by serial.
    pub monitors: HashMap<u64, MonitorEntry>,
    /// The local monitors on it, by their holder's id and serial.
    pub(crate) local_holders: HashMap<(u64, u64), Arc<Pcb>>,
    pub(crate) remote_holders: HashMap<Ref, (Pid, Epoch)>,
    /// Its aliases by serial, apart from those that end with a monitor.
    pub aliases: HashMap<u64, Alias>,
    /// The timers whose message is for it.
    pub timers: HashSet<TimerKey>,
    /// What it owns, by address.
    pub resources: HashMap<usize, Arc<dyn Resource>>,
    /// What the layers above keep for it: one value of each type, dropped last in its exit.
    locals: Vec<Box<dyn Any + Send>>,
}

pub(crate) type RelationsGuard<'a> = MappedMutexGuard<'a, SpinLock, Relations>;

/// Makes a process's own kind of message out of an event, when the process reaches it. It is called
/// under locks, so the message must be [lazy](Message::lazy).
pub type Mapper<E> = Arc<dyn Fn(E) -> Message + Send + Sync>;

/// The [`Mapper`] for a user's function.
pub fn mapper<E: Send + 'static, M: Send + 'static>(
    map: impl Fn(E) -> M + Send + Sync + 'static,
) -> Mapper<E> {
    let map = Arc::new(DropGuard::new(map));
    Arc::new(move |event| {
        let map = Arc::clone(&map);
        Message::lazy(move || map.get()(event))
    })
}

/// Something that ends with the process that owns it, or passes to another.
pub trait Resource: Any + Send + Sync {
    /// Runs as `owner` exits, before its links and monitors hear of that. No lock is held.
    fn owner_exited(self: Arc<Self>, owner: &Arc<Pcb>);

    /// The port that Erlang sees the owner as linked to, if this stands for one.
    fn port(&self) -> Option<Port> {
        None
    }
}

/// The process has exited, or has begun to.
#[derive(Debug)]
pub struct Gone;

impl Relations {
    pub fn local<T: Any>(&self) -> Option<&T> {
        self.locals.iter().find_map(|local| local.downcast_ref())
    }

    /// The process's `T`, made on first use.
    pub fn local_mut<T: Any + Send + Default>(&mut self) -> &mut T {
        if self.local::<T>().is_none() {
            self.locals.push(Box::new(T::default()));
        }
        self.locals.iter_mut().find_map(|it| it.downcast_mut()).expect("it has just been made")
    }
}

impl Pcb {
    /// Locks the relations, unless the process has finished exiting.
    #[inline]
    pub fn relations(&self) -> Option<RelationsGuard<'_>> {
        let open = MutexGuard::try_map(self.state.lock(), |state| match state.expand() {
            State::Alive { relations, .. } => Some(&mut **relations.get_or_insert_default()),
            _ => None,
        });
        open.ok()
    }

    /// Looks at the relations, and gives the default for a process that has none or has exited.
    #[inline]
    pub fn read<T: Default>(&self, look: impl FnOnce(&Relations) -> T) -> T {
        match &*self.state.lock() {
            State::Alive { relations: Some(relations), .. } => look(relations),
            _ => T::default(),
        }
    }

    /// Changes the relations, unless the process has exited. The result is dropped outside the lock.
    #[inline]
    pub fn update<T>(&self, change: impl FnOnce(&mut Relations) -> T) -> Option<T> {
        self.relations().map(|mut relations| change(&mut relations))
    }

    pub fn function(&self) -> Origin {
        self.read(|relations| relations.function).unwrap_or(self.origin)
    }

    pub fn label(&self) -> Option<String> {
        let label = match &*self.state.lock() {
            State::Alive { relations: Some(relations), .. } => relations.label.clone(),
            State::Labelled(label) => Some(label.clone()),
            _ => None,
        };
        label.map(|label| label.text())
    }

    pub fn set_label(&self, label: Label) {
        if let state @ State::Alive { relations: None, group_leader: None } =
            &mut *self.state.lock()
        {
            return *state = State::Labelled(label);
        }
        self.update(|relations| relations.label.replace(label));
    }

    /// Where its output goes, unless that is the node's own.
    #[inline]
    pub fn group_leader(&self) -> Option<Arc<Pid>> {
        match &*self.state.lock() {
            State::Alive { group_leader, .. } => group_leader.clone(),
            _ => None,
        }
    }

    pub fn set_group_leader(&self, leader: Option<Arc<Pid>>) {
        if let State::Alive { group_leader, .. } = self.state.lock().expand() {
            *group_leader = leader;
        }
    }

    /// Has `resource` told when this process exits.
    pub fn adopt(&self, resource: Arc<dyn Resource>) -> Result<(), Gone> {
        let mut relations = self.relations().filter(|_| !self.is_exiting()).ok_or(Gone)?;
        let address = Arc::as_ptr(&resource).addr();
        relations.resources.entry(address).or_insert_with(|| Arc::clone(&resource));
        Ok(())
    }

    /// Undoes [`Pcb::adopt`], unless the exit has got there first.
    pub fn release(&self, resource: &dyn Resource) {
        self.update(|relations| relations.resources.remove(&std::ptr::from_ref(resource).addr()));
    }
}
