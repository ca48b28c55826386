//! The members and subscribers of every group, as one node knows them.
//!
//! A change is made, journalled and told to subscribers under one lock, so all see the same order.
//! No user's code runs under it: a subscriber's function runs when its receive reaches the event.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use trapline_builtins::Notifier;
use trapline_runtime::Never;
use trapline_runtime::internal::behaviours::{Gone, Pcb, Peer, Resource, reductions};
use trapline_term::{Atom, Pid, atom};

use crate::replica::{Entry, Journal, Key, Move, Replica};

#[derive(Default)]
pub(super) struct Table(RwLock<State>);

#[derive(Default)]
struct State {
    /// Only the groups that have a member or a subscriber.
    groups: BTreeMap<Key, Members>,
    journal: Journal,
    subscriptions: u64,
}

pub(super) struct Members {
    membership: Arc<Membership>,
    local: BTreeSet<Pid>,
    remote: BTreeSet<Pid>,
    subscribers: BTreeMap<u64, Arc<Subscriber>>,
}

/// A place in a group. Each local member owns it, so as to leave as it exits.
struct Membership {
    table: Weak<Table>,
    key: Key,
}

pub(super) struct Subscriber {
    membership: Arc<Membership>,
    id: u64,
    notifier: Notifier<(Move, Pid)>,
}

impl Table {
    /// Looks at a group, or gives the default for one that nobody is in.
    pub(super) fn read<R: Default>(&self, key: &Key, look: impl FnOnce(&Members) -> R) -> R {
        reductions::spend(1);
        self.0.read().groups.get(key).map(look).unwrap_or_default()
    }

    pub(super) fn join(self: &Arc<Self>, key: &Key, member: &Arc<Pcb>) -> Result<(), Gone> {
        self.edit(key, |members, journal| {
            member.adopt(members.membership.clone())?;
            if members.local.insert(member.pid()) {
                members.announce(Move::Join, member.pid());
                journal.record(Entry::Join(key.clone(), member.pid().id()));
            }
            Ok(())
        })
    }

    pub(super) fn leave(self: &Arc<Self>, key: &Key, member: &Arc<Pcb>) -> bool {
        self.edit(key, |members, journal| {
            let was_member = members.local.remove(&member.pid());
            if was_member {
                member.release(&*members.membership);
                members.announce(Move::Leave, member.pid());
                journal.record(Entry::Leave(key.clone(), member.pid().id()));
            }
            was_member
        })
    }

    pub(super) fn subscribe(
        self: &Arc<Self>,
        key: &Key,
        notifier: Notifier<(Move, Pid)>,
    ) -> Weak<Subscriber> {
        let id = self.0.write().next_subscription();
        // `notifier` outlives the lock, since dropping the last of it drops a user's function.
        self.edit(key, |members, _| {
            let (membership, notifier) = (Arc::clone(&members.membership), notifier.clone());
            let subscriber = Arc::new(Subscriber { membership, id, notifier });
            if subscriber.notifier.owner.adopt(subscriber.clone()).is_ok() {
                members.all().for_each(|pid| subscriber.tell(Move::Join, pid));
                members.subscribers.insert(id, Arc::clone(&subscriber));
            }
            Arc::downgrade(&subscriber)
        })
    }

    fn edit<R>(
        self: &Arc<Self>,
        key: &Key,
        change: impl FnOnce(&mut Members, &mut Journal) -> R,
    ) -> R {
        reductions::spend(1);
        let State { groups, journal, .. } = &mut *self.0.write();
        let members = groups.entry(key.clone()).or_insert_with(|| Members::new(self, key));
        let result = change(members, journal);
        if members.len() == 0 && members.subscribers.is_empty() {
            groups.remove(key);
        }
        result
    }
}

impl State {
    fn next_subscription(&mut self) -> u64 {
        self.subscriptions += 1;
        self.subscriptions
    }
}

impl Replica for Table {
    type Item = Never;
    const WAITS_FOR_SILENT_PEERS: bool = false;

    fn service_name() -> Atom {
        atom!("trapline_groups")
    }

    fn journal<R>(&self, work: impl FnOnce(&mut Journal) -> R) -> R {
        work(&mut self.0.write().journal)
    }

    fn take_journal_and_snapshot(&self) -> (Vec<Entry>, Vec<Entry>) {
        let mut state = self.0.write();
        let journal = state.journal.take();
        let snapshot = state.groups.iter().flat_map(|(key, members)| {
            members.local().map(|pid| Entry::Join(key.clone(), pid.id()))
        });
        (journal, snapshot.collect())
    }

    fn move_remote(self: &Arc<Self>, _: &Peer, key: &Key, movement: Move, pid: Pid) {
        self.edit(key, |members, _| {
            let is_news = match movement {
                Move::Join => members.remote.insert(pid),
                Move::Leave => members.remote.remove(&pid),
            };
            if is_news {
                members.announce(movement, pid);
            }
        });
    }

    fn receive_item(&self, _: &Peer, item: Never) {
        match item {}
    }
}

impl Members {
    fn new(table: &Arc<Table>, key: &Key) -> Self {
        Self {
            membership: Arc::new(Membership { table: Arc::downgrade(table), key: key.clone() }),
            local: BTreeSet::new(),
            remote: BTreeSet::new(),
            subscribers: BTreeMap::new(),
        }
    }

    pub(super) fn local(&self) -> impl Iterator<Item = Pid> {
        self.local.iter().copied()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Pid> {
        self.local.iter().chain(&self.remote).copied()
    }

    pub(super) fn contains(&self, pid: Pid) -> bool {
        self.local.contains(&pid) || self.remote.contains(&pid)
    }

    pub(super) fn len(&self) -> usize {
        self.local.len() + self.remote.len()
    }

    fn announce(&self, movement: Move, pid: Pid) {
        self.subscribers.values().for_each(|subscriber| subscriber.tell(movement, pid));
    }
}

impl Resource for Membership {
    fn owner_exited(self: Arc<Self>, member: &Arc<Pcb>) {
        if let Some(table) = self.table.upgrade() {
            table.leave(&self.key, member);
        }
    }
}

impl Subscriber {
    /// Returns whether it was still active.
    pub(super) fn cancel(&self) -> bool {
        self.notifier.owner.release(self);
        let Some(table) = self.membership.table.upgrade() else { return false };
        table
            .edit(&self.membership.key, |members, _| members.subscribers.remove(&self.id))
            .is_some()
    }

    fn tell(&self, movement: Move, pid: Pid) {
        reductions::spend(1);
        // One that is exiting is about to be removed.
        let _ = self.notifier.notify((movement, pid), 0);
    }
}

impl Resource for Subscriber {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        self.cancel();
    }
}
