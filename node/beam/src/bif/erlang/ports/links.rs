//! The links and monitors between processes and a port.
//!
//! The owner's link is its ownership, which closes the port at any exit. Another process's link closes
//! it at a crash.

use std::sync::Arc;

use trapline_runtime::Reason;
use trapline_runtime::internal::beam::{Ending, Pcb, Resource};
use trapline_term::{Pid, Port, Ref, Term, atom, atoms};

use super::port::{OpenPort, tell};
use crate::bif::erlang::monitors::monitor_other;
use crate::vm::Context;
use crate::vm::options::MonitorOptions;

#[derive(Default)]
pub(super) struct Links {
    /// The owner, if that has given up its link.
    unlinked: Option<Pid>,
    others: Vec<(Arc<Pcb>, Arc<Link>)>,
    /// Some may have been taken back.
    monitors: Vec<(Arc<Pcb>, Ref)>,
    have_fired: bool,
}

/// What a process other than the owner holds for its link.
struct Link(Port);

impl Links {
    pub(super) fn has_owner(&self, owner: &Arc<Pcb>) -> bool {
        self.unlinked != Some(owner.pid())
    }

    pub(super) fn linked(&self, owner: &Arc<Pcb>) -> Vec<Pid> {
        let others = self.others.iter().map(|(process, _)| process);
        others.chain(Some(owner).filter(|owner| self.has_owner(owner))).map(|it| it.pid()).collect()
    }

    pub(super) fn monitored_by(&self) -> Vec<Pid> {
        let active = self.monitors.iter().filter(|(holder, monitor)| holder.has_monitor(*monitor));
        active.map(|(holder, _)| holder.pid()).collect()
    }

    fn remove(&mut self, pid: Pid) {
        for (process, link) in self.others.extract_if(.., |(process, _)| process.pid() == pid) {
            process.release(&*link);
        }
    }

    /// Sends the signals of a closing port. Its owner gets one only if it is given.
    pub(super) fn fire(&mut self, port: Port, owner: Option<&Arc<Pcb>>, reason: &Reason) {
        self.have_fired = true;
        owner.inspect(|owner| signal(owner, port, reason));
        for (process, link) in self.others.drain(..) {
            process.release(&*link);
            signal(&process, port, reason);
        }
        for (holder, monitor) in self.monitors.drain(..) {
            fire_monitor(&holder, monitor, reason.clone());
        }
    }
}

/// Sends an exit signal from a port.
pub(super) fn signal(process: &Arc<Pcb>, port: Port, reason: &Reason) {
    if process.traps_exits() {
        let _ = tell(process, (atoms::EXIT, port, reason.term()).into());
    } else if !reason.is_normal() {
        process.kill(reason.clone());
    }
}

fn fire_monitor(holder: &Arc<Pcb>, monitor: Ref, reason: Reason) {
    if let Some(serial) = holder.serial_of(monitor) {
        holder.fire(serial, Ending::Exited(reason));
    }
}

/// Monitors a port, which the message will call `source`.
pub(crate) fn monitor(cx: &Context<'_>, port: Port, source: Term, options: MonitorOptions) -> Ref {
    let holder = &cx.process.pcb;
    let monitor = monitor_other(holder, (atom!("port"), source), None, options);
    if let Some(open) = OpenPort::find(cx, port)
        && let Links { monitors, have_fired: false, .. } = &mut open.signals().links
    {
        if monitors.len() == monitors.capacity() {
            monitors.retain(|(holder, monitor)| holder.has_monitor(*monitor));
        }
        monitors.push((Arc::clone(holder), monitor));
    } else {
        fire_monitor(holder, monitor, Reason::NOPROC);
    }
    monitor
}

impl Resource for Link {
    fn owner_exited(self: Arc<Self>, process: &Arc<Pcb>) {
        let Some(open) = OpenPort::find_even_if_closing(process.node(), self.0) else { return };
        open.signals().links.remove(process.pid());
        let reason = process.exit_reason();
        if !reason.is_normal() {
            open.exit(reason);
        }
    }

    fn port(&self) -> Option<Port> {
        Some(self.0)
    }
}

impl OpenPort {
    /// Returns whether the port is still open.
    pub(super) fn link(&self, process: &Arc<Pcb>) -> bool {
        let links = &mut self.signals().links;
        self.link_in(links, process);
        !links.have_fired
    }

    fn link_in(&self, links: &mut Links, process: &Arc<Pcb>) {
        links.remove(process.pid());
        if self.ownership.owner().as_ref() == Some(process) {
            links.unlinked = None;
            return self.ownership.set_linked(process, true);
        }
        let link = Arc::new(Link(self.id()));
        if !links.have_fired && process.adopt(Arc::clone(&link) as _).is_ok() {
            links.others.push((process.clone(), link));
        }
    }

    pub(crate) fn unlink(&self, process: &Arc<Pcb>) {
        let links = &mut self.signals().links;
        links.remove(process.pid());
        // A port that is closing has no owner, but has yet to signal its last one.
        if self.ownership.owner().is_none_or(|owner| owner == *process) {
            links.unlinked = Some(process.pid());
            self.ownership.set_linked(process, false);
        }
    }

    /// Gives the port a new owner, and links that. The old one keeps its link.
    pub(super) fn connect(&self, to: Pid) -> Option<()> {
        let links = &mut self.signals().links;
        let old = self.ownership.owner()?;
        let was_linked = links.has_owner(&old);
        self.ownership.give(&old, to.into()).ok()?;
        links.unlinked = None;
        links.remove(to);
        if was_linked {
            self.link_in(links, &old);
        }
        Some(())
    }
}
