//! Links and monitors that cross a connection, and the processes that hear when it ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use trapline_term::Pid;
use trapline_types::{Dest, Epoch, Loss, NodeEvent, Reason};

use super::{Peer, Phase};
use crate::mailbox::Message;
use crate::process::{Ending, Exit, Location, MonitorEntry, Monitored, Pcb, monitor_tag};
use crate::signal::Signal;

/// The connections that will tell a process when they end.
#[derive(Default)]
struct Dependencies(HashMap<Epoch, Dependency>);

struct Dependency(Arc<Peer>, u64);

impl Drop for Dependency {
    fn drop(&mut self) {
        self.0.state.lock().dependents.remove(&self.1);
    }
}

impl Peer {
    /// Has the end of this epoch break what `process` has over it: at once, if it has ended.
    pub(super) fn add_dependent(self: &Arc<Self>, process: &Arc<Pcb>) {
        let Some(mut relations) = process.relations() else { return };
        let Dependencies(known) = relations.local_mut();
        let mut state = self.state.lock();
        if let Phase::Down(loss) = &state.phase {
            let loss = loss.clone();
            drop((state, relations));
            return self.break_relations(process, &loss);
        }
        state.dependents.insert(process.header.id);
        known.entry(self.epoch).or_insert_with(|| Dependency(Arc::clone(self), process.header.id));
    }

    /// Fires each link and monitor of `process` that crosses this connection, which has ended.
    pub(super) fn break_relations(&self, process: &Arc<Pcb>, loss: &Loss) {
        let (epoch, Some(mut relations)) = (Some(self.epoch), process.relations()) else { return };
        relations.local_mut::<Dependencies>().0.remove(&self.epoch);
        self.forget_windows(&mut relations);
        relations.remote_holders.retain(|_, (_, over)| *over != self.epoch);
        let links = relations.links.iter().filter(|(_, link)| link.epoch == epoch);
        let monitors = relations.monitors.iter().filter(|(_, monitor)| monitor.epoch() == epoch);
        let links: BTreeSet<_> = links.map(|(pid, _)| *pid).collect();
        let monitors: BTreeSet<_> = monitors.map(|(serial, _)| *serial).collect();
        drop(relations);
        monitors.into_iter().for_each(|serial| process.fire(serial, Ending::Lost(loss.clone())));
        for from in links {
            let exit = Exit { from, reason: Reason::NOCONNECTION };
            process.break_link(exit, |link| link.epoch == epoch);
        }
    }

    /// Links `process` to `to`, which is on the other node.
    pub(crate) fn link(self: &Arc<Self>, process: &Arc<Pcb>, to: Pid) {
        // Posted under the lock, so that the two ends see links and unlinks in one order.
        process.update(|relations| {
            if relations.add_remote_link(to, self.epoch, true) {
                self.post(process.lane(), Signal::Link { from: process.pid(), to });
            }
        });
        self.add_dependent(process);
    }

    /// Sets up a monitor of a process on the other node, which is told of that.
    pub fn monitor(self: &Arc<Self>, by: &Arc<Pcb>, serial: u64, of: Dest, entry: MonitorEntry) {
        // A mailbox's task goes on after its exit, and nobody would undo this monitor.
        if !by.is_exiting()
            && let Location::On(_, to) = self.core().locate(of)
        {
            self.add_monitor(by, serial, Some(of), entry);
            let (from, reference) = (by.pid(), by.reference(serial));
            self.post(by.lane(), Signal::Monitor { from, to, reference });
        }
    }

    /// Records a monitor on `target`, or else on the connection itself, and sends nothing.
    pub(crate) fn add_monitor(
        self: &Arc<Self>,
        holder: &Arc<Pcb>,
        serial: u64,
        target: Option<Dest>,
        monitor: MonitorEntry,
    ) {
        let target = target
            .map_or(Monitored::Connection(self.epoch), |it| Monitored::Remote(self.epoch, it));
        let _ = holder.add_monitor(serial, MonitorEntry { target, ..monitor });
        self.add_dependent(holder);
    }

    pub(super) fn announce(&self, event: &NodeEvent) {
        for (&(_, serial), (process, tell)) in self.core().peers().subscribers.lock().iter() {
            if let Some(mut message) = tell(self, event) {
                message.stamp_mut().tag = monitor_tag(serial);
                process.mailbox().force(message);
            }
        }
    }
}

pub(super) type Subscriber = (Arc<Pcb>, Box<dyn Fn(&Peer, &NodeEvent) -> Option<Message> + Send>);

/// Has `process` get what `tell` makes of each connection that comes up or goes down, until the
/// monitor is removed whose serial this returns.
pub fn subscribe(
    process: &Arc<Pcb>,
    tell: impl Fn(&Peer, &NodeEvent) -> Option<Message> + Send + 'static,
) -> u64 {
    struct Subscription(Arc<Pcb>, u64);

    impl Drop for Subscription {
        fn drop(&mut self) {
            let subscriber =
                self.0.core().peers().subscribers.lock().remove(&(self.0.header.id, self.1));
            drop(subscriber);
        }
    }

    let (serial, subscriber) = (process.next_serial(), (Arc::clone(process), Box::new(tell) as _));
    process.core().peers().subscribers.lock().insert((process.header.id, serial), subscriber);
    let guards = Some(Box::new(vec![Box::new(Subscription(Arc::clone(process), serial)) as _]));
    let _ = process.add_monitor(serial, MonitorEntry { guards, ..MonitorEntry::new(|_, _| None) });
    serial
}
