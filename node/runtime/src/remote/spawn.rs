//! Spawning on another node: the request, the reply, and the link and monitor that come with them.
//!
//! Each side sets up the link and the monitor as it handles the other's signal, before anything
//! that follows it. So a child's first signal, even its exit, finds them in place.

use std::any::Any;
use std::sync::Arc;

use trapline_term::{Atom, Pid, Ref, atom_from_peer};
use trapline_types::{Dest, Reason, SpawnError, SpawnRefusal, Target};

use super::{Peer, tell_name};
use crate::mailbox::Message;
use crate::process::{
    DownHandler, Ending, MonitorEntry, OUTSIDE, OnDown, Pcb, Start, current_lane,
};
use crate::signal::{Signal, SpawnRequest, demonitor};

/// Makes a parent's monitor once the child's pid is known.
pub(crate) type ChildMonitor = Box<dyn FnOnce(Pid) -> MonitorEntry + Send>;

/// A request that waits for its reply, as a monitor on the connection.
struct PendingSpawn {
    /// Takes the outcome, and may make a message of it. The parent's relations may be locked.
    tell: Box<dyn FnOnce(Result<Pid, SpawnError>) -> Option<Message> + Send>,
    /// The connection, if there is to be a link.
    linked_over: Option<Arc<Peer>>,
}

impl DownHandler for PendingSpawn {
    fn fire(self: Box<Self>, request: Ref, ending: Ending) -> Option<Message> {
        if let (Ending::Abandoned(reason), Some(peer)) = (&ending, &self.linked_over) {
            peer.state.lock().abandoned_spawns.insert(request, reason.clone());
        }
        let Ending::Lost(loss) = ending else { return (self.tell)(Err(SpawnError::ParentExited)) };
        (self.tell)(Err(loss.into()))
    }
}

impl PendingSpawn {
    fn take(parent: &Pcb, serial: u64) -> Option<(Box<Self>, Option<Box<ChildMonitor>>)> {
        let entry = demonitor(parent, serial, |it| it.handler::<Self>().is_some())?;
        let OnDown::Handler(handler) = entry.on_down else { return None };
        let monitor = entry.guards.and_then(|mut guards| guards.pop()?.downcast().ok());
        Some(((handler as Box<dyn Any>).downcast().ok()?, monitor))
    }
}

/// Asks `node` for a process, which waits only as a send does. Unless this fails, `tell` gets the
/// outcome. The request's reference must be the parent's `serial`.
pub async fn request_spawn(
    parent: &Arc<Pcb>,
    serial: u64,
    node: Atom,
    request: SpawnRequest,
    monitor: Option<ChildMonitor>,
    tell: impl FnOnce(Result<Pid, SpawnError>) -> Option<Message> + Send + 'static,
) -> Result<(), SpawnError> {
    let size = request.args.bytes.len();
    let room = parent.core().room(node, current_lane(), size).await;
    let peer =
        room.map_err(|loss| SpawnError::Unreachable { node: loss.node, cause: loss.cause })?;
    peer.check_size(size).map_err(SpawnError::Unsendable)?;
    if parent.is_exiting() {
        return Err(SpawnError::ParentExited);
    }
    let (linked_over, forwarded) =
        (request.link.then(|| Arc::clone(&peer)), request.args.calls.clone());
    let pending = PendingSpawn { tell: Box::new(tell), linked_over };
    // The child's monitor holds a user's function, which must be dropped outside the parent's lock.
    let guards = monitor.map(|monitor| Box::new(vec![Box::new(monitor) as _]));
    peer.add_monitor(parent, serial, None, MonitorEntry { guards, ..MonitorEntry::new(pending) });
    peer.post(current_lane(), Signal::Spawn(Box::new(request)));
    forwarded.into_iter().for_each(|alias| peer.guard(alias));
    Ok(())
}

/// Gives up a request, whose child's link then breaks with `reason`. Returns `false` if that is too
/// late: the outcome has been told, and the link and the monitor are in place.
pub fn abandon_spawn(parent: &Pcb, serial: u64, reason: Reason) -> bool {
    let _no_reply_is_half_taken = parent.core().peers().spawn_replies.lock();
    let Some((pending, _)) = PendingSpawn::take(parent, serial) else { return false };
    pending.fire(parent.reference(serial), Ending::Abandoned(reason));
    true
}

impl Peer {
    pub(super) fn take_spawn(self: &Arc<Self>, request: SpawnRequest) {
        let SpawnRequest { from, request: reference, link, monitor, .. } = request;
        let reply =
            |result| Signal::Spawned { to: from, request: reference, link, monitor, result };
        let (child, start) = match self.create_child(request) {
            Ok(created) => created,
            Err(refusal) => return self.post(OUTSIDE, reply(Err(refusal))),
        };
        let address = Target::Pid(child.pid());
        if link {
            child.update(|relations| relations.parent = Some(from));
            self.take_link(&child, from);
        }
        if monitor {
            self.take_monitor(from, address, reference);
        }
        if child.counts.is_bounded() {
            tell_name(&child);
            self.tell_window(&child, address, false);
        }
        self.post(child.lane(), reply(Ok(child.pid())));
        start.launch(&child);
    }

    fn create_child(&self, request: SpawnRequest) -> Result<(Arc<Pcb>, Start), SpawnRefusal> {
        let network = self.core().peers().network().ok_or(SpawnRefusal::Stopping)?;
        let (start, options) = network.prepare(&self.node, request)?;
        if self.core().is_stopping() {
            return Err(SpawnRefusal::Stopping);
        }
        if let Some(name) = &options.register {
            atom_from_peer(name).map_err(|error| SpawnRefusal::BadName(error.to_string()))?;
        }
        match Pcb::create_with(&self.node, start.origin, start.takes, &options) {
            Ok(child) => Ok((child, start)),
            Err(SpawnError::Name(error)) => Err(SpawnRefusal::BadName(error.to_string())),
            Err(SpawnError::SystemLimit) => Err(SpawnRefusal::SystemLimit),
            Err(_) => Err(SpawnRefusal::Stopping),
        }
    }

    pub(super) fn fail_spawn(&self, request: Ref, error: SpawnError) {
        if let Some((parent, serial)) = self.core().maker_of(request)
            && let Some((pending, _)) = PendingSpawn::take(&parent, serial)
        {
            (pending.tell)(Err(error)).map(|message| parent.mailbox().force(message));
        }
    }

    pub(super) fn take_spawned(self: &Arc<Self>, reply: Signal) {
        let Signal::Spawned { to, request, link, monitor, result } = reply else { return };
        let _whole = self.core().peers().spawn_replies.lock();
        let given = self.state.lock().abandoned_spawns.remove(&request);
        let child = match result {
            Ok(child) => child,
            Err(refusal) => return self.fail_spawn(request, refusal.into()),
        };
        if let Some((parent, serial)) = self.core().maker_of(request)
            && let Some((pending, entry)) = PendingSpawn::take(&parent, serial)
        {
            link.then(|| self.take_link(&parent, child));
            if let Some(entry) = entry {
                self.add_monitor(&parent, serial, Some(Dest::Pid(child)), entry(child));
            }
            (pending.tell)(Ok(child)).map(|message| parent.mailbox().force(message));
            // A parent that is still there undoes the link and the monitor in its own exit.
            if parent.relations().is_some() {
                return;
            }
        }
        if monitor {
            let (from, to) = (to, Target::Pid(child));
            self.post(from.id(), Signal::Demonitor { from, to, reference: request });
        }
        if link {
            let reason = given.unwrap_or(Reason::SHUTDOWN).into();
            self.post(to.id(), Signal::LinkExit { from: to, to: child, reason });
        }
    }
}
