//! What a process can do to others besides sending: link, monitor and signal an exit.

use std::sync::Arc;

use trapline_term::{Atom, Pid};

use super::Pcb;
use super::link::Gone;
use super::monitor::{Ending, Notice, Watch, Watched};
use super::ties::mapper;
use crate::address::route::Place;
use crate::node::Core;
use crate::remote::lane::current_lane;
use crate::remote::signal::{Signal, Target};
use crate::scheduler::reductions::{self, Checkpoint};
use crate::scheduler::slice;
use crate::{Dest, Down, Exit, Monitor, NameError, NodeDown, NodeEvent, NodeName, Process, Reason};

/// Why a link was not made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The process would be on this node, and isn't.
    #[error("can't link: there is no such process")]
    NoProcess,
    /// A process on another node was given by name or alias.
    #[error("can't link: a link to another node needs a pid; monitor the name instead")]
    NeedsPid,
}

impl<M: Send + 'static> Process<M> {
    /// Links this process and another, so that each gets an exit signal when the other exits.
    /// Unless the reason is `normal`, that ends a process which doesn't [trap exits](Self::trap_exit).
    ///
    /// As in Erlang, the signal is `noproc` if the other is gone already, and `noconnection` if its
    /// node can't be reached. A process that doesn't trap exits gets an error instead of `noproc`
    /// where this node can tell.
    pub async fn link(&self, other: impl Into<Dest>) -> Result<(), LinkError> {
        let (pcb, core) = (&self.pcb, self.pcb.core());
        let place = core.locate(other.into());
        Checkpoint::new().await;
        match place {
            Place::Here(target) => {
                let linked = core.find(target).ok_or(Gone).and_then(|other| pcb.link_local(&other));
                match (linked, target) {
                    (Ok(()), _) => {}
                    (Err(Gone), Target::Pid(pid)) if pcb.traps_exits() => {
                        pcb.link_failed(pid, Reason::NOPROC);
                    }
                    (Err(Gone), _) => return Err(LinkError::NoProcess),
                }
            }
            Place::On(node, Target::Pid(pid)) => match core.room(node, pcb.lane(), 0).await {
                Ok(peer) => pcb.link_remote(&peer, pid),
                Err(_) => pcb.link_failed(pid, Reason::NOCONNECTION),
            },
            Place::On(..) => return Err(LinkError::NeedsPid),
        }
        obey_pending_exit().await;
        Ok(())
    }

    /// Removes a link, which has no effect on this process from now on. This never connects.
    pub fn unlink(&self, other: impl Into<Dest>) {
        reductions::spend(1);
        let other = other.into();
        if let Some(pid) = other.pid().or_else(|| Some(self.pcb.core().local(other)?.pid())) {
            self.pcb.unlink(pid);
        }
    }

    /// Has exit signals arrive as messages, made by `map`, instead of ending this process.
    pub fn trap_exit(&self, map: impl Fn(Exit) -> M + Send + Sync + 'static) {
        self.pcb.set_trap_exit(Some(mapper(map)));
    }

    /// Lets exit signals end this process again.
    pub fn untrap_exit(&self) {
        self.pcb.set_trap_exit(None);
    }

    /// Has a message, made by `map`, arrive once when `target` exits.
    ///
    /// The reason is `noproc` if there is no such process, and `noconnection` if its node can't be
    /// reached. A name is looked up once, and the monitor stays with the process that had it.
    pub async fn monitor(
        &self,
        target: impl Into<Dest>,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> Monitor {
        let (pcb, core) = (&self.pcb, self.pcb.core());
        let source = target.into().seen_from(core.name());
        let serial = pcb.next_serial();
        let monitor = Monitor(pcb.reference(serial));
        let notice = Notice::down(monitor, source, map);
        Checkpoint::new().await;
        pcb.monitor(serial, source, notice).await;
        monitor
    }

    /// Connects to `node` if need be, and has a message arrive once when that connection ends or
    /// can't be made.
    pub async fn monitor_node(
        &self,
        node: impl AsRef<str>,
        map: impl FnOnce(NodeDown) -> M + Send + 'static,
    ) -> Result<Monitor, NameError> {
        let (pcb, core) = (&self.pcb, self.pcb.core());
        Checkpoint::new().await;
        let node: NodeName = node.as_ref().parse()?;
        let serial = pcb.next_serial();
        let notice = Notice::node_down(map);
        // No process outlives its own node, so such a monitor never fires.
        if node != core.name() {
            pcb.monitor_node(serial, node.atom(), notice).await;
        }
        Ok(Monitor(pcb.reference(serial)))
    }

    /// Has a message arrive whenever any connection of this node comes up or goes down.
    pub fn monitor_nodes(&self, map: impl Fn(NodeEvent) -> M + Send + Sync + 'static) -> Monitor {
        let serial = self.pcb.next_serial();
        self.pcb.core().peers.subscribe(&self.pcb, serial, mapper(map));
        self.pcb.watch(serial, Watch { target: Watched::Nodes, notice: Notice::Nothing });
        Monitor(self.pcb.reference(serial))
    }

    /// Removes a monitor of any kind, and what it has put in the mailbox, so that nothing more is
    /// received from it. Returns whether it was still active. This never connects.
    pub fn demonitor(&self, monitor: Monitor) -> bool {
        reductions::spend(1);
        let Some(serial) = self.pcb.serial_of(monitor.0) else { return false };
        let notice = self.pcb.unwatch(serial);
        if matches!(notice, None | Some(Notice::Nothing)) {
            self.pcb.flush_monitor(serial);
        }
        notice.is_some()
    }

    /// Sends a process on any node an exit signal from this one: Erlang's `exit/2`.
    /// [`Reason::KILL`] can't be trapped.
    pub async fn send_exit(&self, to: impl Into<Dest>, reason: impl Into<Reason>) {
        self.pcb.core().send_exit(self.pid(), to.into(), reason.into(), false).await;
    }

    /// Ends this process, from any depth of its code. Its state is dropped as if it were killed.
    pub async fn exit(&self, reason: impl Into<Reason>) -> ! {
        self.pcb.kill(reason.into());
        std::future::pending().await
    }
}

impl Pcb {
    /// Sets up the monitor `serial` on a process on any node.
    pub(crate) async fn monitor(self: &Arc<Self>, serial: u64, target: Dest, notice: Notice) {
        let core = self.core();
        match core.locate(target) {
            Place::Here(target) => match core.find(target) {
                Some(target) => self.monitor_local(serial, &target, notice),
                None => self.fire_now(serial, notice, Ending::Exited(Reason::NOPROC)),
            },
            Place::On(node, to) => match core.room(node, self.lane(), 0).await {
                // A mailbox's task goes on after its exit, and nobody would undo this monitor.
                Ok(_) if self.is_exiting() => {}
                Ok(peer) => {
                    self.watch(serial, Watch { target: Watched::Remote(peer.clone(), to), notice });
                    let (from, reference) = (self.pid(), self.reference(serial));
                    peer.post(self.lane(), Signal::Monitor { from, to, reference });
                }
                Err(loss) => self.fire_now(serial, notice, Ending::Lost(loss)),
            },
        }
    }

    /// Sets up the monitor `serial` on the connection to `node`, which is made if need be.
    pub(crate) async fn monitor_node(self: &Arc<Self>, serial: u64, node: Atom, notice: Notice) {
        match self.core().room(node, self.lane(), 0).await {
            Ok(peer) => self.watch(serial, Watch { target: Watched::Node(peer), notice }),
            Err(loss) => self.fire_now(serial, notice, Ending::Lost(loss)),
        }
    }
}

impl Core {
    /// Gives an exit signal to a process on this node. Only an alias can grant it priority.
    pub(crate) fn exit_here(&self, from: Pid, to: Target, reason: Reason, asks_priority: bool) {
        if let Target::Alias(alias) = to
            && asks_priority
            && reason != Reason::KILL
            && let Some((receiver, serial)) = self.maker_of(alias)
            && let Some(mut ties) = receiver.ties()
            && ties.get().is_priority_alias(serial)
        {
            receiver.take_exit_as(ties, Exit { from, reason }, true);
        } else if let Some(receiver) = self.find(to) {
            receiver.signal_exit(from, reason);
        }
    }

    pub(crate) async fn send_exit(&self, from: Pid, to: Dest, reason: Reason, asks_priority: bool) {
        Checkpoint::new().await;
        match self.locate(to) {
            Place::Here(target) => self.exit_here(from, target, reason, asks_priority),
            Place::On(node, to) => {
                let reason = reason.encode();
                if let Ok(peer) = self.room(node, current_lane(), reason.len()).await {
                    peer.post(current_lane(), Signal::Exit { from, to, reason, asks_priority });
                }
            }
        }
        obey_pending_exit().await;
    }
}

/// Goes no further if what the running process has just done has ended it.
async fn obey_pending_exit() {
    if slice::with(|slice| slice.process.is_exiting()) == Some(true) {
        std::future::pending::<()>().await;
    }
}
