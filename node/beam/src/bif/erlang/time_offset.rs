//! Monitors of the time offset.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::vm::options::MonitorOptions;
use parking_lot::Mutex;
use trapline_runtime::internal::beam::{Pcb, core};
use trapline_term::{Ref, Term, atom};

use crate::vm::{Beam, Context, since_epoch, spawn_task};

/// How often a node measures for its monitors, while it has any.
const POLL: Duration = Duration::from_secs(1);

/// A node's monitors of its time offset. A task polls for as long as there are any.
#[derive(Default)]
struct Monitors(Mutex<Vec<Monitor>>);

struct Monitor {
    watcher: Arc<Pcb>,
    reference: Ref,
    tag: Term,
    /// The warp that the watcher knows of.
    known: i64,
}

/// `monitor(time_offset, clock_service)`, which gives a message for every change until it is removed.
pub(super) fn monitor(cx: &Context<'_>, options: MonitorOptions) -> Ref {
    let tag = options.tag.clone().unwrap_or_else(|| atom!("CHANGE").into());
    let source = (atom!("time_offset"), atom!("clock_service").into());
    let reference = super::monitors::monitor_other(&cx.process.pcb, source, None, options);
    let (warp, all) = (&cx.state.beam.warp, core(cx.process.node()).extension::<Monitors>());
    let mut monitors = all.0.lock();
    if monitors.is_empty() {
        let polling = poll(
            Arc::downgrade(&cx.state.beam),
            all.clone(),
            since_epoch(cx.state.beam.started_at),
        );
        spawn_task(cx.process.node(), polling);
    }
    monitors.push(Monitor {
        watcher: Arc::clone(&cx.process.pcb),
        reference,
        tag,
        known: warp.measure(),
    });
    reference
}

async fn poll(beam: Weak<Beam>, all: Arc<Monitors>, first_offset: i64) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(beam) = beam.upgrade() else { return };
        let mut monitors = all.0.lock();
        monitors.retain(|monitor| monitor.watcher.has_monitor(monitor.reference));
        if monitors.is_empty() {
            return;
        }
        let warp = beam.warp.measure();
        for monitor in monitors.iter_mut().filter(|monitor| monitor.known != warp) {
            monitor.known = warp;
            monitor.tell(first_offset.saturating_add(warp));
        }
    }
}

impl Monitor {
    fn tell(&self, offset: i64) {
        let [kind, source] = [atom!("time_offset"), atom!("clock_service")].map(Term::from);
        let change =
            Term::tuple([self.tag.clone(), self.reference.into(), kind, source, offset.into()]);
        let _ = self.watcher.node().addr(self.watcher.pid()).force_send(change);
    }
}
