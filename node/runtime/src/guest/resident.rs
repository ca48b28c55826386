//! What can be seen of any process on this node, and done to it, without its help.

use std::fmt;
use std::sync::Arc;

use tokio::sync::oneshot;
use trapline_term::{Atom, Pid, Term, atom};

use super::Guest;
use crate::process::monitor::{Notice, Watch, Watched};
use crate::process::ties::Ties;
use crate::process::{Origin, Pcb};
use crate::remote::signal::Target;
use crate::{Dest, NameError, Priority, ProcessStatus};

/// A process on this node, in Rust or in bytecode. Once it has exited, it has no ties to show.
pub struct Resident(pub(super) Arc<Pcb>);

/// What there is to say of a process on this node.
#[derive(Debug)]
pub enum Presence {
    /// It has not begun to exit.
    Alive(Resident),
    /// It may still be running, and holds its name and its tables. Nobody may call it dead before
    /// [`Guest::outlive`] has ended.
    Exiting,
    /// There is no such process.
    Gone,
}

impl Guest {
    /// Looks for the process that `dest` names.
    #[inline]
    pub fn presence(&self, dest: impl Into<Dest>) -> Presence {
        match self.pcb.core().local(dest.into()) {
            Some(process) if process.is_exiting() => Presence::Exiting,
            Some(process) => Presence::Alive(Resident(process)),
            None => Presence::Gone,
        }
    }

    /// The process that `dest` names, if it is alive. If it is exiting, this waits until it is gone.
    pub async fn outlive(&self, dest: Dest) -> Option<Resident> {
        loop {
            let process = self.pcb.core().local(dest)?;
            if !process.is_exiting() {
                return Some(Resident(process));
            }
            // No process understands this question, so it is dropped: at the latest, by the exit.
            let (question, dropped) = oneshot::channel::<()>();
            if !process.ask(Box::new(question)) {
                return None;
            }
            let _ = dropped.await;
        }
    }

    /// The process that `dest` names, if it is on this node and has not begun to exit.
    #[inline]
    pub fn resident(&self, dest: impl Into<Dest>) -> Option<Resident> {
        self.pcb.core().local(dest.into()).filter(|process| !process.is_exiting()).map(Resident)
    }

    /// The pids of all the processes on this node, oldest first.
    pub fn residents(&self) -> Vec<Pid> {
        self.pcb.core().processes.all().iter().map(|process| process.pid()).collect()
    }

    /// Where this process's output goes, unless that is the node's own.
    pub fn group_leader(&self) -> Option<Pid> {
        self.pcb.group_leader()
    }

    /// Sends this process's output to `leader`, and that of the children it has from now on.
    pub fn set_group_leader(&self, leader: Option<Pid>) {
        self.pcb.set_group_leader(leader);
    }

    /// Has listings show this function for the process. [`Resident::initial_call`] stays as it is.
    pub fn show_as(&self, call: (Atom, Atom, u8)) {
        if let Some(mut ties) = self.pcb.ties() {
            ties.get().shown_call = Some(call);
        }
    }
}

impl Resident {
    /// Whether it waits for room to send, as an Erlang process does that is suspended on a busy port.
    pub fn is_held_by_receiver(&self) -> bool {
        let resting = self.0.inbox.resting();
        resting.is_parked && matches!(resting.wait.name(), "busy" | "mailbox")
    }

    pub(super) fn look<T: Default>(&self, look: impl FnOnce(&Ties) -> T) -> T {
        self.0.ties().and_then(|ties| ties.peek().map(look)).unwrap_or_default()
    }

    /// Its pid.
    #[inline]
    pub fn pid(&self) -> Pid {
        self.0.pid()
    }

    /// Whether it is a bytecode process, which can be [asked](super::ask) for more.
    pub fn is_bytecode(&self) -> bool {
        self.0.is_bytecode()
    }

    /// The function that it started with. One without a name counts as a fun.
    pub fn initial_call(&self) -> (Atom, Atom, u32) {
        let named = match self.0.origin {
            Origin::Bytecode(module, function, arity) => Some((module, function, arity.into())),
            Origin::Function(name) => {
                let [module, function] = [name.module(), name.function].map(Atom::new);
                module
                    .ok()
                    .zip(function.ok())
                    .map(|(module, function)| (module, function, name.arity))
            }
            Origin::Closure(_) | Origin::Mailbox => None,
        };
        named.unwrap_or((atom!("erlang"), atom!("apply"), 2))
    }

    /// Its registered name.
    pub fn name(&self) -> Option<Atom> {
        self.look(|ties| ties.name)
    }

    /// Gives it a name. A holder that is exiting counts as gone, and loses the name now.
    pub fn register(&self, name: Atom) -> Result<(), NameError> {
        let holder = self.0.core().find(Target::Name(name));
        if let Some(holder) = holder.filter(|holder| holder.is_exiting()) {
            holder.unregister(name);
        }
        self.0.register(name)
    }

    /// Takes `name` from it, and returns whether it had it.
    pub fn unregister(&self, name: Atom) -> bool {
        self.0.unregister(name)
    }

    /// As [`Guest::group_leader`].
    pub fn group_leader(&self) -> Option<Pid> {
        self.0.group_leader()
    }

    /// As [`Guest::set_group_leader`].
    pub fn set_group_leader(&self, leader: Option<Pid>) {
        self.0.set_group_leader(leader);
    }

    /// The process that spawned it, if that was with a link.
    pub fn linked_parent(&self) -> Option<Pid> {
        self.look(|ties| ties.parent)
    }

    /// Whether it traps exits.
    pub fn traps_exits(&self) -> bool {
        self.0.traps_exits()
    }

    /// Its priority.
    pub fn priority(&self) -> Priority {
        self.0.priority()
    }

    /// What it is doing. This is never `Trapped`: a trap waits or runs like other code.
    pub fn status(&self) -> ProcessStatus {
        self.0.scheduling_status()
    }

    /// The work that it has done.
    pub fn reductions(&self) -> u64 {
        self.0.reductions()
    }

    /// How many messages its mailbox has.
    pub fn queue_len(&self) -> usize {
        self.0.inbox.size(&self.0.held).0 + self.look(Ties::priority_arrivals)
    }

    /// Whether it has an alias, a link or a monitor that gives priority messages.
    pub fn takes_priority_messages(&self) -> bool {
        let gives_them =
            |watch: &Watch| matches!(&watch.notice, Notice::Erlang(it) if it.has_priority);
        self.look(|ties| {
            ties.priority.as_ref().is_some_and(|mail| !mail.aliases.is_empty())
                || ties.links.values().any(|link| link.has_priority)
                || ties.watches.values().any(gives_them)
        })
    }

    /// The bytes of its control block and its mailbox.
    pub fn memory(&self) -> usize {
        size_of::<Pcb>() + self.look(|_| size_of::<Ties>()) + self.0.inbox.size(&self.0.held).1
    }

    /// The processes that it is linked to, in order.
    pub fn links(&self) -> Vec<Pid> {
        let mut links = self.look(|ties| ties.linked().collect::<Vec<_>>());
        links.sort_unstable();
        links
    }

    /// The ports that it is linked to, in order.
    pub fn linked_ports(&self) -> Vec<trapline_term::Port> {
        let mut ports: Vec<_> =
            self.look(|ties| ties.resources.values().filter_map(|it| it.port()).collect());
        ports.sort_unstable();
        ports
    }

    /// The holder of each monitor on it, in order.
    pub fn monitored_by(&self) -> Vec<Pid> {
        let mut holders = self.look(|ties| ties.monitored_by().collect::<Vec<_>>());
        holders.sort_unstable();
        holders
    }

    /// The kind and the target of each monitor that it holds, oldest first.
    pub fn monitors(&self) -> Vec<(Atom, Term)> {
        let mut monitors: Vec<_> = self.look(|ties| {
            let describe = |(serial, watch): (&u64, _)| Some((*serial, target_of(watch)?));
            ties.watches.iter().filter_map(describe).collect()
        });
        monitors.sort_unstable_by_key(|(serial, _)| *serial);
        monitors.into_iter().map(|(_, target)| target).collect()
    }
}

/// A monitor on a node has none.
fn target_of(Watch { target, notice }: &Watch) -> Option<(Atom, Term)> {
    let process = match (notice, target) {
        (Notice::Erlang(notice), _) => return Some((notice.kind, notice.source.clone())),
        (_, Watched::Local(process)) => Dest::Pid(process.pid()),
        (_, Watched::Remote(_, Target::Pid(pid))) => Dest::Pid(*pid),
        (_, Watched::Remote(peer, Target::Name(name))) => Dest::NameOn(*name, peer.name()),
        _ => return None,
    };
    Some((atom!("process"), process.into()))
}

impl fmt::Debug for Resident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resident({})", self.pid())
    }
}
