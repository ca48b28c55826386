//! `process_info`.
//!
//! The runtime knows some items of any process. The rest only a bytecode process itself can see, so
//! it runs a system task for them. For a Rust process they are empty.

mod inner;

use super::monitors::Down;
use crate::vm::Interrupts;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use trapline_runtime::internal::beam::{MonitorEntry, Monitored, Origin, Relations};

use smallvec::SmallVec;
use trapline_runtime::ProcessStatus;
use trapline_runtime::internal::beam::Pcb;
use trapline_runtime::internal::beam::reductions;
use trapline_term::{Atom, Pid, Term, TermRef, atom, atoms};

use self::inner::InnerInfo;
use super::processes::{local, local_now};
use super::send::copy;
use crate::vm::{Context, Fault, FromTerm, Items, ProcessView, Result, system_task};

bifs! { "erlang":
    "process_info" / 1 => traps summary,
    "process_info" / 2 => plain process_info_now | traps process_info,
}

/// The items that the runtime knows of any process.
const OUTER: [&str; 12] = [
    "group_leader",
    "initial_call",
    "links",
    "message_queue_len",
    "monitored_by",
    "monitors",
    "priority",
    "reductions",
    "registered_name",
    "status",
    "suspending",
    "trap_exit",
];

/// What `process_info/1` gives after the name.
const SUMMARY: [&str; 16] = [
    "current_function",
    "initial_call",
    "status",
    "message_queue_len",
    "links",
    "dictionary",
    "trap_exit",
    "error_handler",
    "priority",
    "group_leader",
    "total_heap_size",
    "heap_size",
    "stack_size",
    "reductions",
    "garbage_collection",
    "suspending",
];

/// One item, or a list of them.
struct Wanted<'h> {
    items: SmallVec<[TermRef<'h>; 4]>,
    is_list: bool,
}

fn process_info_now<'h>(cx: &mut Context<'h>, pid: Pid, wanted: Wanted<'h>) -> Result<'h> {
    let Some(process) = local_now(cx, pid)? else { return Ok(atoms::UNDEFINED.into()) };
    let sees_dictionary = pid == cx.process.pid() && !cx.state.attributes.flags().sensitive;
    let mut values = SmallVec::<[_; 4]>::new();
    for &item in &wanted.items {
        let value = outer(cx, &process, item).or_else(|| {
            sees_dictionary.then(|| inner::in_dictionary(cx.dictionary(), item, &mut cx.heap))?
        });
        values.push(value.ok_or(Fault::Trap)?);
    }
    Ok(wanted.answer(cx, &values))
}

async fn process_info<'h>(cx: &mut Context<'h>, pid: Pid, wanted: Wanted<'h>) -> Result<'h> {
    let values = values(cx, pid, &wanted.items).await?;
    Ok(values.map_or(atoms::UNDEFINED.into(), |values| wanted.answer(cx, &values)))
}

async fn summary<'h>(cx: &mut Context<'h>, pid: Pid) -> Result<'h> {
    let is_named =
        local(cx, pid).await?.is_some_and(|process| process.read(|it| it.name).is_some());
    let names = is_named.then_some("registered_name").into_iter().chain(SUMMARY);
    let items = names.map(|name| trapline_term::atom_from_literal(name).into()).collect();
    process_info(cx, pid, Wanted { items, is_list: true }).await
}

async fn values<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    items: &[TermRef<'h>],
) -> Result<'h, Option<Vec<TermRef<'h>>>> {
    let Some(process) = local(cx, pid).await? else { return Ok(None) };
    // The runtime's items are read first, since a system task wakes the process. The queue's length
    // is left to that task if it lists the messages, so that the two agree.
    let lists_messages = process.is_interpreted() && items.contains(&atom!("messages").into());
    let is_left = |item: TermRef<'_>| lists_messages && item == atom!("message_queue_len");
    let known: Vec<_> =
        items.iter().map(|&item| outer(cx, &process, item).filter(|_| !is_left(item))).collect();
    let unknown = items.iter().zip(&known).filter(|(_, value)| value.is_none());
    let unknown: Vec<Term> = unknown.map(|(&item, _)| copy(item)).collect();
    let depth = cx.state.beam.backtrace_depth.load(Relaxed);
    let answers = if process.is_interpreted() {
        let look = move |view: &mut ProcessView<'_>| {
            InnerInfo { process: &process, view: Some(view), depth }.describe(&unknown)
        };
        system_task(cx.process.node(), pid, look).await
    } else {
        Some(InnerInfo { process: &process, view: None, depth }.describe(&unknown))
    };
    let Some(mut answers) = answers.map(Vec::into_iter) else { return Ok(None) };
    Ok(known.into_iter().map(|value| value.or_else(|| Some(cx.make(answers.next()?)))).collect())
}

/// An item that the runtime knows.
fn outer<'h>(cx: &mut Context<'h>, process: &Arc<Pcb>, item: TermRef<'h>) -> Option<TermRef<'h>> {
    fn charged<T>(all: Vec<T>) -> Items<Vec<T>> {
        reductions::spend(all.len());
        Items(all)
    }
    Some(match item.as_atom()?.as_str() {
        "group_leader" => cx.make(cx.or_own_output(process.group_leader().as_deref().copied())),
        "initial_call" => cx.make(initial_call(process)),
        "links" => {
            let (mut ports, pids): (Vec<_>, _) = process.read(|it| {
                (it.resources.values().filter_map(|it| it.port()).collect(), it.linked())
            });
            ports.sort_unstable();
            let ports = ports.into_iter().map(Term::from);
            cx.make(charged(ports.chain(pids.into_iter().map(Term::from)).collect()))
        }
        "message_queue_len" => cx.make(process.mailbox().size().0),
        "monitored_by" => {
            let resources =
                process.read(crate::vm::ResourceMonitor::holders).into_iter().map(Term::from);
            let processes = process.read(Relations::monitored_by).into_iter().map(Term::from);
            cx.make(charged(processes.chain(resources).collect()))
        }
        "monitors" => cx.make(charged(process.read(monitors))),
        "priority" => cx.make(process.header.priority()),
        "reductions" => cx.make(process.header.reductions()),
        "registered_name" => process.read(|it| it.name).map_or(TermRef::nil(), TermRef::from),
        "status" => status(process).into(),
        "suspending" => {
            let all = super::suspend::suspending(process);
            cx.make(Items(all.chunk_by(Pid::eq).map(|same| (same[0], same.len(), 0_u8))))
        }
        "trap_exit" => cx.make(process.traps_exits()),
        _ => return None,
    })
}

fn status(process: &Arc<Pcb>) -> Atom {
    let (status, wait) = process.scheduling_status();
    // An Erlang process that waits for room to send is suspended, as on a busy port.
    let is_held = status == ProcessStatus::Waiting
        && matches!(wait.name(), "busy" | "mailbox" | "port_command");
    match status {
        ProcessStatus::Exiting => atom!("exiting"),
        _ if is_held || Interrupts::is_suspended(process) => atom!("suspended"),
        ProcessStatus::Running => atom!("running"),
        ProcessStatus::Runnable => atom!("runnable"),
        _ => atom!("waiting"),
    }
}

impl<'h> Wanted<'h> {
    fn answer(&self, cx: &mut Context<'h>, values: &[TermRef<'h>]) -> TermRef<'h> {
        match (&self.items[..], values) {
            _ if self.is_list => {
                cx.make(Items(self.items.iter().copied().zip(values.iter().copied())))
            }
            (&[item], &[name]) if item == atom!("registered_name") && name.is_nil() => name,
            _ => cx.make((self.items[0], values[0])),
        }
    }
}

impl<'h> FromTerm<'h> for Wanted<'h> {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let wanted = match term.as_list() {
            Some(items) => Self { items: items.collect(), is_list: true },
            None => Self { items: SmallVec::from_slice(&[term]), is_list: false },
        };
        reductions::spend(wanted.items.len());
        let is_outer =
            |item: TermRef<'_>| item.as_atom().is_some_and(|it| OUTER.contains(&it.as_str()));
        wanted.items.iter().all(|&item| is_outer(item) || inner::has(item)).then_some(wanted)
    }
}

/// The function that a process started with. One without a name counts as a fun.
fn initial_call(process: &Pcb) -> (Atom, Atom, u32) {
    match process.origin {
        Origin::Interpreted(module, function, arity) => (module, function, arity.into()),
        Origin::Function(name)
            if let [Ok(module), Ok(function)] = [name.module(), name.function].map(Atom::new) =>
        {
            (module, function, name.arity)
        }
        _ => (atom!("erlang"), atom!("apply"), 2),
    }
}

/// The kind and the target of each monitor that a process holds, oldest first. One on a node has none.
fn monitors(relations: &Relations) -> Vec<(Atom, Term)> {
    let describe = |entry: &MonitorEntry| match (entry.handler::<Down>(), &entry.target) {
        (Some(down), _) => Some((down.kind, down.source.clone())),
        (_, Monitored::Local(process)) => Some((atom!("process"), process.pid().into())),
        (_, Monitored::Remote(_, dest)) => Some((atom!("process"), (*dest).into())),
        _ => None,
    };
    let by_serial: BTreeMap<_, _> = relations.monitors.iter().collect();
    by_serial.into_values().filter_map(describe).collect()
}

/// The bytes of a process's control block and its mailbox.
pub(super) fn memory(process: &Arc<Pcb>) -> usize {
    size_of::<Pcb>() + process.read(|_| size_of::<Relations>()) + process.mailbox().size().1
}
