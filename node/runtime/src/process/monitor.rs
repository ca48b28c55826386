//! Monitors. A call and a remote spawn are monitors too, with their own way of taking the news.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use trapline_term::{Pid, Ref};
use trapline_types::{Dest, Epoch, Loss, Reason, Refusal};

use super::{Gone, Pcb, Relations};
use crate::mailbox::Message;

/// A monitor, as its holder keeps it.
pub struct MonitorEntry {
    pub target: Monitored,
    pub(crate) on_down: OnDown,
    /// Makes the monitor's reference an alias too, which ends with it.
    pub alias: Option<MonitorAlias>,
    pub has_priority: bool,
    /// Dropped when the monitor ends, outside any lock.
    #[expect(clippy::box_collection, reason = "few monitors have any, and every call makes one")]
    pub(crate) guards: Option<Box<Vec<Box<dyn Any + Send>>>>,
}

/// What a monitor is on.
pub enum Monitored {
    Local(Arc<Pcb>),
    Remote(Epoch, Dest),
    /// A connection, with nothing to undo on the far side.
    Connection(Epoch),
    /// Something that fires the monitor by its reference, or never.
    Other,
}

/// Whether a message to a monitor's alias ends the monitor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MonitorAlias {
    /// It doesn't.
    UntilDemonitor,
    /// The first does.
    UntilReply,
}

pub(crate) enum OnDown {
    Handler(Box<dyn DownHandler>),
    /// A call's monitor is the alias for its answer too, so the two end together.
    Call(Arc<dyn PendingCall>),
}

/// Turns the end of a monitor into a message for its holder.
pub trait DownHandler: Any + Send {
    /// The holder's relations may be locked, so this neither runs nor drops a user's code.
    fn fire(self: Box<Self>, monitor: Ref, ending: Ending) -> Option<Message>;
}

impl<F: FnOnce(Ref, Ending) -> Option<Message> + Send + 'static> DownHandler for F {
    fn fire(self: Box<Self>, monitor: Ref, ending: Ending) -> Option<Message> {
        self(monitor, ending)
    }
}

/// A call that waits, whatever the type of its answer. The first outcome stands.
pub(crate) trait PendingCall: Send + Sync {
    fn answer(&self, answer: Message);
    fn fail(&self, ending: Ending);
}

/// Why a monitor fires.
pub enum Ending {
    Exited(Reason),
    /// The connection to its target has ended, or could not be made.
    Lost(Loss),
    /// It is a call's, which will get no answer although the target lives.
    Refused(Refusal),
    /// Its holder has exited, and only a task that has borrowed the holder can still hear.
    Abandoned(Reason),
}

impl Ending {
    /// The reason in a `'DOWN'` message.
    pub fn reason(self) -> Reason {
        match self {
            Self::Exited(reason) | Self::Abandoned(reason) => reason,
            Self::Lost(_) => Reason::NOCONNECTION,
            Self::Refused(why) => why.reason().into(),
        }
    }
}

impl MonitorEntry {
    /// A monitor that has no target yet.
    #[inline]
    pub fn new(handler: impl DownHandler) -> Self {
        Self::with(OnDown::Handler(Box::new(handler)))
    }

    #[inline]
    pub(crate) fn with(on_down: OnDown) -> Self {
        Self { target: Monitored::Other, on_down, alias: None, has_priority: false, guards: None }
    }

    pub fn handler<H: DownHandler>(&self) -> Option<&H> {
        let OnDown::Handler(handler) = &self.on_down else { return None };
        (&**handler as &dyn Any).downcast_ref()
    }

    /// The connection that it crosses.
    pub fn epoch(&self) -> Option<Epoch> {
        match self.target {
            Monitored::Remote(epoch, _) | Monitored::Connection(epoch) => Some(epoch),
            Monitored::Local(_) | Monitored::Other => None,
        }
    }

    /// Tells a task that has borrowed `holder` for a call or a spawn that the holder has exited.
    pub(crate) fn abandon(self, holder: &Pcb, serial: u64) {
        let ending = Ending::Abandoned(holder.exit_reason());
        match self.on_down {
            OnDown::Call(call) => call.fail(ending),
            OnDown::Handler(handler) => drop(handler.fire(holder.reference(serial), ending)),
        }
    }
}

impl Relations {
    /// The holder of each monitor on the process, in order.
    pub fn monitored_by(&self) -> Vec<Pid> {
        let local = self.local_holders.values().map(|holder| holder.pid());
        let mut holders: Vec<_> =
            local.chain(self.remote_holders.values().map(|(pid, _)| *pid)).collect();
        holders.sort_unstable();
        holders
    }

    #[inline]
    pub(crate) fn remove_monitor(
        &mut self,
        serial: u64,
        is_meant: impl FnOnce(&MonitorEntry) -> bool,
    ) -> Option<MonitorEntry> {
        match self.monitors.entry(serial) {
            Entry::Occupied(entry) if is_meant(entry.get()) => Some(entry.remove()),
            _ => None,
        }
    }
}

/// What marks a message as coming from the monitor `serial`.
pub(crate) fn monitor_tag(serial: u64) -> u32 {
    (serial % u64::from(u32::MAX)) as u32 + 1
}

impl Pcb {
    /// Records a monitor, unless this process has exited.
    #[inline]
    pub fn add_monitor(&self, serial: u64, monitor: MonitorEntry) -> Result<(), Gone> {
        let Some(mut relations) = self.relations() else {
            monitor.abandon(self, serial);
            return Err(Gone);
        };
        relations.monitors.insert(serial, monitor);
        Ok(())
    }

    /// Monitors a process on this node. If that is gone, the monitor fires with `noproc`.
    #[inline(always)]
    pub fn monitor_local(
        self: &Arc<Self>,
        serial: u64,
        target: Option<&Arc<Self>>,
        monitor: MonitorEntry,
    ) {
        let Some(target) = target else {
            return self.fire_at_once(serial, monitor, Ending::Exited(Reason::NOPROC));
        };
        if self.add_local_monitor(serial, target, monitor).is_err() {
            self.fire(serial, Ending::Exited(Reason::NOPROC));
        }
    }

    /// Records both halves of a monitor. If `target` has exited, the holder's half is left to fire.
    #[inline]
    pub(crate) fn add_local_monitor(
        self: &Arc<Self>,
        serial: u64,
        target: &Arc<Self>,
        monitor: MonitorEntry,
    ) -> Result<(), Gone> {
        let monitor = MonitorEntry { target: Monitored::Local(Arc::clone(target)), ..monitor };
        let _ = self.add_monitor(serial, monitor);
        let mut theirs = target.relations().ok_or(Gone)?;
        // A holder that has begun to exit may be past removing this half.
        if !self.is_exiting() {
            theirs.local_holders.insert((self.header.id, serial), Arc::clone(self));
        }
        Ok(())
    }

    /// Whether it has this monitor, and that has not fired.
    pub fn has_monitor(&self, monitor: Ref) -> bool {
        self.serial_of(monitor)
            .is_some_and(|serial| self.read(|it| it.monitors.contains_key(&serial)))
    }

    /// Fires a monitor that could not be set up.
    pub fn fire_at_once(self: &Arc<Self>, serial: u64, monitor: MonitorEntry, ending: Ending) {
        let _ = self.add_monitor(serial, monitor);
        self.fire(serial, ending);
    }

    /// Fires the monitor `serial`, unless it has been removed.
    pub fn fire(self: &Arc<Self>, serial: u64, ending: Ending) {
        self.fire_if(serial, ending, |_| true);
    }

    /// Fires the monitor `serial` if it `is_meant`, and returns its target.
    #[inline]
    pub(crate) fn fire_if(
        self: &Arc<Self>,
        serial: u64,
        ending: Ending,
        is_meant: impl FnOnce(&MonitorEntry) -> bool,
    ) -> Option<Monitored> {
        let mut relations = self.relations()?;
        let monitor = relations.remove_monitor(serial, is_meant)?;
        match monitor.on_down {
            OnDown::Call(call) => {
                drop(relations);
                call.fail(ending);
            }
            OnDown::Handler(handler) => match handler.fire(self.reference(serial), ending) {
                Some(mut message) => {
                    message.stamp_mut().tag = monitor_tag(serial);
                    // Queued under the lock, so that `demonitor` finds the monitor or its message.
                    let _ = self.mailbox().push_under(relations, message, monitor.has_priority);
                }
                None => drop(relations),
            },
        }
        Some(monitor.target)
    }
}
