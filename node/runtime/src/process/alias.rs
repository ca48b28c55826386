//! Aliases: addresses of a process that it can switch off.
//!
//! An alias is a reference that holds its owner's id, so no table is needed to find the owner.

use std::sync::Arc;

use trapline_term::Ref;

use super::Pcb;
use super::monitor::Notice;
use super::ties::Ties;
use crate::address::call::PendingCall;
use crate::node::Core;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AliasKind {
    UntilRemoved,
    OneMessage,
}

/// Who takes a message. Only an alias leads to a call.
pub(crate) enum Recipient {
    Mailbox(Arc<Pcb>),
    Call(Arc<dyn PendingCall>),
}

impl Pcb {
    pub(crate) fn alias(&self, kind: AliasKind) -> Ref {
        let serial = self.next_serial();
        self.ties().map(|mut ties| ties.get().aliases.insert(serial, kind));
        self.reference(serial)
    }

    pub(crate) fn unalias(&self, alias: Ref) -> bool {
        self.serial_of(alias)
            .and_then(|serial| self.ties()?.get().aliases.remove(&serial))
            .is_some()
    }

    /// The serial of a reference that this process made.
    pub(crate) fn serial_of(&self, reference: Ref) -> Option<u64> {
        let (owner, serial) = self.core().open_reference(reference)?;
        (owner == self.id).then_some(serial)
    }
}

impl Core {
    /// Looks at the ties of the process that made `alias`.
    fn with_alias<R>(
        &self,
        alias: Ref,
        look: impl FnOnce(&Arc<Pcb>, &mut Ties, u64) -> Option<R>,
    ) -> Option<R> {
        let (owner, serial) = self.open_reference(alias)?;
        let owner = self.processes.get(owner)?;
        let mut ties = owner.ties()?;
        look(&owner, ties.get(), serial)
    }

    pub(crate) fn alias_owner(&self, alias: Ref) -> Option<Arc<Pcb>> {
        self.with_alias(alias, |owner, ties, serial| {
            ties.aliases.contains_key(&serial).then(|| Arc::clone(owner))
        })
    }

    pub(crate) fn pending_call(&self, alias: Ref) -> Option<Arc<dyn PendingCall>> {
        self.with_alias(alias, |_, ties, serial| ties.call(serial))
    }

    /// Looks up an alias for one message, which uses up an alias that takes only one.
    pub(crate) fn use_alias(&self, alias: Ref) -> Option<Recipient> {
        self.with_alias(alias, |owner, ties, serial| {
            if let Some(call) = ties.call(serial) {
                return Some(Recipient::Call(call));
            }
            if *ties.aliases.get(&serial)? == AliasKind::OneMessage {
                ties.aliases.remove(&serial);
            }
            Some(Recipient::Mailbox(Arc::clone(owner)))
        })
    }
}

impl Ties {
    /// A call's monitor is its alias too, so the two expire together.
    fn call(&self, serial: u64) -> Option<Arc<dyn PendingCall>> {
        match &self.watches.get(&serial)?.notice {
            Notice::Call(call) => Some(Arc::clone(call)),
            _ => None,
        }
    }
}
