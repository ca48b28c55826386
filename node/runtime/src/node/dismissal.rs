//! The order in which a stop tells processes to end.

use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use trapline_term::{Atom, Pid, atom};

use super::timetable::Phase;
use super::{Core, Node};
use crate::Reason;
use crate::guest::interpreter;
use crate::process::{Origin, Pcb};

/// The shutdown time of a process that no supervisor stops.
pub const SHUTDOWN_TIME: Duration = Duration::from_secs(5);
/// How many processes are told at a time. Each then takes more memory until it has run, so a stop
/// that told a million at once would need hundreds of megabytes.
const BATCH: usize = 2048;
/// How long a batch may wait for the schedulers to catch up with the last.
const BREATHER: Duration = Duration::from_millis(1);
/// How many of the processes that are about to be killed the log names.
const NAMED: usize = 10;

/// Returns when every process has ended or has had its time.
///
/// Erlang's applications and its kernel's servers have group leaders of their own. The other
/// processes may need them to the last, so they are told after those.
pub(super) async fn dismiss(node: &Node) {
    let (core, timetable) = (&*node.core, &node.core.lifecycle.timetable);
    let is_led =
        |process: &Arc<Pcb>| process.group_leader().and_then(|it| core.process(it)).is_some();
    stop_trees(core, |root| !root.is_bytecode() || !is_led(root) && sender(core, root).is_some())
        .await;

    // Tasks' mailboxes outlive the processes, which may still be answering their calls.
    let all = core.processes.all().into_iter().filter(|process| !process.is_mailbox());
    let (led, others): (Vec<_>, Vec<_>) = all.partition(|it| is_led(it) || serves_file(it));
    let mut others = Leaving::tell(core, others).await;
    // Under a deadline, the applications keep half of the time.
    let (start, half) = (Instant::now(), timetable.left(Phase::Trees) / 2);
    timetable.wait_until(Phase::Trees, || others.is_over(core) || start.elapsed() >= half).await;
    stop_trees(core, |root| root.is_bytecode() && !is_led(root)).await;

    let mut in_time = true;
    if let Some(interpreter) = interpreter(node) {
        tokio::select! {
            biased;
            () = interpreter.stop(node.clone()) => {}
            _ = timetable.wait_until(Phase::Processes, || false) => in_time = false,
        }
    }
    // What an application or a service has left behind is killed, as on OTP.
    let left_behind = led.iter().filter(|process| !is_led(process) && !serves_file(process));
    left_behind.for_each(|process| process.kill(Reason::KILLED));
    let mut led = Leaving::tell(core, led).await;
    in_time &=
        timetable.wait_until(Phase::Processes, || others.is_over(core) & led.is_over(core)).await;

    others.processes.append(&mut led.processes);
    if !others.processes.is_empty() {
        report(others.processes);
        if !in_time {
            core.note_cut_short();
        }
    }
}

/// Stops the trees whose roots are `chosen`, one at a time.
async fn stop_trees(core: &Core, chosen: impl Fn(&Arc<Pcb>) -> bool) {
    for root in tree_roots(core).into_iter().filter(chosen) {
        let from = sender(core, &root).or_else(|| parent(&root)).unwrap_or(root.pid());
        root.signal_exit(from, Reason::SHUTDOWN);
        let has_ended = || core.processes.get(root.id).is_none();
        if !core.lifecycle.timetable.wait_until(Phase::Trees, has_ended).await {
            core.note_cut_short();
            tracing::warn!(supervisor = %root.pid(), "no time is left to stop a tree in order");
        }
    }
}

/// The supervisors that no supervisor on this node stops, newest first. One that was started by
/// a worker in some tree comes last, since it is to end with that worker.
fn tree_roots(core: &Core) -> Vec<Arc<Pcb>> {
    // A parent is older, so the line of ancestors ends whatever a peer has claimed.
    let parent_of =
        |process: &Arc<Pcb>| core.process(parent(process)?).filter(|parent| parent.id < process.id);
    let mut roots = core.processes.all();
    roots.retain(|process| {
        supervises(process) && !parent_of(process).is_some_and(|p| supervises(&p))
    });
    roots.reverse();
    roots.sort_by_cached_key(|root| successors(parent_of(root), parent_of).any(|p| supervises(&p)));
    roots
}

fn parent(process: &Pcb) -> Option<Pid> {
    process.ties()?.peek()?.parent
}

fn supervises(process: &Pcb) -> bool {
    let is_otps =
        |(module, ..): (Atom, Atom, u8)| module == atom!("supervisor") && is_behaviour(process);
    process.ties().is_some_and(|ties| {
        ties.peek().is_some_and(|ties| ties.supervises || ties.shown_call.is_some_and(is_otps))
    })
}

/// Whether it is one of OTP's processes that buffer a file for another. Such a one must serve its owner to
/// the last, and then writes out what it has buffered and ends by itself.
fn serves_file(process: &Pcb) -> bool {
    let shown = process.ties().and_then(|ties| ties.peek()?.shown_call);
    shown.is_some_and(|(module, ..)| {
        matches!(
            module.as_str(),
            "raw_file_io_delayed" | "raw_file_io_deflate" | "raw_file_io_inflate"
        )
    })
}

/// Processes that have been told to stop.
struct Leaving {
    processes: Vec<Arc<Pcb>>,
    told: Instant,
}

impl Leaving {
    async fn tell(core: &Core, processes: Vec<Arc<Pcb>>) -> Self {
        // Every sender is chosen before any link breaks.
        let signals: Vec<_> =
            processes.iter().filter_map(|to| Some((sender(core, to)?, to))).collect();
        for (number, batch) in signals.chunks(BATCH).enumerate() {
            if number > 0 {
                let start = Instant::now();
                let goes_on = || core.schedulers.queued() < BATCH || start.elapsed() >= BREATHER;
                core.lifecycle.timetable.wait_until(Phase::Trees, goes_on).await;
            }
            for &(from, process) in batch {
                process.signal_exit(from, Reason::SHUTDOWN);
            }
        }
        Self { processes, told: Instant::now() }
    }

    /// Whether they have all ended, or have had their time. A long timeout gives them more.
    fn is_over(&mut self, core: &Core) -> bool {
        let share = core.lifecycle.timetable.timeout().unwrap_or_default() * 3 / 5;
        self.processes.retain(|process| core.processes.get(process.id).is_some());
        self.processes.is_empty() || self.told.elapsed() >= share.max(SHUTDOWN_TIME)
    }
}

fn report(mut processes: Vec<Arc<Pcb>>) {
    // A supervisor is late only because a child is.
    processes.sort_by_cached_key(|process| supervises(process));
    let describe = |process: &Arc<Pcb>| format!("{} {}", process.pid(), process.shown_origin());
    let next: Vec<_> = processes.iter().take(NAMED).skip(1).map(describe).collect();
    tracing::warn!(
        count = processes.len(), first = %processes[0].pid(), function = %processes[0].shown_origin(),
        next = (!next.is_empty()).then(|| next.join(", ")),
        "killing processes that did not stop in time"
    );
}

/// Whose `shutdown` a process obeys. One of OTP's behaviours obeys only its parent's, and is its own
/// parent if it was started without a link. Under another behaviour, it is for that one to stop it.
fn sender(core: &Core, process: &Pcb) -> Option<Pid> {
    if serves_file(process) {
        return None;
    }
    if !is_behaviour(process) {
        return Some(core.pid(0));
    }
    let family = process.ties().and_then(|ties| {
        let (ties, parent) = ties.peek().and_then(|ties| Some((ties, ties.parent?)))?;
        Some((parent, ties.linked().any(|linked| linked == parent)))
    });
    match family {
        Some((parent, true)) if core.process(parent).is_some_and(|it| is_behaviour(&it)) => None,
        Some((parent, _)) => Some(parent),
        None => Some(process.pid()),
    }
}

fn is_behaviour(process: &Pcb) -> bool {
    matches!(process.origin, Origin::Bytecode(module, ..) if module == atom!("proc_lib"))
}
