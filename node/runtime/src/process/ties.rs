//! All that ties a process to others: its name, links, monitors, aliases and timers.
//!
//! A signal takes effect in the sender, under the receiver's `life` lock, and a message is in the
//! mailbox when its send returns. So there is no signal queue, and nothing can be reordered.

use std::any::Any;
use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};
use tokio::sync::mpsc::UnboundedSender;
use trapline_term::{Atom, Pid, Ref};

use super::alias::AliasKind;
use super::link::Link;
use super::monitor::Watch;
use super::owner::Resource;
use super::{Exit, Origin, Pcb};
use crate::Reason;
use crate::entrusted::Entrusted;
use crate::mailbox::form;
use crate::mailbox::list::Message;
use crate::mailbox::priority::PriorityMail;
use crate::mailbox::visitor::Visitors;
use crate::mailbox::withdrawal::SetAside;
use crate::remote::Peer;
use crate::remote::credit::Announced;
use crate::sync::MutexGuard;
use crate::timer::TimerKey;

pub(super) enum Life {
    /// Most processes have no ties, and pay one word for them.
    Alive {
        ties: Option<Box<Ties>>,
        group_leader: Option<Arc<Pid>>,
    },
    Dead(Reason),
}

/// Makes the process's own kind of message out of an event.
pub(crate) type Mapper<E> = Arc<dyn Fn(E) -> Message + Send + Sync>;

pub(crate) fn mapper<E, M: Send + 'static>(
    map: impl Fn(E) -> M + Send + Sync + 'static,
) -> Mapper<E> {
    let map = Entrusted::new(map);
    Arc::new(move |event| form::moved(map.get()(event)))
}

#[derive(Default)]
pub(crate) struct Ties {
    /// The reason of the exit signal that is ending the process.
    pub(crate) exit: Option<Reason>,
    pub(crate) name: Option<Atom>,
    /// The function that a bytecode process has said it stands for.
    pub(crate) shown_call: Option<(Atom, Atom, u8)>,
    pub(crate) trap_exit: Option<Mapper<Exit>>,
    /// The process that spawned this one with a link.
    pub(crate) parent: Option<Pid>,
    /// How a server takes an exit signal from its parent or its node.
    pub(crate) parent_exit: Option<Mapper<Exit>>,
    /// Whether it stops its children in order, and so must be stopped before them.
    pub(crate) supervises: bool,
    /// Gets the pid of each server that has started, while bytecode waits for one of its children.
    pub(crate) starts: Option<UnboundedSender<Pid>>,
    /// Whether it is a server that will handle no more messages.
    pub(crate) is_stopping: bool,
    pub(crate) links: HashMap<Pid, Link>,
    /// The monitors that this process holds, by serial.
    pub(crate) watches: HashMap<u64, Watch>,
    /// The monitors on this process, by their holder's id and serial.
    pub(crate) watchers: HashMap<(u64, u64), Arc<Pcb>>,
    pub(crate) remote_watchers: HashMap<Ref, (Pid, Arc<Peer>)>,
    pub(crate) aliases: HashMap<u64, AliasKind>,
    pub(crate) priority: Option<Box<PriorityMail>>,
    /// What a priority server has taken out of its mailbox, and may yet be taken back.
    pub(crate) set_aside: Weak<SetAside>,
    pub(crate) visitors: Option<Box<Visitors>>,
    /// Timers whose message is for this process.
    pub(crate) timers: HashSet<TimerKey>,
    /// What it owns, by address.
    pub(crate) resources: HashMap<usize, Arc<dyn Resource>>,
    /// The connections that will tell this process when they end, by epoch.
    pub(crate) peers: HashMap<u64, Arc<Peer>>,
    /// What others want to know of a bytecode process.
    pub(crate) questions: Vec<crate::guest::Question>,
    /// How often it has been suspended and not resumed.
    pub(crate) suspensions: usize,
    pub(crate) suspending: Vec<crate::guest::Suspension>,
    /// The nodes that know of its bound.
    pub(crate) windows: Announced,
    /// Its type's `Encoder`, on a node that forces the wire format.
    pub(crate) wire_encoder: Option<Box<dyn Any + Send>>,
}

impl Ties {
    pub(crate) fn linked(&self) -> impl Iterator<Item = Pid> {
        self.links.iter().filter(|(_, link)| link.is_active()).map(|(pid, _)| *pid)
    }

    /// The holder of each monitor on this process.
    pub(crate) fn monitored_by(&self) -> impl Iterator<Item = Pid> {
        let local = self.watchers.values().map(|watcher| watcher.pid());
        local.chain(self.remote_watchers.values().map(|(pid, _)| *pid))
    }
}

/// The locked ties of a process that has not finished exiting.
pub(crate) struct TiesGuard<'a>(MutexGuard<'a, Life>);

impl Pcb {
    #[inline]
    pub(crate) fn ties(&self) -> Option<TiesGuard<'_>> {
        let life = self.life.lock();
        matches!(*life, Life::Alive { .. }).then(|| TiesGuard(life))
    }

    /// The function that listings show. Every OTP behaviour starts in `proc_lib`, so the origin
    /// alone would not tell one from another. This takes the `life` lock.
    pub(crate) fn shown_origin(&self) -> Origin {
        match self.ties().and_then(|ties| ties.peek()?.shown_call) {
            Some((module, function, arity)) => Origin::Bytecode(module, function, arity),
            None => self.origin,
        }
    }
}

impl TiesGuard<'_> {
    #[inline]
    pub(crate) fn get(&mut self) -> &mut Ties {
        match &mut *self.0 {
            Life::Alive { ties, .. } => ties.get_or_insert_default(),
            Life::Dead(_) => unreachable!("the guard was made for a live process"),
        }
    }

    /// The ties, if the process has ever had any.
    pub(crate) fn peek(&self) -> Option<&Ties> {
        match &*self.0 {
            Life::Alive { ties, .. } => ties.as_deref(),
            Life::Dead(_) => None,
        }
    }
}
