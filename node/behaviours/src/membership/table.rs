//! The members and their subscribers, as one node knows them.
//!
//! A change is made and told under one lock, so all subscribers see the same order.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use trapline_builtins::Notifier;
use trapline_runtime::internal::behaviours::{Pcb, Resource, core};
use trapline_runtime::{Node, NodeName};
use trapline_term::{Atom, Pid};

use super::{Member, MemberEvent};
use crate::subscription::{Cancel, Subscription};

#[derive(Default)]
pub(super) struct Table(Mutex<State>);

#[derive(Default)]
struct State {
    members: BTreeMap<NodeName, Member>,
    /// The mailbox that has asked about this node, on each other node.
    watchers: BTreeMap<Atom, Pid>,
    subscribers: BTreeMap<u64, Arc<Subscriber>>,
    subscriptions: u64,
}

struct Subscriber {
    table: Weak<Table>,
    id: u64,
    notifier: Notifier<MemberEvent>,
}

impl Table {
    pub(super) fn describe(&self, local: Member) {
        self.0.lock().members.insert(local.name, local);
    }

    pub(super) fn local(&self, name: NodeName) -> Member {
        self.0.lock().local(name).clone()
    }

    pub(super) fn list(&self, local: NodeName) -> Vec<Member> {
        let mut state = self.0.lock();
        state.local(local);
        state.members.values().cloned().collect()
    }

    pub(super) fn introduce(&self, node: &Node, watcher: Pid) -> Member {
        let mut state = self.0.lock();
        state.watchers.insert(watcher.node(), watcher);
        state.forget_lost_watchers(node);
        state.local(node.name()).clone()
    }

    /// Marks this node as leaving. If that is news, gives its description and whom to send it.
    pub(super) fn leave(&self, node: &Node) -> Option<(Member, Vec<Pid>)> {
        let mut state = self.0.lock();
        let local = state.local(node.name());
        if std::mem::replace(&mut local.is_leaving, true) {
            return None;
        }
        let local = local.clone();
        state.announce(&MemberEvent::Leaving(local.clone()));
        state.forget_lost_watchers(node);
        Some((local, state.watchers.values().copied().collect()))
    }

    /// Records what a peer has said of itself. The news that it leaves may overtake its first answer.
    pub(super) fn learn(&self, member: Member) {
        let mut state = self.0.lock();
        let known = state.members.get(&member.name).map(|known| known.is_leaving);
        for event in news(known, &member) {
            state.members.insert(member.name, member.clone());
            state.announce(&event);
        }
    }

    pub(super) fn forget(&self, peer: NodeName) {
        let mut state = self.0.lock();
        if let Some(member) = state.members.remove(&peer) {
            state.announce(&MemberEvent::Down(member));
        }
    }

    pub(super) fn subscribe(
        self: &Arc<Self>,
        local: NodeName,
        notifier: Notifier<MemberEvent>,
    ) -> Subscription {
        // `subscriber` outlives the lock, since dropping the last of it drops a user's function.
        let subscriber;
        let mut state = self.0.lock();
        state.local(local);
        state.subscriptions += 1;
        subscriber =
            Arc::new(Subscriber { table: Arc::downgrade(self), id: state.subscriptions, notifier });
        if subscriber.notifier.owner.adopt(subscriber.clone()).is_ok() {
            let present = state.members.values().flat_map(|member| news(None, member));
            present.for_each(|event| subscriber.tell(event));
            state.subscribers.insert(subscriber.id, Arc::clone(&subscriber));
        }
        Subscription(Arc::downgrade(&subscriber) as _)
    }
}

/// The events that bring someone up to date who knows whether `member` `was_leaving`, or nothing.
fn news(was_leaving: Option<bool>, member: &Member) -> impl Iterator<Item = MemberEvent> + use<> {
    let up = was_leaving.is_none().then(|| MemberEvent::Up(member.clone()));
    let leaves = member.is_leaving && was_leaving != Some(true);
    up.into_iter().chain(leaves.then(|| MemberEvent::Leaving(member.clone())))
}

impl State {
    fn local(&mut self, name: NodeName) -> &mut Member {
        self.members.entry(name).or_insert_with(|| Member::named(name))
    }

    fn announce(&self, event: &MemberEvent) {
        self.subscribers.values().for_each(|subscriber| subscriber.tell(event.clone()));
    }

    fn forget_lost_watchers(&mut self, node: &Node) {
        self.watchers.retain(|&name, _| core(node).peers().get(name).is_some_and(|it| it.is_up()));
    }
}

impl Subscriber {
    fn tell(&self, event: MemberEvent) {
        // One that is exiting is about to be removed.
        let _ = self.notifier.notify(event, 0);
    }
}

impl Cancel for Subscriber {
    fn cancel(&self) -> bool {
        self.notifier.owner.release(self);
        self.table.upgrade().and_then(|it| it.0.lock().subscribers.remove(&self.id)).is_some()
    }
}

impl Resource for Subscriber {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        self.cancel();
    }
}
