//! `system_monitor`.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{OnBusy, core};
use trapline_term::{Pid, Term, TermRef, atom, atoms};

use crate::vm::system_monitor::{Events, Subscription};
use crate::vm::{Context, FromTerm, SystemMonitor, options, spawn_task};

/// Mailboxes are looked at now and then, so that a send pays nothing for `long_message_queue`.
const LEAST_PAUSE: Duration = Duration::from_millis(10);
/// With many processes, a pause is this many times as long as the look before it.
const PAUSE_PER_LOOK: u32 = 50;

bifs! { "erlang":
    "system_monitor" / 0 => plain settings,
    "system_monitor" / 1 => plain restore,
    "system_monitor" / 2 => plain subscribe,
}

impl FromTerm<'_> for Events {
    fn from_term(list: TermRef<'_>) -> Option<Self> {
        let mut events = Self::default();
        let limit = |term| Some(usize::from_term(term)?.max(1));
        options::each(list, |option| {
            match option {
                ("long_gc", Some(time)) => events.long_gc = Some(limit(time)?),
                ("long_schedule", Some(time)) => events.long_schedule = Some(limit(time)?),
                ("large_heap", Some(size)) => events.large_heap = Some(limit(size)?),
                ("long_message_queue", Some(lengths)) => {
                    let lengths = <(usize, usize)>::from_term(lengths);
                    events.long_message_queue = Some(lengths.filter(|(short, long)| short < long)?);
                }
                ("busy_port", None) => events.busy_port = true,
                ("busy_dist_port", None) => events.busy_dist_port = true,
                _ => return None,
            }
            Some(())
        })?;
        Some(events)
    }
}

fn settings(cx: &mut Context<'_>) -> Term {
    let Some(it) = cx.state.beam.system_monitor.subscription(cx.process.node()) else {
        return atoms::UNDEFINED.into();
    };
    let events = [
        it.events.busy_dist_port.then(|| Term::from(atom!("busy_dist_port"))),
        it.events.busy_port.then(|| atom!("busy_port").into()),
        it.events.large_heap.map(|size| (atom!("large_heap"), size).into()),
        it.events.long_schedule.map(|time| (atom!("long_schedule"), time).into()),
        it.events.long_gc.map(|time| (atom!("long_gc"), time).into()),
        it.events.long_message_queue.map(|lengths| (atom!("long_message_queue"), lengths).into()),
    ];
    (it.receiver, Term::list(events.into_iter().flatten())).into()
}

fn restore<'h>(cx: &mut Context<'h>, wanted: TermRef<'h>) -> Option<Term> {
    if wanted == atoms::UNDEFINED {
        return subscribe(cx, wanted, Events::default());
    }
    let (receiver, events) = <(TermRef<'h>, Events)>::from_term(wanted)?;
    subscribe(cx, receiver, events)
}

/// Gives the old settings.
fn subscribe<'h>(cx: &mut Context<'h>, receiver: TermRef<'h>, events: Events) -> Option<Term> {
    let (old, node) = (settings(cx), cx.process.node());
    let new = if receiver == atoms::UNDEFINED || events == Events::default() {
        None
    } else {
        Some(Arc::new(Subscription {
            receiver: cx.process.find(receiver.as_pid()?)?.pid(),
            events,
        }))
    };
    if let Some(it) = &new
        && let Some(lengths) = it.events.long_message_queue
    {
        spawn_task(node, watch_mailboxes(node.clone(), Arc::downgrade(it), lengths));
    }
    let on_busy = core(node).extension::<OnBusy>();
    on_busy.0.get_or_init(|| |peer| SystemMonitor::report_busy(peer.atom().into()));
    cx.state.beam.system_monitor.subscribe(new);
    Some(old)
}

/// Runs for as long as the subscription lasts.
async fn watch_mailboxes(node: Node, subscription: Weak<Subscription>, lengths: (usize, usize)) {
    let (monitor, mut pause) = (core(&node).extension::<SystemMonitor>(), LEAST_PAUSE);
    let mut were_long = HashSet::<Pid>::default();
    while tokio::time::timeout(pause, node.stopped()).await.is_err()
        && let Some(it) = monitor.subscription(&node)
        && std::ptr::eq(Arc::as_ptr(&it), subscription.as_ptr())
    {
        let (start, mut are_long) = (Instant::now(), HashSet::default());
        for process in core(&node).processes.all() {
            let (length, was_long) =
                (process.mailbox().size().0, were_long.contains(&process.pid()));
            let is_long = if was_long { length > lengths.0 } else { length >= lengths.1 };
            if is_long != was_long && !process.is_exiting() {
                it.report(&process, atom!("long_message_queue"), is_long.into());
            }
            are_long.extend(is_long.then(|| process.pid()));
            tokio::task::coop::consume_budget().await;
        }
        (were_long, pause) = (are_long, LEAST_PAUSE.max(start.elapsed() * PAUSE_PER_LOOK));
    }
}
