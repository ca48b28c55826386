//! The columns and the rows of each pane.

use std::cmp::Reverse;

use ratatui::style::Stylize;
use ratatui::text::Span;

use super::format::{count, or_dash, size};
use super::poller::TOP_PROCESSES;
use super::snapshot::{Peer, Process, Scheduler, Snapshot};
use super::table::{Column, Table};
use crate::cli::ps::Sort;

/// The widths of the longest count and of the longest size.
const COUNT: usize = 5;
const SIZE: usize = 10;
const BAR: u64 = 20;

pub(super) fn schedulers(snapshot: &Snapshot) -> Table {
    let columns = [
        Column::text("SCHEDULER", 0, 0),
        Column::number("", BAR as usize, 2),
        Column::number("LOAD", 4, 0),
        Column::number("RUN QUEUE", COUNT, 0),
        Column::number("REDS/s", COUNT, 1),
        Column::text("RUNNING", 0, 3),
    ];
    let row = |(index, scheduler): (usize, &Scheduler)| {
        let busy_us = snapshot.scheduler_rate(index, |scheduler| scheduler.busy_us);
        let percent = busy_us.map(|micros| (micros.min(1_000_000) + 5_000) / 10_000);
        [
            index.to_string().into(),
            bar(percent.unwrap_or(0)),
            or_dash(percent, |percent| format!("{percent}%")).into(),
            count(scheduler.run_queue).into(),
            or_dash(snapshot.scheduler_rate(index, |scheduler| scheduler.reductions), count).into(),
            scheduler.running.clone().unwrap_or_default().into(),
        ]
    };
    Table::new(columns, snapshot.survey.counters.schedulers.iter().enumerate().map(row), "")
}

fn bar(percent: u64) -> Span<'static> {
    let full = (percent * BAR).div_ceil(100);
    let bar: String = (0..BAR).map(|cell| if cell < full { '■' } else { '·' }).collect();
    match percent {
        ..70 => bar.green(),
        70..90 => bar.yellow(),
        _ => bar.red(),
    }
}

pub(super) fn peers(snapshot: &Snapshot) -> Table {
    let columns = [
        Column::text("PEER", 0, 0),
        Column::text("STATE", "connecting".len(), 0),
        Column::number("OUT/s", COUNT, 1),
        Column::number("IN/s", COUNT, 1),
        Column::number("BYTES OUT/s", SIZE, 3),
        Column::number("BYTES IN/s", SIZE, 3),
        Column::number("BUFFER", SIZE, 0),
        Column::number("TRAPPED", COUNT, 4),
    ];
    let row = |peer: &Peer| {
        let rate = |of, show| or_dash(snapshot.peer_rate(peer, of), show).into();
        [
            peer.name.clone().into(),
            match (peer.up, peer.trapped) {
                (false, _) => "connecting".yellow(),
                (true, 0) if peer.erlang => "up, Erlang".green(),
                (true, 0) => "up".green(),
                (true, _) => "busy".yellow(),
            },
            rate(|peer| peer.sent.signals, count),
            rate(|peer| peer.received.signals, count),
            rate(|peer| peer.sent.bytes, size),
            rate(|peer| peer.received.bytes, size),
            size(peer.buffered).into(),
            count(peer.trapped).into(),
        ]
    };
    Table::new(columns, snapshot.survey.counters.peers.iter().map(row), "no peers")
}

pub(super) fn processes(snapshot: &Snapshot, sort: Sort) -> Table {
    let score = |process: &Process| match sort {
        Sort::Reductions => process.recent_reductions,
        Sort::Queue => process.queue_len,
        Sort::Memory => process.memory,
    };
    let mut processes: Vec<_> = snapshot.survey.processes.iter().collect();
    // Among the many with a score of zero, those that stand out in another way come first.
    processes.sort_by_key(|process| {
        let Process { queue_len, recent_reductions, name, .. } = process;
        Reverse((score(process), queue_len, recent_reductions, name.is_some()))
    });
    // The others lead another sort order. In this one, processes that weren't sent may outrank them.
    processes.truncate(TOP_PROCESSES as usize);

    let sortable = |heading: &str, width, by, drop_order| match sort == by {
        true => Column::number(&format!("▼{heading}"), width, 0),
        false => Column::number(&format!(" {heading}"), width, drop_order),
    };
    let columns = [
        Column::number("ID", 0, 1),
        Column::text("NAME", 0, 2),
        Column::text("FUNCTION", 0, 0),
        Column::text("STATE", "wait message".len(), 3),
        Column::text("PRIORITY", 0, 6),
        sortable("REDS/s", COUNT, Sort::Reductions, 4),
        Column::number("REDS", COUNT, 7),
        sortable("QUEUE", COUNT, Sort::Queue, 4),
        sortable("MEMORY", SIZE, Sort::Memory, 5),
    ];
    let row = |process: &Process| {
        let is_idle =
            process.status == "waiting" && process.recent_reductions == 0 && process.queue_len == 0;
        [
            process.id.to_string().into(),
            match &process.name {
                Some(name) => name.clone().bold(),
                None => process.label.clone().unwrap_or_default().into(),
            },
            process.function.clone().into(),
            state(process),
            process.priority.clone().into(),
            or_dash(snapshot.per_second(process.recent_reductions), count).into(),
            count(process.reductions).into(),
            count(process.queue_len).into(),
            size(process.memory).into(),
        ]
        .map(|cell| if is_idle { cell.dim() } else { cell })
    };
    Table::new(columns, processes.into_iter().map(row), "no processes")
}

fn state(process: &Process) -> Span<'static> {
    match (process.status.as_str(), &process.waiting_for) {
        ("trapped", Some(trap)) => format!("trap {trap}").yellow(),
        ("waiting", Some(what)) => format!("wait {what}").into(),
        (status, _) => status.to_owned().green(),
    }
}
