//! The process that `erlang:system_monitor` has named, and the events that it is told of.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{Pcb, core};
use trapline_term::{Atom, Pid, Term, atom};

#[derive(Default)]
pub(crate) struct SystemMonitor {
    /// Whether slices and collections are measured. It spares them the lock otherwise.
    is_measuring: AtomicBool,
    subscription: Mutex<Option<Arc<Subscription>>>,
}

pub(crate) struct Subscription {
    pub(crate) receiver: Pid,
    pub(crate) events: Events,
}

/// Times are in milliseconds, and sizes in words.
#[derive(Default, PartialEq)]
pub(crate) struct Events {
    pub(crate) long_gc: Option<usize>,
    pub(crate) long_schedule: Option<usize>,
    pub(crate) large_heap: Option<usize>,
    /// A queue is long from the second length on, until it is down to the first.
    pub(crate) long_message_queue: Option<(usize, usize)>,
    pub(crate) busy_port: bool,
    pub(crate) busy_dist_port: bool,
}

impl SystemMonitor {
    /// The subscription ends with its receiver.
    pub(crate) fn subscription(&self, node: &Node) -> Option<Arc<Subscription>> {
        let subscription = &mut *self.subscription.lock();
        let is_gone = |it: &mut Arc<Subscription>| {
            core(node).process(it.receiver).is_none_or(|receiver| receiver.is_exiting())
        };
        if subscription.take_if(is_gone).is_some() {
            self.is_measuring.store(false, Relaxed);
        }
        subscription.clone()
    }

    pub(crate) fn subscribe(&self, new: Option<Arc<Subscription>>) {
        let subscription = &mut *self.subscription.lock();
        let limit = |it: &Events| it.long_gc.or(it.long_schedule).or(it.large_heap);
        self.is_measuring.store(new.as_ref().and_then(|it| limit(&it.events)).is_some(), Relaxed);
        *subscription = new;
    }

    /// The time, if work that starts now is to be measured.
    #[inline]
    pub(crate) fn start_measuring(&self) -> Option<Instant> {
        self.is_measuring.load(Relaxed).then(Instant::now)
    }

    /// Reports that the running process is about to wait for room at a port, or at a peer's name.
    #[cold]
    pub(crate) fn report_busy(obstacle: Term) {
        let Some(process) = Pcb::current() else { return };
        let Some(it) = process.core().extension::<Self>().subscription(process.node()) else {
            return;
        };
        let (is_wanted, event) = match obstacle.as_port() {
            Some(_) => (it.events.busy_port, atom!("busy_port")),
            None => (it.events.busy_dist_port, atom!("busy_dist_port")),
        };
        if is_wanted {
            it.report(&process, event, obstacle);
        }
    }
}

impl Subscription {
    /// The receiver hears nothing about itself, which would only make more of the same.
    pub(crate) fn report(&self, about: &Pcb, event: Atom, details: Term) {
        if about.pid() != self.receiver {
            let message = Term::from((atom!("monitor"), about.pid(), event, details));
            let _ = about.node().addr(self.receiver).force_send(message);
        }
    }
}
