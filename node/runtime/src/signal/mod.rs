//! Signals, and their delivery to a process on this node or to a connection.
//!
//! Every send enters a mailbox through [`deliver_message`], whether it comes from Rust, from
//! bytecode, from a timer or from another node. Exits and the like go through [`deliver`], and a
//! message that one of those turns into goes straight to the mailbox.

pub(crate) mod encoded;
mod exit;
mod spawn;

pub use self::{encoded::*, exit::*, spawn::*};

use std::any::Any;
use std::mem::take;
use std::sync::Arc;

use trapline_term::etf::{Rope, Splices};
use trapline_term::{Atom, Pid, Ref};
use trapline_types::{Cause, Epoch, Refusal, Room, SpawnRefusal, Target};

use crate::mailbox::{Delivery, Entry, KeptOut, Message};
use crate::process::{Core, Ending, MonitorEntry, Monitored, OnDown, Passage, Pcb};

/// One signal, to a process or between two nodes.
#[derive(Debug, Clone, PartialEq)]
pub enum Signal {
    Send {
        to: Target,
        payload: Payload,
    },
    /// A monitor and a message in one step, so that both reach the same holder of a name.
    /// `reference` is the monitor and the alias for the answer.
    Call {
        from: Pid,
        to: Target,
        reference: Ref,
        payload: Payload,
    },
    /// The call that waits on `alias` will get no answer.
    Refuse {
        alias: Ref,
        why: Refusal,
    },
    /// The sending node has passed on the `Reply` of the call `alias`, and wants to know when that
    /// call is over.
    Guard {
        alias: Ref,
    },
    /// It is.
    Release {
        alias: Ref,
    },
    /// `from` has linked itself to `to`.
    Link {
        from: Pid,
        to: Pid,
    },
    /// `from` has let go of its link, and ignores it until `id` is acknowledged.
    Unlink {
        from: Pid,
        to: Pid,
        id: u64,
    },
    /// `from` has seen the unlink `id`.
    UnlinkAck {
        from: Pid,
        to: Pid,
        id: u64,
    },
    /// `from` has exited while linked to `to`.
    LinkExit {
        from: Pid,
        to: Pid,
        reason: ExitReason,
    },
    /// An exit signal sent on purpose, as by `exit/2`.
    Exit {
        from: Pid,
        to: Target,
        reason: ExitReason,
        asks_priority: bool,
    },
    /// `from` wants a [`Signal::Down`] when `to` exits.
    Monitor {
        from: Pid,
        to: Target,
        reference: Ref,
    },
    /// `from` no longer does.
    Demonitor {
        from: Pid,
        to: Target,
        reference: Ref,
    },
    /// The process that `to` monitored under `reference` has exited.
    Down {
        to: Pid,
        reference: Ref,
        reason: ExitReason,
    },
    /// The output of `to` goes to `leader` from now on, which may be on any node.
    GroupLeader {
        leader: Pid,
        to: Pid,
    },
    /// A request to start a process.
    Spawn(Box<SpawnRequest>),
    /// The answer to [`Signal::Spawn`]. `link` and `monitor` repeat the request's, so that a parent
    /// which has stopped waiting can undo them.
    Spawned {
        to: Pid,
        request: Ref,
        link: bool,
        monitor: bool,
        result: Result<Pid, SpawnRefusal>,
    },
    /// How many messages the mailbox `of`, on the sending node, takes from the receiving one.
    Room {
        of: Target,
        room: Room,
    },
    /// Half of the window for `to` is used. A [`Signal::Room`] answers when there is room.
    RequestCredit {
        to: Target,
    },
    /// A copy of a message that waits for the window, for a receiver that reviews them.
    Preview {
        to: Target,
        ticket: u64,
        bytes: Vec<u8>,
    },
}

/// Which way a signal goes.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    Here,
    /// Over this connection, in this lane. It is lost if the connection has ended.
    Over(Epoch, u64),
    /// To this node, which is connected if need be, in the running code's lane.
    To(Atom),
}

/// The layer above, which has the connections.
pub(crate) trait Router: Any + Send + Sync {
    fn post(&self, core: &Core, route: Route, signal: Signal);

    /// Ends a connection soon, without taking any process's lock now.
    fn close(&self, epoch: Epoch, cause: Cause);
}

/// What a node's [`Core`] holds of this layer.
pub(crate) struct Signals(pub(crate) Box<dyn Router>);

impl Core {
    #[inline]
    pub(crate) fn router(&self) -> &dyn Router {
        let signals = (&*self.signals as &dyn Any).downcast_ref::<Signals>();
        &*signals.expect("a node is made with this layer").0
    }

    /// Fails the call that waits on `alias`, on whichever node it is.
    pub fn refuse(&self, alias: Ref, why: Refusal) {
        let route =
            if alias.node() == self.name().atom() { Route::Here } else { Route::To(alias.node()) };
        deliver(self, route, Signal::Refuse { alias, why });
    }
}

/// Has a signal take effect on a process here, or commits it to a connection. The result is only for
/// `?`, which drops a signal whose receiver has gone.
pub(crate) fn deliver(core: &Core, route: Route, signal: Signal) -> Option<()> {
    if !matches!(route, Route::Here) {
        core.router().post(core, route, signal);
        return None;
    }
    match signal {
        Signal::LinkExit { from, to, reason } => {
            core.process(to)?.link_exited(from, reason.open(core));
        }
        Signal::Exit { from, to, reason, asks_priority } => {
            let receiver = core.find(to)?;
            // Only an alias can grant priority.
            let serial =
                if let Target::Alias(alias) = to { receiver.serial_of(alias) } else { None };
            let alias = serial.and_then(|at| receiver.read(|it| it.aliases.get(&at).copied()));
            let has_priority = asks_priority && alias.is_some_and(|alias| alias.has_priority);
            receiver.signal_exit(from, reason.open(core), has_priority);
        }
        Signal::Down { to, reference, reason } => {
            let holder = core.process(to)?;
            let is_remote = |it: &MonitorEntry| matches!(it.target, Monitored::Remote(..));
            holder.fire_if(
                holder.serial_of(reference)?,
                Ending::Exited(reason.open(core)),
                is_remote,
            );
        }
        // A call's alias is its monitor, in Rust as in `gen_server:call`, so firing that ends it.
        Signal::Refuse { alias, why } => {
            let (caller, serial) = core.maker_of(alias)?;
            let is_on_process = |it: &MonitorEntry| {
                matches!(it.target, Monitored::Local(_) | Monitored::Remote(..))
                    || matches!(it.on_down, OnDown::Call(_))
            };
            let server = caller.fire_if(serial, Ending::Refused(why), is_on_process)?;
            remove_far_half(&caller, serial, &server);
        }
        Signal::GroupLeader { leader, to } => {
            core.process(to)?.set_group_leader(Some(leader.into()));
        }
        // The others come only from a connection, and change its state, so it handles them itself.
        _ => {}
    }
    None
}

/// How a message asks to get into a mailbox.
#[derive(Clone, Copy)]
pub(crate) enum Via<E> {
    /// By the process's pid or name. The function gives the terms, if the mailbox has a bound.
    Bound(E),
    /// By the process's alias `serial`, past any bound.
    Alias { serial: u64, asks_priority: bool },
}

/// Puts a message in a mailbox on this node, or gives it to the call that waits on an alias.
#[inline(always)]
pub(crate) fn deliver_message(
    to: &Arc<Pcb>,
    message: Message,
    via: Via<impl FnOnce() -> Entry>,
) -> Delivery {
    match via {
        Via::Bound(entry) => to.mailbox().push(message, entry),
        Via::Alias { serial, asks_priority } => to_alias(to, message, serial, asks_priority),
    }
}

/// Erlang's `gen:call` ends its alias on a timeout, looks in the mailbox once, and counts on no
/// answer coming later. So the message is queued under the lock that ending the alias takes.
#[inline(never)]
fn to_alias(to: &Arc<Pcb>, message: Message, serial: u64, asks_priority: bool) -> Delivery {
    let Some(mut relations) = to.relations() else { return Err(KeptOut::Gone(message).into()) };
    match relations.pass_alias(serial) {
        Passage::Closed => Err(KeptOut::Gone(message).into()),
        Passage::Call(call) => {
            drop(relations);
            call.answer(message);
            Ok(())
        }
        Passage::Mailbox { has_priority, ended } => {
            let pushed = to.mailbox().push_under(relations, message, has_priority && asks_priority);
            ended.inspect(|monitor| remove_far_half(to, serial, &monitor.target));
            pushed
        }
    }
}

/// Removes the monitor `serial` if it `is_meant` and has not fired. This never connects.
#[inline]
pub fn demonitor(
    holder: &Pcb,
    serial: u64,
    is_meant: impl FnOnce(&MonitorEntry) -> bool,
) -> Option<MonitorEntry> {
    let monitor = holder.relations()?.remove_monitor(serial, is_meant)?;
    remove_far_half(holder, serial, &monitor.target);
    Some(monitor)
}

#[inline]
fn remove_far_half(holder: &Pcb, serial: u64, target: &Monitored) {
    match target {
        Monitored::Local(target) => {
            _ = target.update(|it| it.local_holders.remove(&(holder.header.id, serial)));
        }
        Monitored::Remote(epoch, dest) => {
            let (_, to) = Target::of(*dest);
            let signal =
                Signal::Demonitor { from: holder.pid(), to, reference: holder.reference(serial) };
            deliver(holder.core(), Route::Over(*epoch, holder.lane()), signal);
        }
        Monitored::Connection(_) | Monitored::Other => {}
    }
}

/// Removes the link between `process` and `to`. This never connects.
pub(crate) fn unlink(process: &Pcb, to: Pid) -> Option<()> {
    if let Some(other) = process.core().process(to).filter(|other| **other != *process) {
        process.remove_local_link(&other);
        return None;
    }
    let mut relations = process.relations()?;
    let link = relations.links.get_mut(&to).filter(|link| link.unlinking.is_none())?;
    // A local process that isn't in the table is exiting, and its signal must find no link.
    let Some(epoch) = link.epoch else { return relations.links.remove(&to).map(drop) };
    let id = *link.unlinking.insert(process.next_serial());
    let signal = Signal::Unlink { from: process.pid(), to, id };
    deliver(process.core(), Route::Over(epoch, process.lane()), signal)
}

impl Signal {
    /// The encoded term that this signal carries, which is the only part of it that can be large.
    pub fn body_mut(&mut self) -> Option<&mut Vec<u8>> {
        match self {
            Self::LinkExit { reason, .. }
            | Self::Exit { reason, .. }
            | Self::Down { reason, .. } => Some(reason.bytes_mut()),
            _ => self.payload_mut().map(|payload| &mut payload.bytes),
        }
    }

    #[inline]
    pub fn payload_mut(&mut self) -> Option<&mut Payload> {
        match self {
            Self::Send { payload, .. } | Self::Call { payload, .. } => Some(payload),
            Self::Spawn(request) => Some(&mut request.args),
            _ => None,
        }
    }

    #[inline]
    pub fn body_size(&mut self) -> usize {
        match self.payload_mut() {
            Some(payload) => payload.size(),
            None => self.body_mut().map_or(0, |body| body.len()),
        }
    }

    pub fn take_body(&mut self) -> Rope {
        let splices: Splices =
            self.payload_mut().map(|it| take(&mut it.splices)).unwrap_or_default();
        Rope::new(self.body_mut().map(take).unwrap_or_default(), splices)
    }
}
