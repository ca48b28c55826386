//! `statistics`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use trapline_runtime::internal::beam::reductions;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use trapline_runtime::internal::beam::core;
use trapline_term::{Atom, TermRef, atom, atoms};

use super::ports::port::{Registry, Volume};
use crate::process::gc_stats;
use crate::vm::{Context, Entries, Items};

bifs! { "erlang":
    "statistics" / 1 => plain statistics,
}

bifs! { "erts_internal":
    "scheduler_wall_time" / 1 => plain measure_wall_time,
}

/// Each total as it was when last asked for.
#[derive(Default)]
struct Readings {
    reductions: AtomicU64,
    exact_reductions: AtomicU64,
    runtime: AtomicU64,
    wall_clock: AtomicU64,
    /// The uptime and each scheduler's busy microseconds when `scheduler_wall_time` was turned on.
    wall_time: Mutex<Option<(Duration, Vec<u64>)>>,
    microstates: Mutex<Microstates>,
}

/// The nanoseconds that each scheduler has been busy and idle while accounting was on.
#[derive(Default)]
struct Microstates {
    is_on: bool,
    totals: Vec<[u64; 2]>,
    /// The same since the node's start, as of the last update.
    seen: Vec<[u64; 2]>,
}

impl Microstates {
    fn update(&mut self, cx: &Context<'_>) {
        let uptime = cx.process.uptime().as_nanos() as u64;
        let split = |busy: u64| [busy * 1000, uptime.saturating_sub(busy * 1000)];
        let now = Vec::from_iter(busy_times(cx).into_iter().map(split));
        self.totals.resize(now.len(), [0; 2]);
        let changes = now.iter().flatten().zip(self.seen.iter().flatten()).filter(|_| self.is_on);
        for (total, (now, seen)) in self.totals.iter_mut().flatten().zip(changes) {
            *total += now.saturating_sub(*seen);
        }
        self.seen = now;
    }
}

fn statistics<'h>(cx: &mut Context<'h>, item: Atom) -> Option<TermRef<'h>> {
    let (process, readings) = (cx.process, core(cx.process.node()).extension::<Readings>());
    let since =
        |last: &AtomicU64, total: u64| (total, total.saturating_sub(last.swap(total, Relaxed)));
    let schedulers = || process.core().schedulers.all.iter();
    let queued = || Vec::from_iter(schedulers().map(|it| it.queued()));
    let active =
        || Vec::from_iter(schedulers().map(|it| it.queued() + usize::from(it.running() != 0)));
    let reductions = || schedulers().map(|it| it.reductions()).sum::<u64>() + reductions::spent();
    Some(match item.as_str() {
        "active_tasks" => cx.make(with_dirty_queues(active(), 1)),
        "active_tasks_all" => cx.make(with_dirty_queues(active(), 2)),
        "context_switches" => cx.make((schedulers().map(|it| it.slices()).sum::<u64>(), 0_u8)),
        "exact_reductions" => cx.make(since(&readings.exact_reductions, reductions())),
        "garbage_collection" => {
            let (count, words) = gc_stats::totals();
            cx.make((count, words, 0_u8))
        }
        "io" => {
            let Volume { input, output } = &core(process.node()).extension::<Registry>().bytes;
            cx.make((
                (atom!("input"), input.load(Relaxed)),
                (atom!("output"), output.load(Relaxed)),
            ))
        }
        "microstate_accounting" => microstates(cx, &mut readings.microstates.lock()),
        "reductions" => cx.make(since(&readings.reductions, reductions())),
        "run_queue" | "total_run_queue_lengths" | "total_run_queue_lengths_all" => {
            cx.make(queued().iter().sum::<usize>())
        }
        "run_queue_lengths" => cx.make(with_dirty_queues(queued(), 1)),
        "run_queue_lengths_all" => cx.make(with_dirty_queues(queued(), 2)),
        "runtime" => {
            let used = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).ok()?;
            cx.make(since(&readings.runtime, used.as_millis() as u64))
        }
        "scheduler_wall_time" | "scheduler_wall_time_all" => wall_time(cx, &readings),
        "total_active_tasks" | "total_active_tasks_all" => cx.make(active().iter().sum::<usize>()),
        "wall_clock" => cx.make(since(&readings.wall_clock, process.uptime().as_millis() as u64)),
        _ => return None,
    })
}

/// OTP's lists end in the queues of its dirty schedulers, where no process ever waits here.
fn with_dirty_queues(mut counts: Vec<usize>, dirty: usize) -> Items<Vec<usize>> {
    counts.resize(counts.len() + dirty, 0);
    Items(counts)
}

fn busy_times(cx: &Context<'_>) -> Vec<u64> {
    cx.process.core().schedulers.all.iter().map(|it| it.busy_time().as_micros() as u64).collect()
}

fn wall_time<'h>(cx: &mut Context<'h>, readings: &Readings) -> TermRef<'h> {
    let Some((start, before)) = readings.wall_time.lock().clone() else {
        return atoms::UNDEFINED.into();
    };
    let (busy, total) = (busy_times(cx), (cx.process.uptime() - start).as_micros() as u64);
    let times = (1_u32..).zip(busy.into_iter().zip(before));
    cx.make(Items(times.map(|(id, (busy, before))| (id, (busy - before).min(total), total))))
}

/// Turns `scheduler_wall_time` on or off, and returns whether it was on.
fn measure_wall_time(cx: &mut Context<'_>, on: bool) -> bool {
    let readings = core(cx.process.node()).extension::<Readings>();
    let now = (cx.process.uptime(), busy_times(cx));
    let mut start = readings.wall_time.lock();
    let was_on = start.is_some();
    *start = on.then(|| start.take().unwrap_or(now));
    was_on
}

/// All of a scheduler's work counts as `emulator`. Tools expect OTP's other states too.
fn microstates<'h>(cx: &mut Context<'h>, microstates: &mut Microstates) -> TermRef<'h> {
    microstates.update(cx);
    let others = [atom!("aux"), atom!("check_io"), atom!("gc"), atom!("other"), atom!("port")];
    let describe = |(id, &[busy, idle]): (u32, &[u64; 2])| {
        let counters = [(atom!("emulator"), busy), (atom!("sleep"), idle)];
        let counters = cx.make(Entries(counters.into_iter().chain(others.map(|name| (name, 0)))));
        let kind = atom!("scheduler").into();
        Entries([(atom!("counters"), counters), (atom!("id"), id.into()), (atom!("type"), kind)])
    };
    let threads = Vec::from_iter((1..).zip(&microstates.totals).map(describe));
    cx.make(Items(threads))
}

/// Takes `true`, `false` or `reset`, and returns whether `microstate_accounting` was on.
pub(super) fn account_microstates(cx: &Context<'_>, request: TermRef<'_>) -> Option<bool> {
    let readings = core(cx.process.node()).extension::<Readings>();
    let microstates = &mut *readings.microstates.lock();
    microstates.update(cx);
    if request == atom!("reset") {
        microstates.totals.clear();
        return Some(microstates.is_on);
    }
    Some(std::mem::replace(&mut microstates.is_on, request.as_bool()?))
}
