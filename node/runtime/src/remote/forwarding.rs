//! Calls whose `Reply` has been passed to another node.
//!
//! A caller monitors only the server that it has asked. So a node that passes a `Reply` on *guards*
//! the call: it fails the call if the connection that the `Reply` took ends. It tells the caller's
//! node, which *releases* it when the call is over, and meanwhile fails the call itself if it loses
//! the guard's node. So the loss of any node or connection on the way fails the call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trapline_term::Ref;
use trapline_types::Refusal;

use super::{CONTROL, Peer};
use crate::signal::Signal;

/// One connection's part in forwarded calls, by their aliases.
#[derive(Default)]
pub(super) struct Forwarded {
    has_ended: bool,
    /// The calls that fail if it ends.
    dependent: BTreeSet<Ref>,
    /// The other node's calls that this one guards, and the connections that their replies took.
    guarded: BTreeMap<Ref, Vec<Arc<Peer>>>,
}

/// Ties a call on this node to a connection. Its monitor drops this when the call is over.
struct GuardedCall {
    peer: Arc<Peer>,
    alias: Ref,
    /// Whether the other node guards the call.
    awaits_release: bool,
}

impl Drop for GuardedCall {
    fn drop(&mut self) {
        self.peer.withdraw(self.alias);
        if self.awaits_release {
            self.peer.post(CONTROL, Signal::Release { alias: self.alias });
        }
    }
}

impl Peer {
    /// Guards the call `alias`, whose `Reply` has been committed to this connection.
    #[cold]
    pub fn guard(self: &Arc<Self>, alias: Ref) {
        if alias.node() == self.core().name().atom() {
            return self.guard_own(alias, false);
        }
        if !self.depend(alias) {
            return;
        }
        let Ok(caller) = self.core().route(alias.node()) else { return self.withdraw(alias) };
        let mut forwarded = caller.forwarded.lock();
        if forwarded.has_ended {
            drop(forwarded);
            return self.withdraw(alias);
        }
        forwarded.guarded.entry(alias).or_default().push(Arc::clone(self));
        drop(forwarded);
        caller.post(CONTROL, Signal::Guard { alias });
    }

    /// Has a call on this node fail if this connection ends first.
    pub(super) fn guard_own(self: &Arc<Self>, alias: Ref, awaits_release: bool) {
        let guarded = GuardedCall { peer: Arc::clone(self), alias, awaits_release };
        if let Some((caller, serial)) = self.core().maker_of(alias)
            && self.depend(alias)
        {
            let mut relations = caller.relations();
            if let Some(call) = relations.as_mut().and_then(|it| it.monitors.get_mut(&serial)) {
                call.guards.get_or_insert_default().push(Box::new(guarded));
            }
        }
    }

    /// Returns `false`, and fails the call, if the connection has ended already.
    fn depend(&self, alias: Ref) -> bool {
        let mut forwarded = self.forwarded.lock();
        if forwarded.has_ended {
            drop(forwarded);
            self.core().refuse(alias, Refusal::Unanswered);
            return false;
        }
        forwarded.dependent.insert(alias);
        true
    }

    fn withdraw(&self, alias: Ref) {
        self.forwarded.lock().dependent.remove(&alias);
    }

    pub(super) fn take_release(&self, alias: Ref) {
        let holders = self.forwarded.lock().guarded.remove(&alias);
        holders.into_iter().flatten().for_each(|holder| holder.withdraw(alias));
    }

    /// Fails the calls that depended on this connection. The other node does so for its own.
    pub(super) fn fail_forwarded(&self) {
        let ended = Forwarded { has_ended: true, ..Forwarded::default() };
        let Forwarded { dependent, guarded, .. } =
            std::mem::replace(&mut *self.forwarded.lock(), ended);
        for (alias, holders) in guarded {
            holders.iter().for_each(|holder| holder.withdraw(alias));
        }
        for alias in dependent.into_iter().filter(|alias| alias.node() != self.name().atom()) {
            self.core().refuse(alias, Refusal::Unanswered);
        }
    }
}
