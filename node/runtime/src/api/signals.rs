//! What a process can do to others besides sending: link, monitor and signal an exit. The free
//! functions serve bytecode too.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_term::{Atom, Pid, Ref};
use trapline_types::{Dest, LinkError, NameError, NodeDown, NodeEvent, NodeName, Reason, Target};

use crate::base::DropGuard;
use crate::mailbox::Message;
use crate::process::{
    Core, Ending, Location, MonitorEntry, Monitored, Pcb, current_lane, mapper, monitor_tag,
};
use crate::remote::subscribe;
use crate::scheduler::reductions;
use crate::scheduler::reductions::Checkpoint;
use crate::signal::{Route, Signal, deliver};
use crate::{Exit, Process, signal};

/// Names a monitor, for [`Process::demonitor`](crate::Process::demonitor). Dropping it leaves the
/// monitor in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Monitor(pub(crate) Ref);

impl From<Monitor> for Ref {
    fn from(monitor: Monitor) -> Self {
        monitor.0
    }
}

/// The news that a monitored process has exited.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Down {
    /// The monitor that fired.
    pub monitor: Monitor,
    /// What was monitored: a pid, or a name with its node. It can be compared with an address.
    pub source: Dest,
    /// Why it exited.
    pub reason: Reason,
}

impl<M: Send + 'static> Process<M> {
    /// Links this process and another, so that each gets an exit signal when the other exits.
    /// Unless the reason is `normal`, that ends a process which doesn't [trap exits](Self::trap_exit).
    ///
    /// As in Erlang, the signal is `noproc` if the other is gone already, and `noconnection` if its
    /// node can't be reached. A process that doesn't trap exits gets an error instead of `noproc`
    /// where this node can tell.
    pub async fn link(&self, other: impl Into<Dest>) -> Result<(), LinkError> {
        let (pcb, core, other) = (&self.pcb, self.pcb.core(), other.into());
        Checkpoint::new().await;
        match core.locate(other) {
            Location::Here(to) => pcb
                .link_local(core.find(to).as_deref(), other.pid())
                .or(Err(LinkError::NoProcess))?,
            Location::On(node, Target::Pid(pid)) => match core.room(node, pcb.lane(), 0).await {
                Ok(peer) => peer.link(pcb, pid),
                Err(_) => pcb.link_failed(pid, Reason::NOCONNECTION),
            },
            Location::On(..) => return Err(LinkError::NeedsPid),
        }
        obey_pending_exit().await;
        Ok(())
    }

    /// Removes a link, which has no effect on this process from now on. This never connects.
    pub fn unlink(&self, other: impl Into<Dest>) {
        reductions::spend(1);
        let other = other.into();
        let pid = other.pid().or_else(|| Some(self.pcb.core().local(other)?.pid()));
        pid.and_then(|pid| signal::unlink(&self.pcb, pid));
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
        let target = self.pcb.core().qualify(target.into());
        let entry = down_entry(target, DropGuard::new(map));
        Checkpoint::new().await;
        Monitor(monitor(&self.pcb, self.pcb.next_serial(), target, entry).await)
    }

    /// Connects to `node` if need be, and has a message arrive once when that connection ends or
    /// can't be made.
    pub async fn monitor_node(
        &self,
        node: impl AsRef<str>,
        map: impl FnOnce(NodeDown) -> M + Send + 'static,
    ) -> Result<Monitor, NameError> {
        Checkpoint::new().await;
        let (node, map) = (node.as_ref().parse::<NodeName>()?, DropGuard::new(map));
        let entry = MonitorEntry::new(|_, ending| match ending {
            Ending::Lost(loss) => Some(Message::lazy(|| map.into_inner()(loss.into()))),
            _ => None,
        });
        Ok(Monitor(monitor_node(&self.pcb, node.atom(), entry).await))
    }

    /// Has a message arrive whenever any connection of this node comes up or goes down.
    pub fn monitor_nodes(&self, map: impl Fn(NodeEvent) -> M + Send + Sync + 'static) -> Monitor {
        let map = mapper(map);
        Monitor(self.pcb.reference(subscribe(&self.pcb, move |_, event| Some(map(event.clone())))))
    }

    /// Removes a monitor of any kind, and what it has put in the mailbox, so that nothing more is
    /// received from it. Returns whether it was still active. This never connects.
    pub fn demonitor(&self, monitor: Monitor) -> bool {
        reductions::spend(1);
        let Some(serial) = self.pcb.serial_of(monitor.0) else { return false };
        let target = signal::demonitor(&self.pcb, serial, |_| true).map(|entry| entry.target);
        // A subscription has sent messages and is still active.
        if matches!(target, None | Some(Monitored::Other)) {
            self.pcb.mailbox().withdraw(0..u64::MAX, |it| it.tag == monitor_tag(serial));
        }
        target.is_some()
    }

    /// Sends a process on any node an exit signal from this one: Erlang's `exit/2`.
    /// [`Reason::KILL`] can't be trapped.
    pub async fn send_exit(&self, to: impl Into<Dest>, reason: impl Into<Reason>) {
        send_exit(self.pcb.core(), self.pid(), to.into(), reason.into(), false).await;
    }

    /// Ends this process, from any depth of its code. Its state is dropped as if it were killed.
    pub async fn exit(&self, reason: impl Into<Reason>) -> ! {
        self.pcb.kill(reason.into());
        std::future::pending().await
    }
}

/// A monitor on `source` whose message `map` makes.
pub(super) fn down_entry<M: Send + 'static>(
    source: Dest,
    map: DropGuard<impl FnOnce(Down) -> M + Send + 'static>,
) -> MonitorEntry {
    MonitorEntry::new(move |monitor, ending: Ending| {
        let down = Down { monitor: Monitor(monitor), source, reason: ending.reason() };
        Some(Message::lazy(|| map.into_inner()(down)))
    })
}

/// Has `holder` monitor a process on any node, which is connected if need be.
pub async fn monitor(holder: &Arc<Pcb>, serial: u64, target: Dest, entry: MonitorEntry) -> Ref {
    let core = holder.core();
    match core.locate(target) {
        Location::Here(target) => holder.monitor_local(serial, core.find(target).as_ref(), entry),
        Location::On(node, _) => match core.room(node, holder.lane(), 0).await {
            Ok(peer) => peer.monitor(holder, serial, target, entry),
            Err(loss) => holder.fire_at_once(serial, entry, Ending::Lost(loss)),
        },
    }
    holder.reference(serial)
}

/// Has `holder` monitor the connection to `node`, which is made if need be. No process outlives its
/// own node, so a monitor on that never fires.
pub async fn monitor_node(holder: &Arc<Pcb>, node: Atom, entry: MonitorEntry) -> Ref {
    let serial = holder.next_serial();
    if node != holder.core().name().atom() {
        match holder.core().room(node, holder.lane(), 0).await {
            Ok(peer) => peer.add_monitor(holder, serial, None, entry),
            Err(loss) => holder.fire_at_once(serial, entry, Ending::Lost(loss)),
        }
    }
    holder.reference(serial)
}

/// Monitors a name on another node, if that is connected. This neither connects nor waits.
pub fn monitor_if_connected<M: Send + 'static>(
    Process { pcb, .. }: &Process<M>,
    name: Atom,
    node: NodeName,
    map: impl FnOnce(Down) -> M + Send + 'static,
) -> Option<Monitor> {
    let peer =
        pcb.core().peers().get(node.atom()).filter(|peer| peer.is_up() && !pcb.is_exiting())?;
    let (serial, target) = (pcb.next_serial(), Dest::NameOn(name, node));
    peer.monitor(pcb, serial, target, down_entry(target, DropGuard::new(map)));
    Some(Monitor(pcb.reference(serial)))
}

/// Sends an exit signal, unless its receiver is on another node. So this never waits.
pub fn exit_here(core: &Core, from: Pid, to: Dest, reason: Reason, asks_priority: bool) {
    if let Location::Here(to) = core.locate(to) {
        deliver(core, Route::Here, Signal::Exit { from, to, reason: reason.into(), asks_priority });
    }
}

/// Sends an exit signal to a process on any node. Only an alias can grant it priority.
pub async fn send_exit(core: &Core, from: Pid, mut to: Dest, reason: Reason, asks_priority: bool) {
    Checkpoint::new().await;
    if let (Dest::NameOn(name, on), Some(network)) = (to, core.peers().network()) {
        let Some(found) = network.exit_target(name, on).await else { return };
        to = found;
    }
    send_signal(core, to, |to| Signal::Exit { from, to, reason: reason.into(), asks_priority })
        .await;
    obey_pending_exit().await;
}

/// Delivers a signal to a process on any node. It waits only for another node, as a send does, and
/// is lost if that can't be reached.
pub async fn send_signal(core: &Core, to: Dest, signal: impl FnOnce(Target) -> Signal) {
    match core.locate(to) {
        Location::Here(to) => _ = deliver(core, Route::Here, signal(to)),
        Location::On(node, to) => {
            let mut signal = signal(to);
            if let Ok(peer) = core.room(node, current_lane(), signal.body_size()).await {
                peer.post(current_lane(), signal);
            }
        }
    }
}

/// Goes no further if what the running process has just done has ended it.
async fn obey_pending_exit() {
    if Pcb::with_current(|process| process.is_exiting()) == Some(true) {
        std::future::pending::<()>().await;
    }
}
