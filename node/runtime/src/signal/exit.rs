//! The signals that an exit sends, which fire the links and monitors of a dead process.

use std::sync::Arc;

use trapline_term::etf;
use trapline_types::{Reason, is_past_limit};

use super::{Encoded, Route, Signal, Signals, deliver, remove_far_half};
use crate::process::{Core, Ending, ExitSignals, Pcb, Relations};
use crate::scheduler::reductions;

impl ExitSignals for Signals {
    fn send(&self, process: &Arc<Pcb>, relations: &mut Relations, reason: &Reason) {
        let Relations { links, monitors, local_holders, remote_holders, .. } = relations;
        let (core, from, lane) = (process.core(), process.pid(), process.lane());
        reductions::spend(links.len() + local_holders.len() + remote_holders.len());
        for (serial, monitor) in in_order(monitors.drain()) {
            remove_far_half(process, serial, &monitor.target);
            monitor.abandon(process, serial);
        }
        // As in OTP, a process that has both a link and a monitor gets the exit signal first.
        for (to, link) in in_order(links.drain().filter(|(_, link)| link.unlinking.is_none())) {
            let route = link.epoch.map_or(Route::Here, |epoch| Route::Over(epoch, lane));
            deliver(core, route, Signal::LinkExit { from, to, reason: reason.clone().into() });
        }
        for ((_, serial), holder) in in_order(local_holders.drain()) {
            holder.fire(serial, Ending::Exited(reason.clone()));
        }
        for (reference, (to, epoch)) in in_order(remote_holders.drain()) {
            let down = Signal::Down { to, reference, reason: reason.clone().into() };
            deliver(core, Route::Over(epoch, lane), down);
        }
    }
}

/// Hash order would keep a test from repeating.
pub(crate) fn in_order<K: Ord + Copy, V>(entries: impl Iterator<Item = (K, V)>) -> Vec<(K, V)> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

/// The reason in a signal. It is encoded only for a connection, and decoded only for a receiver.
#[derive(Debug, Clone)]
pub enum ExitReason {
    /// As a process on this node gave it.
    Term(Reason),
    /// In the external term format.
    Bytes(Vec<u8>),
}

impl ExitReason {
    pub(super) fn open(self, core: &Core) -> Reason {
        match self {
            Self::Term(reason) => reason,
            Self::Bytes(bytes) => match etf::decode(&bytes, core.limits()) {
                Ok(term) => term.into(),
                Err(error) if is_past_limit(&error) => Reason::SYSTEM_LIMIT,
                Err(_) => Reason::UNDECODABLE,
            },
        }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Term(reason) => {
                *self = Self::Bytes(Encoded::of_term(reason.term().as_ref()).bytes);
                self.bytes_mut()
            }
        }
    }
}

impl From<Reason> for ExitReason {
    fn from(reason: Reason) -> Self {
        Self::Term(reason)
    }
}

impl From<ExitReason> for Vec<u8> {
    fn from(mut reason: ExitReason) -> Self {
        std::mem::take(reason.bytes_mut())
    }
}

impl PartialEq for ExitReason {
    fn eq(&self, other: &Self) -> bool {
        Vec::from(self.clone()) == Vec::from(other.clone())
    }
}
