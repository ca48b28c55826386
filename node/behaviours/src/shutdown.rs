//! The order in which a node's stop tells processes to end.

use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use trapline_builtins::functions::{Interpreter, Role, interpreter};
use trapline_runtime::internal::behaviours::{Core, Pcb, Phase, SHUTDOWN_TIME, Stop, core};
use trapline_runtime::{Node, Reason};
use trapline_term::Pid;

use crate::membership::announce_leaving;
use crate::supervisor::started::supervises;

/// How many processes are told at a time. Each then takes more memory until it has run, so a stop
/// that told a million at once would need hundreds of megabytes.
const BATCH: usize = 2048;
/// How long a batch may wait for the schedulers to catch up with the last.
const BREATHER: Duration = Duration::from_millis(1);
/// How many of the processes that are about to be killed the log names.
const NAMED: usize = 10;

struct Stopping<'a> {
    core: &'a Core,
    stop: Arc<Stop>,
    interpreter: Option<Arc<dyn Interpreter>>,
}

/// Returns when every process has ended or has had its time.
///
/// Erlang's applications and its kernel's servers have group leaders of their own. The other
/// processes may need them to the last, so they are told after those.
pub async fn shut_down(node: Node) {
    announce_leaving(&node);
    let (core, stop) = (&**core(&node), Stop::of(core(&node)));
    let this = Stopping { core, stop: Arc::clone(&stop), interpreter: interpreter(&node) };
    let has_leader = |it: &Pcb| it.group_leader().and_then(|it| core.process(*it)).is_some();
    let leads_all = this.interpreter.as_ref().is_some_and(|it| it.stops_all_bytecode());
    let is_led = |process: &Pcb| has_leader(process) || leads_all && process.is_interpreted();
    let is_helper = |process: &Pcb| this.role(process) == Role::Helper;
    this.stop_trees(|root| !root.is_interpreted() || !is_led(root) && this.sender(root).is_some())
        .await;
    // Tasks' mailboxes outlive the processes, which may still be answering their calls.
    let all = core.processes.all().into_iter().filter(|process| !process.is_mailbox());
    let is_last = |it: &Pcb| is_led(it) || matches!(this.role(it), Role::Helper | Role::System);
    let (led, others): (Vec<_>, Vec<_>) = all.partition(|it| is_last(it));
    let mut others = this.tell(others).await;
    // Under a deadline, the applications keep half of the time.
    let (start, half) = (Instant::now(), stop.left(Phase::Trees) / 2);
    stop.wait_until(Phase::Trees, || this.is_over(&mut others) || start.elapsed() >= half).await;
    this.stop_trees(|root| root.is_interpreted() && !is_led(root)).await;
    let mut in_time = true;
    if let Some(interpreter) = this.interpreter.clone() {
        tokio::select! {
            biased;
            () = interpreter.stop(node.clone()) => {}
            _ = stop.wait_until(Phase::Processes, || false) => in_time = false,
        }
    }
    // What an application or a service has left behind is killed, as on OTP.
    led.iter()
        .filter(|it| !has_leader(it) && !is_helper(it))
        .for_each(|it| it.kill(Reason::KILLED));
    let mut led = this.tell(led).await;
    in_time &= stop
        .wait_until(Phase::Processes, || this.is_over(&mut others) & this.is_over(&mut led))
        .await;
    others.processes.append(&mut led.processes);
    if !others.processes.is_empty() {
        this.report(others.processes);
        if !in_time {
            stop.note_cut_short();
        }
    }
    crate::topic::flush(&node, &stop).await;
}

/// Processes that have been told to stop.
struct Leaving {
    processes: Vec<Arc<Pcb>>,
    told: Instant,
}

impl Stopping<'_> {
    fn role(&self, process: &Pcb) -> Role {
        self.interpreter.as_ref().map_or(Role::Plain, |interpreter| interpreter.role(process))
    }

    fn supervises(&self, process: &Pcb) -> bool {
        supervises(process) || self.role(process) == Role::Supervisor
    }

    /// Stops the trees whose roots are `chosen`, one at a time.
    async fn stop_trees(&self, chosen: impl Fn(&Pcb) -> bool) {
        for root in self.tree_roots().into_iter().filter(|root| chosen(root)) {
            let from =
                self.sender(&root).or_else(|| root.read(|it| it.parent)).unwrap_or(root.pid());
            root.signal_exit(from, Reason::SHUTDOWN, false);
            let has_ended = || self.core.processes.get(root.header.id).is_none();
            if !self.stop.wait_until(Phase::Trees, has_ended).await {
                self.stop.note_cut_short();
                tracing::warn!(supervisor = %root.pid(), "no time is left to stop a tree in order");
            }
        }
    }

    /// The supervisors that no supervisor on this node stops, newest first. One that was started by
    /// a worker in some tree comes last, since it is to end with that worker.
    fn tree_roots(&self) -> Vec<Arc<Pcb>> {
        // A parent is older, so the line of ancestors ends whatever a peer has claimed.
        let parent_of = |child: &Arc<Pcb>| {
            self.core
                .process(child.read(|it| it.parent)?)
                .filter(|it| it.header.id < child.header.id)
        };
        let mut roots = self.core.processes.all();
        roots.retain(|it| {
            self.supervises(it) && !parent_of(it).is_some_and(|it| self.supervises(&it))
        });
        roots.reverse();
        roots.sort_by_cached_key(|root| {
            successors(parent_of(root), parent_of).any(|it| self.supervises(&it))
        });
        roots
    }

    async fn tell(&self, processes: Vec<Arc<Pcb>>) -> Leaving {
        // Every sender is chosen before any link breaks.
        let signals: Vec<_> =
            processes.iter().filter_map(|to| Some((self.sender(to)?, to))).collect();
        for (number, batch) in signals.chunks(BATCH).enumerate() {
            if number > 0 {
                let start = Instant::now();
                let goes_on =
                    || self.core.schedulers.queued() < BATCH || start.elapsed() >= BREATHER;
                self.stop.wait_until(Phase::Trees, goes_on).await;
            }
            batch.iter().for_each(|&(from, to)| to.signal_exit(from, Reason::SHUTDOWN, false));
        }
        Leaving { processes, told: Instant::now() }
    }

    /// Whether they have all ended, or have had their time. A long timeout gives them more.
    fn is_over(&self, Leaving { processes, told }: &mut Leaving) -> bool {
        let share = self.stop.timeout().unwrap_or_default() * 3 / 5;
        processes.retain(|process| self.core.processes.get(process.header.id).is_some());
        processes.is_empty() || told.elapsed() >= share.max(SHUTDOWN_TIME)
    }

    /// Whose `shutdown` a process obeys. One of OTP's behaviours obeys only its parent's, and is its own
    /// parent if it was started without a link. Under another behaviour, it is for that one to stop it.
    fn sender(&self, process: &Pcb) -> Option<Pid> {
        let is_behaviour = |it: &Pcb| matches!(self.role(it), Role::Behaviour | Role::Supervisor);
        if !is_behaviour(process) {
            return (self.role(process) == Role::Plain).then(|| self.core.pid(0));
        }
        match process.read(|it| it.parent.map(|parent| (parent, it.links.contains_key(&parent)))) {
            Some((parent, true))
                if self.core.process(parent).is_some_and(|it| is_behaviour(&it)) =>
            {
                None
            }
            Some((parent, _)) => Some(parent),
            None => Some(process.pid()),
        }
    }

    fn report(&self, mut processes: Vec<Arc<Pcb>>) {
        // A supervisor is late only because a child is.
        processes.sort_by_cached_key(|process| self.supervises(process));
        let describe = |process: &Arc<Pcb>| format!("{} {}", process.pid(), process.function());
        let next: Vec<_> = processes.iter().take(NAMED).skip(1).map(describe).collect();
        tracing::warn!(
            count = processes.len(), first = %processes[0].pid(), function = %processes[0].function(),
            next = (!next.is_empty()).then(|| next.join(", ")),
            "killing processes that did not stop in time"
        );
    }
}
