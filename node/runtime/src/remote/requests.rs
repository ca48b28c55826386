//! Erlang's `spawn_request` to another node, whose reply is a message.

use std::sync::Arc;

use trapline_term::{Atom, Pid, Ref, Term, atoms};

use super::signal::{Payload, Signal, SpawnRequest};
use super::spawn::{NoticeFor, PendingSpawn, Waiter};
use crate::guest::{Guest, MonitorOptions};
use crate::mailbox::form;
use crate::process::Pcb;
use crate::process::monitor::{Notice, Watch, Watched};
use crate::{Priority, Reason};

/// A function for bytecode to start on another node.
#[derive(Debug)]
pub struct RemoteSpawn {
    /// Where.
    pub node: Atom,
    /// The module, the function and the arity.
    pub function: (Atom, Atom, u32),
    /// The list of arguments, encoded.
    pub args: Vec<u8>,
    /// Whether the child is linked to its parent.
    pub link: bool,
    /// The parent's monitor on it, under the request's reference.
    pub monitor: Option<MonitorOptions>,
    /// Where its output goes.
    pub group_leader: Pid,
    /// As in [`SpawnRequest`].
    pub options: Vec<u8>,
}

/// Which replies a parent wants, as `{Tag, Request, ok | error, Pid | Reason}`.
#[derive(Debug)]
pub struct SpawnReplies {
    /// What they start with.
    pub tag: Term,
    /// Whether it hears of success.
    pub ok: bool,
    /// Whether it hears of failure.
    pub error: bool,
}

impl SpawnReplies {
    pub(super) fn tell(self, parent: &Arc<Pcb>, request: Ref, result: Result<Pid, Atom>) {
        let (outcome, value): (_, Term) = match result {
            Ok(child) if self.ok => (atoms::OK, child.into()),
            Err(reason) if self.error => (atoms::ERROR, reason.into()),
            _ => return,
        };
        let reply = Term::tuple([self.tag, request.into(), outcome.into(), value]);
        drop(parent.deliver(form::moved(reply)));
    }
}

impl Guest {
    /// Asks another node for a process. This waits only as a send does.
    pub async fn request_spawn(&self, spawn: RemoteSpawn, replies: SpawnReplies) -> Ref {
        let RemoteSpawn { node, function, args, link, monitor, group_leader, options } = spawn;
        let (parent, (module, function, arity)) = (&self.pcb, function);
        let peer = match parent.core().room(node, parent.lane(), args.len()).await {
            Ok(peer) if args.len() <= peer.limit() => peer,
            Ok(_) => return self.refuse_spawn(replies, atoms::SYSTEM_LIMIT),
            Err(_) => return self.refuse_spawn(replies, atoms::NOCONNECTION),
        };
        let serial = parent.next_serial();
        let request = SpawnRequest {
            from: parent.pid(),
            request: parent.reference(serial),
            module: module.as_str().to_owned(),
            function: function.as_str().to_owned(),
            arity,
            args: Payload { bytes: args, ..Payload::default() },
            link,
            monitor: monitor.is_some(),
            answer: false,
            priority: Priority::Normal,
            memory_limit: None,
            bound: None,
            register: None,
            group_leader: Some(group_leader),
            options,
            unchecked: true,
        };
        let monitor = monitor.map(|options| -> NoticeFor {
            let parent = Arc::clone(parent);
            Box::new(move |child| parent.down_notice(serial, child.into(), options))
        });
        let linked_over = link.then(|| Arc::clone(&peer));
        let waiter = Waiter::Bytecode { parent: Arc::clone(parent), serial, replies, linked_over };
        let notice = Notice::Spawn(Box::new(PendingSpawn { waiter, monitor }));
        parent.watch(serial, Watch { target: Watched::Node(Arc::clone(&peer)), notice });
        peer.post(parent.lane(), Signal::Spawn(Box::new(request)));
        parent.reference(serial)
    }

    /// Fails a request that never left.
    pub fn refuse_spawn(&self, replies: SpawnReplies, reason: Atom) -> Ref {
        let request = self.make_ref();
        replies.tell(&self.pcb, request, Err(reason));
        request
    }

    /// Gives up a request, and returns whether it still waited for its reply. If not, the reply is
    /// in the mailbox and the monitor is in place.
    pub fn abandon_spawn(&self, request: Ref) -> bool {
        let Some(serial) = self.pcb.serial_of(request) else { return false };
        let peers = &self.pcb.core().peers;
        let _no_reply_is_half_taken = (peers.transition(), peers.spawn_replies.lock());
        let pending = self.pcb.take_pending_spawn(serial);
        let abandoned = || Reason::from(trapline_term::atom!("abandoned"));
        pending.map(|spawn| spawn.leave(abandoned())).is_some()
    }
}
