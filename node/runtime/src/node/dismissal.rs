//! The order in which a stop tells processes to end, once the supervision trees have.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use trapline_term::{Pid, atom};

use super::stop::wait_until;
use super::{Core, Node};
use crate::Reason;
use crate::guest::interpreter;
use crate::process::{Origin, Pcb};

/// How many processes are told at a time. Each then takes more memory until it has run, so a stop
/// that told a million at once would need hundreds of megabytes.
const BATCH: usize = 2048;
/// How long a batch may wait for the schedulers to catch up with the last.
const BREATHER: Duration = Duration::from_millis(1);

/// Returns the processes that are still there at `end`.
///
/// Erlang's applications and its kernel's servers have group leaders of their own. The other
/// processes may need them to the last, so they are told when those have ended, or at `midway`.
pub(super) async fn dismiss(node: &Node, midway: Instant, end: Instant) -> Vec<Arc<Pcb>> {
    let core = &node.core;
    // Tasks' mailboxes outlive the processes, which may still be answering their calls.
    let all = core.processes.all().into_iter().filter(|process| !process.is_mailbox());
    let is_led =
        |process: &Arc<Pcb>| process.group_leader().and_then(|it| core.process(it)).is_some();
    let (mut led, mut others): (Vec<_>, Vec<_>) = all.partition(is_led);
    let have_ended = |processes: &mut Vec<Arc<Pcb>>| {
        processes.retain(|process| core.processes.get(process.id).is_some());
        processes.is_empty()
    };

    shut_down(core, &others, midway).await;
    wait_until(midway, || have_ended(&mut others)).await;
    if let Some(interpreter) = interpreter(node) {
        let _ = timeout_at(end, interpreter.stop(node.clone())).await;
    }
    // What an application or a service has left behind is killed, as on OTP.
    led.iter().filter(|process| !is_led(process)).for_each(|process| process.kill(Reason::KILLED));
    shut_down(core, &led, end).await;
    others.append(&mut led);
    wait_until(end, || have_ended(&mut others)).await;
    others
}

async fn shut_down(core: &Core, processes: &[Arc<Pcb>], deadline: Instant) {
    // Every sender is chosen before any link breaks.
    let signals: Vec<_> = processes.iter().filter_map(|to| Some((sender(core, to)?, to))).collect();
    for (number, batch) in signals.chunks(BATCH).enumerate() {
        if number > 0 {
            let has_caught_up = || core.schedulers.queued() < BATCH;
            wait_until(deadline.min(Instant::now() + BREATHER), has_caught_up).await;
        }
        for &(from, process) in batch {
            process.signal_exit(from, Reason::SHUTDOWN);
        }
    }
}

/// Whose `shutdown` a process obeys. One of OTP's behaviours obeys only its parent's, and is its own
/// parent if it was started without a link. Under another behaviour, it is for that one to stop it.
fn sender(core: &Core, process: &Pcb) -> Option<Pid> {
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
