//! Spawning on another node: the request, the reply, and the ties that come with them.
//!
//! Each side sets up the link and the monitor as it handles the other's signal, before anything
//! that follows it. So a child's first signal, even its exit, finds them in place.

use std::future::poll_fn;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use trapline_term::{Pid, Ref, atom_from_peer, atoms};

use super::Peer;
use super::lane::OUTSIDE;
use super::requests::SpawnReplies;
use super::signal::{Signal, SpawnRefusal, SpawnRequest, Target};
use crate::function::{self, Child};
use crate::process::monitor::{Notice, Watch, Watched};
use crate::process::{Pcb, Wait};
use crate::scheduler::slice;
use crate::{Reason, SpawnError};

/// Makes a monitor's notice once the child's pid is known.
pub(crate) type NoticeFor = Box<dyn FnOnce(Pid) -> Notice + Send>;

/// A request that waits for its reply.
pub(crate) struct PendingSpawn {
    pub(super) waiter: Waiter,
    pub(super) monitor: Option<NoticeFor>,
}

pub(super) enum Waiter {
    Future(oneshot::Sender<Result<Pid, SpawnError>>),
    Bytecode {
        parent: Arc<Pcb>,
        serial: u64,
        replies: SpawnReplies,
        /// The connection, if there is to be a link.
        linked_over: Option<Arc<Peer>>,
    },
}

impl Waiter {
    /// Returns whether anybody took the news.
    fn tell(self, result: Result<Pid, SpawnError>) -> bool {
        match self {
            Self::Future(reply) => reply.send(result).is_ok(),
            Self::Bytecode { parent, serial, replies, .. } => {
                let result = result.map_err(|error| match error {
                    SpawnError::BadOption => SpawnRefusal::BadOption.reason(),
                    SpawnError::BadArguments(_) => atoms::BADARG,
                    SpawnError::SystemLimit | SpawnError::Unsendable(_) => atoms::SYSTEM_LIMIT,
                    _ => atoms::NOCONNECTION,
                });
                replies.tell(&parent, parent.reference(serial), result);
                true
            }
        }
    }
}

impl PendingSpawn {
    pub(crate) fn fail(self, error: SpawnError) {
        self.waiter.tell(Err(error));
    }

    /// Stops waiting. A bytecode parent's link will then break with `reason`.
    pub(crate) fn leave(self, reason: Reason) {
        if let Waiter::Bytecode { parent, serial, linked_over: Some(peer), .. } = self.waiter {
            peer.broken_links.lock().insert(parent.reference(serial), reason);
        }
    }
}

impl Pcb {
    pub(super) fn take_pending_spawn(&self, serial: u64) -> Option<Box<PendingSpawn>> {
        match self.unwatch_if(serial, |watch| matches!(watch.notice, Notice::Spawn(_)))? {
            Notice::Spawn(spawn) => Some(spawn),
            _ => None,
        }
    }
}

/// The parent's side of a request. Dropping it before the reply has been taken undoes the link and
/// the monitor.
pub(crate) struct Request<'a> {
    parent: &'a Arc<Pcb>,
    serial: u64,
    link: bool,
    reply: Option<oneshot::Receiver<Result<Pid, SpawnError>>>,
}

impl<'a> Request<'a> {
    pub(crate) fn post(
        parent: &'a Arc<Pcb>,
        peer: Arc<Peer>,
        sender: u64,
        serial: u64,
        request: SpawnRequest,
        monitor: Option<NoticeFor>,
    ) -> Self {
        let (reply, receiver) = oneshot::channel();
        let notice =
            Notice::Spawn(Box::new(PendingSpawn { waiter: Waiter::Future(reply), monitor }));
        parent.watch(serial, Watch { target: Watched::Node(Arc::clone(&peer)), notice });
        let (link, forwarded) = (request.link, request.args.calls.clone());
        peer.post(sender, Signal::Spawn(Box::new(request)));
        forwarded.into_iter().for_each(|alias| peer.guard(alias));
        Self { parent, serial, link, reply: Some(receiver) }
    }

    pub(crate) async fn reply(mut self) -> Result<Pid, SpawnError> {
        let Some(receiver) = &mut self.reply else { return Err(SpawnError::ParentExited) };
        let reply = poll_fn(|cx| {
            let reply = receiver.poll_unpin(cx);
            if reply.is_pending() {
                slice::note(Wait::REPLY);
            }
            reply
        });
        let reply = reply.await.unwrap_or(Err(SpawnError::ParentExited));
        self.reply = None;
        reply
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        let Some(mut receiver) = self.reply.take() else { return };
        receiver.close();
        let was_watching = self.parent.unwatch(self.serial).is_some();
        let Ok(Ok(child)) = receiver.try_recv() else { return };
        if !was_watching {
            self.parent.flush_monitor(self.serial);
        }
        if self.link
            && let Some(peer) = self.parent.core().peers.get(child.node())
        {
            disown(&peer, self.parent.pid(), child);
        }
    }
}

/// Ends a child whose parent asked for a link and has stopped waiting.
fn disown(peer: &Peer, parent: Pid, child: Pid) {
    if let Some(parent) = peer.core().process(parent) {
        parent.unlink(child);
    }
    let reason = Reason::SHUTDOWN.encode();
    peer.post(
        parent.id(),
        Signal::Exit { from: parent, to: Target::Pid(child), reason, asks_priority: false },
    );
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
        if link {
            child.set_parent(from);
            let _ = child.accept_link(self, from);
        }
        if monitor {
            let _ = child.accept_monitor(self, from, reference);
        }
        if child.held.is_gated() {
            child.announce(self, Target::Pid(child.pid()), false);
        }
        self.post(child.lane(), reply(Ok(child.pid())));
        child.launch((start.body)(Arc::clone(&child)));
    }

    fn create_child(&self, request: SpawnRequest) -> Result<(Arc<Pcb>, Child), SpawnRefusal> {
        let start = function::prepare(&self.node, request)?;
        if self.core().is_stopping() {
            return Err(SpawnRefusal::Stopping);
        }
        if let Some(name) = &start.options.register {
            atom_from_peer(name).map_err(|error| SpawnRefusal::BadName(error.to_string()))?;
        }
        match self.node.create_with(start.origin, start.takes, &start.options) {
            Ok(child) => Ok((child, start)),
            Err(SpawnError::Name(error)) => Err(SpawnRefusal::BadName(error.to_string())),
            Err(SpawnError::SystemLimit) => Err(SpawnRefusal::SystemLimit),
            Err(_) => Err(SpawnRefusal::Stopping),
        }
    }

    pub(super) fn take_spawned(
        self: &Arc<Self>,
        to: Pid,
        request: Ref,
        link: bool,
        monitor: bool,
        result: Result<Pid, SpawnRefusal>,
    ) {
        let _whole = self.core().peers.spawn_replies.lock();
        let broken_with = self.broken_links.lock().remove(&request);
        let waiting = self.core().process(to).and_then(|parent| {
            let serial = parent.serial_of(request)?;
            let spawn = parent.take_pending_spawn(serial)?;
            Some((parent, serial, spawn))
        });
        let child = match (result, waiting) {
            (Err(refusal), Some((.., spawn))) => return spawn.fail(refusal.into()),
            (Err(_), None) => return,
            (Ok(child), None) => child,
            (Ok(child), Some((parent, serial, spawn))) => {
                if link {
                    let _ = parent.accept_link(self, child);
                }
                if let Some(notice_for) = spawn.monitor {
                    let target = Watched::Remote(Arc::clone(self), Target::Pid(child));
                    parent.watch(serial, Watch { target, notice: notice_for(child) });
                }
                if spawn.waiter.tell(Ok(child)) && !parent.is_exiting() {
                    return;
                }
                parent.unwatch(serial);
                child
            }
        };
        if monitor {
            let demonitor =
                Signal::Demonitor { from: to, to: Target::Pid(child), reference: request };
            self.post(to.id(), demonitor);
        }
        if let Some(reason) = broken_with {
            self.post(to.id(), Signal::LinkExit { from: to, to: child, reason: reason.encode() });
        } else if link {
            disown(self, to, child);
        }
    }
}
