//! Who holds each key of a registry. No user's code runs under the locks here.

use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::{DashMap, Entry};
use trapline_runtime::Addr;
use trapline_runtime::internal::behaviours::{Gone, Pcb, Resource, reductions};
use trapline_term::{Pid, Term};

use super::usage::{Usage, Use};

pub(super) struct Holders<M>(DashMap<Term, Arc<Claim<M>>>);

/// Frees the keys of a server that will handle no more messages.
pub(crate) fn give_up_keys(server: &Arc<Pcb>) {
    let keys = server.update(|relations| std::mem::take(&mut relations.local_mut::<Keys>().claims));
    keys.iter().flatten().filter_map(Weak::upgrade).for_each(|claim| claim.owner_exited(server));
}

/// Whether a server that has had no message for `timeout` may stop. If so, its keys are free.
pub(crate) fn retire(server: &Arc<Pcb>, timeout: Duration) -> bool {
    let usage = server.read(|relations| Some(Arc::clone(&relations.local::<Keys>()?.usage)));
    usage.is_none_or(|usage| usage.retire(timeout, || server.mailbox().size().0 > 0))
}

/// A process's claims in all registries.
#[derive(Default)]
struct Keys {
    claims: Vec<Weak<dyn Resource>>,
    usage: Arc<Usage>,
}

/// One process's hold on one key. It counts for nothing once the process has begun to exit.
struct Claim<M> {
    holders: Weak<Holders<M>>,
    key: Term,
    owner: Arc<Pcb>,
    addr: Addr<M>,
    usage: Arc<Usage>,
}

pub(super) enum Refusal<M> {
    Taken(Pid, Addr<M>),
    NoProcess,
}

impl<M: Send + 'static> Holders<M> {
    pub(super) fn new() -> Self {
        Self(DashMap::new())
    }

    pub(super) fn get(&self, key: &Term) -> Option<Addr<M>> {
        reductions::spend(1);
        self.0.get(key)?.holder()
    }

    /// The holder, for a caller that is about to send to it.
    pub(super) fn get_for_use(&self, key: &Term) -> Option<(Addr<M>, Use)> {
        reductions::spend(1);
        self.0.get(key)?.begin_use()
    }

    pub(super) fn all(&self) -> Vec<(Term, Addr<M>)> {
        self.0.iter().filter_map(|claim| Some((claim.key.clone(), claim.holder()?))).collect()
    }

    pub(super) fn claim(
        self: &Arc<Self>,
        key: &Term,
        owner: Arc<Pcb>,
        addr: &Addr<M>,
    ) -> Result<(), Refusal<M>> {
        reductions::spend(1);
        let entry = self.0.entry(key.clone());
        if let Entry::Occupied(entry) = &entry
            && let Some(holder) = entry.get().holder()
        {
            return match &entry.get().owner {
                same if *same == owner => Ok(()),
                other => Err(Refusal::Taken(other.pid(), holder)),
            };
        }
        let holders = Arc::downgrade(self);
        let usage = owner.update(|relations| Arc::clone(&relations.local_mut::<Keys>().usage));
        let usage = usage.ok_or(Refusal::NoProcess)?;
        let claim = Arc::new(Claim { holders, key: key.clone(), owner, addr: addr.clone(), usage });
        // The entry stays locked, so an exit that follows this finds the claim in place.
        claim.owner.adopt(claim.clone()).map_err(|Gone| Refusal::NoProcess)?;
        claim.owner.update(|relations| {
            let keys = &mut relations.local_mut::<Keys>().claims;
            // Sweeping only when the vector is about to grow keeps a claim's cost constant.
            if keys.len() == keys.capacity() {
                keys.retain(|claim| claim.strong_count() > 0);
                keys.reserve(keys.len());
            }
            keys.push(Arc::downgrade(&claim) as _);
        });
        entry.insert(claim);
        Ok(())
    }

    pub(super) fn remove(&self, key: &Term) -> Option<Addr<M>> {
        reductions::spend(1);
        let (_, claim) = self.0.remove(key)?;
        claim.owner.release(&*claim);
        claim.holder()
    }
}

impl<M> Claim<M> {
    fn holder(&self) -> Option<Addr<M>> {
        (!self.owner.is_exiting() && !self.usage.is_retired()).then(|| self.addr.clone())
    }

    fn begin_use(&self) -> Option<(Addr<M>, Use)> {
        (!self.owner.is_exiting()).then(|| Some((self.addr.clone(), self.usage.begin()?)))?
    }
}

impl<M: Send + 'static> Resource for Claim<M> {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        if let Some(holders) = self.holders.upgrade() {
            // A successor may have the key by now.
            holders.0.remove_if(&self.key, |_, current| Arc::ptr_eq(current, &self));
        }
    }
}
