//! Sends, links and exit signals that need no trap.

use std::fmt;
use std::sync::Arc;

use trapline_term::{Pid, Ref, Term, atoms};

use super::{Guest, Resident};
use crate::address::route::Place;
use crate::mailbox::form;
use crate::node::Core;
use crate::process::Pcb;
use crate::process::ties::mapper;
use crate::remote::signal::Target;
use crate::{Dest, Exit, LinkError, Reason, SendFailure};

/// The pid that a process has last sent to. Most sends go there again, and then need no table.
#[derive(Default)]
pub struct Contact(Option<Arc<Pcb>>);

impl Contact {
    #[inline]
    pub(super) fn find(&mut self, core: &Core, target: Target) -> Option<&Arc<Pcb>> {
        let is_known =
            |known: &Arc<Pcb>| target == Target::Pid(core.pid(known.id)) && !known.is_exiting();
        if !self.0.as_ref().is_some_and(is_known) {
            self.0 = core.find(target);
        }
        self.0.as_ref()
    }

    /// The process that made `alias`, and its serial.
    #[inline]
    fn maker_of(&mut self, core: &Core, alias: Ref) -> Option<(&Arc<Pcb>, u64)> {
        let (maker, serial) = core.open_reference(alias)?;
        Some((self.find(core, Target::Pid(core.pid(maker)))?, serial))
    }
}

impl fmt::Debug for Contact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Contact").field(&self.0.as_ref().map(|known| known.pid())).finish()
    }
}

impl Guest {
    /// Sends a message if that takes no waiting. After any failure but `NoProcess` it can be sent
    /// again in the ordinary way, as nothing has happened.
    #[inline(always)]
    pub fn send_now(
        &self,
        contact: &mut Contact,
        to: Dest,
        mut message: Term,
    ) -> Result<(), SendFailure> {
        let core = self.pcb.core();
        match core.locate(to) {
            Place::Here(Target::Alias(alias)) => {
                let Some((owner, serial)) = contact.maker_of(core, alias) else { return Ok(()) };
                let Err(returned) = owner.take_by_alias(serial, message, false) else {
                    return Ok(());
                };
                message = returned;
            }
            Place::Here(target) => {
                let receiver = contact.find(core, target).ok_or(SendFailure::NoProcess)?;
                if receiver.held.is_gated() {
                    return Err(SendFailure::Full);
                }
                if receiver.takes::<Term>() && !core.settings.force_wire {
                    return receiver.deliver(form::moved(message)).or(Err(SendFailure::NoProcess));
                }
            }
            Place::On(..) => {}
        }
        self.send_encoded(to, message)
    }

    /// Sends a priority message if `alias` takes those, and else an ordinary one. It is given back
    /// if it has to be encoded.
    pub fn send_with_priority(&self, alias: Ref, message: Term) -> Result<(), Term> {
        let core = self.pcb.core();
        match core.locate(Dest::Alias(alias)) {
            Place::Here(_) => core
                .maker_of(alias)
                .map_or(Ok(()), |(owner, serial)| owner.take_by_alias(serial, message, true)),
            Place::On(..) => Err(message),
        }
    }

    #[inline(never)]
    fn send_encoded(&self, to: Dest, message: Term) -> Result<(), SendFailure> {
        self.node()
            .addr(to)
            .send(message)
            .no_connect()
            .now_or_retry()
            .map_err(|error| error.failure)
    }

    /// Puts a message in this process's own mailbox.
    pub fn tell_self(&self, message: Term) {
        drop(self.pcb.deliver(form::moved(message)));
    }

    /// [Links](crate::Process::link) to a process on this node, which is `None` if that is gone.
    pub fn link_here(&self, other: Pid, alive: Option<Resident>) -> Result<(), LinkError> {
        let pcb = &self.pcb;
        if alive.is_none_or(|Resident(other)| pcb.link_local(&other).is_err()) {
            if !pcb.traps_exits() {
                return Err(LinkError::NoProcess);
            }
            pcb.link_failed(other, Reason::NOPROC);
        }
        Ok(())
    }

    /// Says whether the exit of a linked process comes as a priority message.
    pub fn set_link_priority(&self, other: Pid, has_priority: bool) {
        self.pcb.set_link_priority(other, has_priority);
    }

    /// Sends an exit signal to a process on this node. Only an alias can grant it priority.
    pub fn exit_here(&self, to: Dest, reason: Reason, asks_priority: bool) {
        if let Place::Here(to) = self.pcb.core().locate(to) {
            self.pcb.core().exit_here(self.pid(), to, reason, asks_priority);
        }
    }

    /// Sends an exit signal to a process on any node.
    pub async fn exit_far(&self, to: Dest, reason: Reason, asks_priority: bool) {
        self.pcb.core().send_exit(self.pid(), to, reason, asks_priority).await;
    }

    /// Says whether exit signals arrive as `{'EXIT', From, Reason}`, and returns whether they did.
    pub fn set_trap_exit(&self, traps: bool) -> bool {
        let did = self.pcb.traps_exits();
        if traps != did {
            let message = |Exit { from, reason }| {
                Term::tuple([atoms::EXIT.into(), from.into(), reason.into()])
            };
            self.pcb.set_trap_exit(traps.then(|| mapper(message)));
        }
        did
    }

    /// Whether an exit signal has ended this process, which must then do nothing more.
    #[inline]
    pub fn is_exiting(&self) -> bool {
        self.pcb.is_exiting()
    }
}
