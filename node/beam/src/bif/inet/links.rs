//! Links between processes and a port.
//!
//! The owner's link is its ownership, which closes the port at any exit. Another process's link closes
//! it at a crash.

use std::sync::Arc;

use trapline_builtins::ports::TcpPort;
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::{Pcb, Resource};
use trapline_term::{Pid, Port, Term, atoms};

use super::messages;
use super::port::OpenPort;

#[derive(Default)]
pub(crate) struct Links {
    /// The owner, if that has given up its link.
    unlinked: Option<Pid>,
    others: Vec<(Arc<Pcb>, Arc<Link>)>,
    is_cut: bool,
}

/// What a process other than the owner holds for its link.
struct Link(Port);

impl Links {
    pub(crate) fn has_owner(&self, owner: &Arc<Pcb>) -> bool {
        self.unlinked != Some(owner.pid())
    }

    pub(crate) fn pids(&self, owner: &Arc<Pcb>) -> Vec<Pid> {
        let others = self.others.iter().map(|(process, _)| process);
        others.chain(Some(owner).filter(|owner| self.has_owner(owner))).map(|it| it.pid()).collect()
    }

    fn remove(&mut self, pid: Pid) {
        for (process, link) in self.others.extract_if(.., |(process, _)| process.pid() == pid) {
            process.release(&*link);
        }
    }

    /// Sends the exit signal of a closing port to all but its owner.
    pub(crate) fn cut(&mut self, port: Port, reason: &Reason) {
        self.is_cut = true;
        for (process, link) in self.others.drain(..) {
            process.release(&*link);
            if process.traps_exits() {
                let _ = messages::tell(&process, exit_message(port, reason));
            } else if !reason.is_normal() {
                process.kill(reason.clone());
            }
        }
    }
}

pub(super) fn exit_message(port: Port, reason: &Reason) -> Term {
    Term::tuple([atoms::EXIT.into(), port.into(), reason.term().clone()])
}

impl Resource for Link {
    fn owner_exited(self: Arc<Self>, process: &Arc<Pcb>) {
        let Some(open) = TcpPort::find(process.node(), self.0).and_then(OpenPort::new) else {
            return;
        };
        open.state().links.remove(process.pid());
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
    pub(crate) fn link(&self, process: &Arc<Pcb>) -> bool {
        if self.endpoint.owner().as_ref() == Some(process) {
            self.state().links.unlinked = None;
            self.endpoint.set_linked(process, true);
            return true;
        }
        let (link, links) = (Arc::new(Link(self.endpoint.port())), &mut self.state().links);
        links.remove(process.pid());
        if !links.is_cut && process.adopt(Arc::clone(&link) as _).is_ok() {
            links.others.push((process.clone(), link));
        }
        !links.is_cut
    }

    pub(crate) fn unlink(&self, process: &Arc<Pcb>) {
        self.state().links.remove(process.pid());
        if self.endpoint.owner().as_ref() == Some(process) {
            self.state().links.unlinked = Some(process.pid());
            self.endpoint.set_linked(process, false);
        }
    }

    /// A new owner is linked as the owner, whatever it was before.
    pub(crate) fn link_new_owner(&self, owner: Pid) {
        let links = &mut self.state().links;
        links.unlinked = None;
        links.remove(owner);
    }
}
