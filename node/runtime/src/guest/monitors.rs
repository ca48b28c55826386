//! Monitors and aliases with Erlang's options and messages.

use trapline_term::{Atom, Ref, Term, atom};

use super::{Contact, Guest};
use crate::address::route::Place;
use crate::process::Pcb;
use crate::process::alias::AliasKind;
use crate::process::monitor::{Ending, Notice, Watch, Watched};
use crate::remote::forwarding::Stake;
use crate::{Dest, Reason};

/// The options of Erlang's `monitor/3`.
#[derive(Debug, Clone, Default)]
pub struct MonitorOptions {
    /// What the message starts with in place of `'DOWN'`.
    pub tag: Option<Term>,
    /// Makes the monitor's reference an alias too.
    pub alias: Option<Unalias>,
    /// Whether the message has priority.
    pub has_priority: bool,
}

/// What ends a monitor's alias, besides `unalias`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unalias {
    /// Nothing.
    Explicit,
    /// The end of the monitor.
    Demonitor,
    /// That, or the first message, which ends the monitor too.
    ReplyDemonitor,
}

/// The parts of `{Tag, Ref, Kind, Source, Reason}` that are known from the start.
pub(crate) struct DownNotice {
    tag: Term,
    pub(super) kind: Atom,
    pub(super) source: Term,
    /// An alias that ends with the monitor is kept here, so a call costs one entry and not two.
    pub(crate) alias: Option<Unalias>,
    pub(crate) has_priority: bool,
    /// The target was exiting already. The news waits until it has let go of all that it holds.
    is_late: bool,
    /// If the monitor is a call's, the connections that its `Reply` depends on.
    #[expect(clippy::box_collection, reason = "few monitors have any, and every call makes one")]
    pub(crate) stakes: Option<Box<Vec<Stake>>>,
}

impl DownNotice {
    pub(crate) fn into_term(self, monitor: Ref, reason: Reason) -> Term {
        let reason = if self.is_late { Reason::NOPROC } else { reason };
        Term::tuple([self.tag, monitor.into(), self.kind.into(), self.source, reason.into()])
    }
}

impl Pcb {
    /// The notice of this process's monitor `serial` on the process `source`.
    pub(crate) fn down_notice(&self, serial: u64, source: Term, options: MonitorOptions) -> Notice {
        Notice::Erlang(self.notice_of(serial, atom!("process"), source, options))
    }

    #[inline]
    fn notice_of(
        &self,
        serial: u64,
        kind: Atom,
        source: Term,
        options: MonitorOptions,
    ) -> DownNotice {
        let MonitorOptions { tag, mut alias, has_priority } = options;
        if alias.take_if(|alias| *alias == Unalias::Explicit).is_some() {
            self.ties().map(|mut ties| ties.get().aliases.insert(serial, AliasKind::UntilRemoved));
        }
        let tag = tag.unwrap_or_else(|| atom!("DOWN").into());
        DownNotice { tag, kind, source, alias, has_priority, is_late: false, stakes: None }
    }
}

impl Guest {
    /// A new reference, which touches nothing that other processes use.
    #[inline]
    pub fn make_ref(&self) -> Ref {
        self.pcb.reference(self.pcb.next_serial())
    }

    /// Monitors a process, unless it is on another node.
    #[inline]
    pub fn monitor_here(
        &self,
        contact: &mut Contact,
        target: Dest,
        options: MonitorOptions,
    ) -> Option<Ref> {
        let (pcb, core) = (&self.pcb, self.pcb.core());
        let Place::Here(here) = core.locate(target) else { return None };
        let (serial, source) = (pcb.next_serial(), target.seen_from(core.name()).into());
        let mut notice = pcb.notice_of(serial, atom!("process"), source, options);
        match contact.find(core, here) {
            Some(target) => {
                notice.is_late = target.is_exiting();
                pcb.monitor_local(serial, target, Notice::Erlang(notice));
            }
            None => pcb.fire_now(serial, Notice::Erlang(notice), Ending::Exited(Reason::NOPROC)),
        }
        Some(pcb.reference(serial))
    }

    /// Monitors a process on any node, which is connected if need be.
    pub async fn monitor_anywhere(&self, target: Dest, options: MonitorOptions) -> Ref {
        let (pcb, serial) = (&self.pcb, self.pcb.next_serial());
        pcb.monitor(serial, target, pcb.down_notice(serial, target.into(), options)).await;
        pcb.reference(serial)
    }

    /// Monitors what is no process that could be reached. The monitor fires at once if it is given
    /// a reason, and otherwise never.
    pub fn monitor_nobody(
        &self,
        (kind, source): (Atom, Term),
        reason: Option<Reason>,
        options: MonitorOptions,
    ) -> Ref {
        let (pcb, serial) = (&self.pcb, self.pcb.next_serial());
        let notice = Notice::Erlang(pcb.notice_of(serial, kind, source, options));
        match reason {
            Some(reason) => pcb.fire_now(serial, notice, Ending::Exited(reason)),
            None => pcb.watch(serial, Watch { target: Watched::Nobody, notice }),
        }
        pcb.reference(serial)
    }

    /// Removes a monitor, and returns whether it was active. If not, `flush` removes the first
    /// message of the form `{_, Monitor, _, _, _}`. A spawn that waits for its reply has no monitor yet.
    #[inline]
    pub fn remove_monitor(&self, monitor: Ref, flush: bool) -> bool {
        let is_monitor = |watch: &Watch| matches!(watch.notice, Notice::Erlang(_));
        let serial = self.pcb.serial_of(monitor);
        let was_active =
            serial.and_then(|serial| self.pcb.unwatch_if(serial, is_monitor)).is_some();
        if flush && !was_active {
            self.remove_first(|message| {
                matches!(message.as_tuple(), Some([_, it, _, _, _]) if it.as_reference() == Some(monitor))
            });
        }
        was_active
    }

    /// A new alias, which the first message ends if it is `for_one_reply`.
    pub fn make_alias(&self, for_one_reply: bool, takes_priority: bool) -> Ref {
        let kind = if for_one_reply { AliasKind::OneMessage } else { AliasKind::UntilRemoved };
        let alias = self.pcb.alias(kind);
        if takes_priority && let Some(mut ties) = self.pcb.ties() {
            ties.get().priority.get_or_insert_default().aliases.extend(self.pcb.serial_of(alias));
        }
        alias
    }

    /// Ends an alias, and returns whether it was this process's and active.
    pub fn remove_alias(&self, alias: Ref) -> bool {
        self.pcb.unalias(alias)
    }
}
