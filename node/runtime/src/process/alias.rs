//! Aliases: addresses of a process that it can switch off.
//!
//! An alias is a reference that holds its owner's id, so no table is needed to find the owner.
//!
//! Erlang's `gen:call` ends its alias on a timeout, looks in the mailbox once, and counts on no
//! answer coming later. So a message passes the alias and is queued under one hold of the lock that
//! ending the alias takes.

use std::sync::Arc;

use trapline_term::{Ref, Term};

use super::Pcb;
use super::monitor::{Notice, Watch};
use super::ties::{Ties, TiesGuard};
use crate::address::call::PendingCall;
use crate::guest::Unalias;
use crate::mailbox::form::{self, Encoded};
use crate::mailbox::list::Message;
use crate::node::Core;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AliasKind {
    UntilRemoved,
    OneMessage,
}

/// Where in its owner an alias leads.
pub(crate) enum Recipient {
    Mailbox,
    Call(Arc<dyn PendingCall>),
}

impl Pcb {
    pub(crate) fn alias(&self, kind: AliasKind) -> Ref {
        let serial = self.next_serial();
        self.ties().map(|mut ties| ties.get().aliases.insert(serial, kind));
        self.reference(serial)
    }

    pub(crate) fn unalias(&self, alias: Ref) -> bool {
        let serial = self.serial_of(alias);
        serial.zip(self.ties()).is_some_and(|(serial, mut ties)| ties.get().remove_alias(serial))
    }

    /// The serial of a reference that this process made.
    pub(crate) fn serial_of(&self, reference: Ref) -> Option<u64> {
        let (owner, serial) = self.core().open_reference(reference)?;
        (owner == self.id).then_some(serial)
    }

    /// Takes or drops a term for the alias `serial`, or gives it back if it must be encoded.
    #[inline]
    pub(crate) fn take_by_alias(
        self: &Arc<Self>,
        serial: u64,
        message: Term,
        asks_priority: bool,
    ) -> Result<(), Term> {
        let Some(mut ties) = self.ties() else { return Ok(()) };
        if !self.takes::<Term>()
            || self.core().settings.force_wire
            || ties.get().call(serial).is_some()
        {
            return Err(message);
        }
        let has_priority = asks_priority && ties.get().is_priority_alias(serial);
        let Some(passage) = ties.get().let_through(serial) else { return Ok(()) };
        let _ = self.queue_by_alias(ties, serial, passage, form::moved(message), has_priority);
        Ok(())
    }

    /// Takes a message or a call's answer for the alias `serial`, or gives it back if the alias has
    /// ended or the process is exiting.
    #[inline]
    pub(crate) fn take_encoded_by_alias(
        self: &Arc<Self>,
        serial: u64,
        message: Encoded,
        asks_priority: bool,
    ) -> Result<(), Message> {
        let Some(mut ties) = self.ties() else { return Err(message.into_message()) };
        if let Some(call) = ties.get().call(serial) {
            drop(ties);
            call.answer(message);
            return Ok(());
        }
        let message = message.into_message();
        let has_priority = asks_priority && ties.get().is_priority_alias(serial);
        let Some(passage) = ties.get().let_through(serial) else { return Err(message) };
        self.queue_by_alias(ties, serial, passage, message, has_priority)
    }

    #[inline(always)]
    fn queue_by_alias(
        self: &Arc<Self>,
        mut ties: TiesGuard<'_>,
        serial: u64,
        passage: Passage,
        message: Message,
        has_priority: bool,
    ) -> Result<(), Message> {
        let pushed = self.push_as(&mut ties, message, has_priority);
        drop(ties);
        passage.conclude(self, serial);
        self.follow_up(pushed)
    }

    /// Where the alias `serial` leads, if it is active.
    pub(crate) fn recipient(&self, serial: u64) -> Option<Recipient> {
        let ties = self.ties()?;
        let ties = ties.peek()?;
        let mailbox = || ties.has_alias(serial).then_some(Recipient::Mailbox);
        ties.call(serial).map(Recipient::Call).or_else(mailbox)
    }

    /// Queues a message for the alias `serial`, or gives it back if the alias has ended or the
    /// process is exiting.
    #[inline(never)]
    pub(crate) fn enter_by_alias(
        self: &Arc<Self>,
        serial: u64,
        message: Message,
    ) -> Result<(), Message> {
        let Some(mut ties) = self.ties() else { return Err(message) };
        let Some(passage) = ties.get().let_through(serial) else { return Err(message) };
        self.queue_by_alias(ties, serial, passage, message, false)
    }
}

impl Core {
    /// The process that made `alias`, and its serial.
    #[inline]
    pub(crate) fn maker_of(&self, alias: Ref) -> Option<(Arc<Pcb>, u64)> {
        let (owner, serial) = self.open_reference(alias)?;
        Some((self.processes.get(owner)?, serial))
    }

    pub(crate) fn alias_owner(&self, alias: Ref) -> Option<Arc<Pcb>> {
        let (owner, serial) = self.maker_of(alias)?;
        let is_active = owner.ties()?.peek()?.has_alias(serial);
        is_active.then_some(owner)
    }

    pub(crate) fn pending_call(&self, alias: Ref) -> Option<Arc<dyn PendingCall>> {
        let (owner, serial) = self.maker_of(alias)?;
        owner.ties()?.peek()?.call(serial)
    }
}

/// A message has passed an alias, and may have ended this monitor.
#[must_use]
struct Passage(Option<Watch>);

impl Passage {
    /// The owner's ties must not be locked.
    #[inline]
    fn conclude(self, owner: &Pcb, serial: u64) {
        if let Some(watch) = self.0 {
            owner.release(serial, watch);
        }
    }
}

impl Ties {
    fn has_alias(&self, serial: u64) -> bool {
        self.aliases.contains_key(&serial) || self.monitor_alias(serial).is_some()
    }

    #[inline]
    fn monitor_alias(&self, serial: u64) -> Option<Unalias> {
        match &self.watches.get(&serial)?.notice {
            Notice::Erlang(notice) => notice.alias,
            _ => None,
        }
    }

    fn remove_alias(&mut self, serial: u64) -> bool {
        let of_monitor = match self.watches.get_mut(&serial) {
            Some(Watch { notice: Notice::Erlang(notice), .. }) => notice.alias.take(),
            _ => None,
        };
        self.priority.as_mut().map(|mail| mail.aliases.remove(&serial));
        of_monitor.is_some() || self.aliases.remove(&serial).is_some()
    }

    /// Counts one message against an alias, if that is active.
    #[inline]
    fn let_through(&mut self, serial: u64) -> Option<Passage> {
        match self.monitor_alias(serial) {
            Some(Unalias::ReplyDemonitor) => return Some(Passage(self.watches.remove(&serial))),
            Some(Unalias::Demonitor | Unalias::Explicit) => {}
            None if *self.aliases.get(&serial)? == AliasKind::OneMessage => {
                self.remove_alias(serial);
            }
            None => {}
        }
        Some(Passage(None))
    }

    /// A call's monitor is its alias too, so the two expire together.
    fn call(&self, serial: u64) -> Option<Arc<dyn PendingCall>> {
        match &self.watches.get(&serial)?.notice {
            Notice::Call(call) => Some(Arc::clone(call)),
            _ => None,
        }
    }
}
