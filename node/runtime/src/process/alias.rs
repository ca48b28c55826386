//! Aliases: addresses of a process that it can switch off.

use std::sync::Arc;

use trapline_term::Ref;

use super::{MonitorAlias, MonitorEntry, OnDown, Pcb, PendingCall, Relations};

/// An alias that is not a monitor's.
#[derive(Debug, Clone, Copy, Default)]
pub struct Alias {
    /// Whether the first message ends it.
    pub is_once: bool,
    /// Whether a message that asks for priority gets it.
    pub has_priority: bool,
}

/// Where a message to an alias goes.
pub(crate) enum Passage {
    /// To the mailbox. It may have `ended` a monitor, whose far half is still to be removed.
    Mailbox {
        has_priority: bool,
        ended: Option<MonitorEntry>,
    },
    Call(Arc<dyn PendingCall>),
    /// Nowhere, since the alias has ended.
    Closed,
}

impl Relations {
    pub(crate) fn has_alias(&self, serial: u64) -> bool {
        let of_monitor = self.monitors.get(&serial).is_some_and(|it| it.alias.is_some());
        self.aliases.contains_key(&serial) || of_monitor && !self.is_call(serial)
    }

    pub(crate) fn is_call(&self, serial: u64) -> bool {
        self.monitors.get(&serial).is_some_and(|it| matches!(it.on_down, OnDown::Call(_)))
    }

    /// Counts one message against an alias.
    #[inline]
    pub(crate) fn pass_alias(&mut self, serial: u64) -> Passage {
        let ended = match self.monitors.get(&serial).map(|it| (&it.on_down, it.alias)) {
            Some((OnDown::Call(call), _)) => return Passage::Call(Arc::clone(call)),
            Some((_, Some(MonitorAlias::UntilReply))) => self.monitors.remove(&serial),
            Some((_, Some(MonitorAlias::UntilDemonitor))) => None,
            _ => {
                let Some(&Alias { is_once, has_priority }) = self.aliases.get(&serial) else {
                    return Passage::Closed;
                };
                is_once.then(|| self.aliases.remove(&serial));
                return Passage::Mailbox { has_priority, ended: None };
            }
        };
        Passage::Mailbox { has_priority: false, ended }
    }
}

impl Pcb {
    pub fn alias(&self, alias: Alias) -> Ref {
        let serial = self.next_serial();
        self.update(|relations| relations.aliases.insert(serial, alias));
        self.reference(serial)
    }

    /// Ends an alias, and returns whether it was this process's and active.
    pub fn unalias(&self, alias: Ref) -> bool {
        self.serial_of(alias).zip(self.relations()).is_some_and(|(serial, mut relations)| {
            let of_monitor = relations.monitors.get_mut(&serial).and_then(|it| it.alias.take());
            of_monitor.is_some() || relations.aliases.remove(&serial).is_some()
        })
    }
}
