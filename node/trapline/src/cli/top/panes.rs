//! The columns and the rows of each pane.

use std::cmp::Reverse;

use ratatui::style::Stylize;
use ratatui::text::Span;

use super::feed::LEADERS;
use super::figures::{count, or_dash, size};
use super::picture::{Peer, Picture, Process, Scheduler};
use super::table::{Column, Table};
use crate::cli::ps::Sort;

/// The widths of the longest count and of the longest size.
const COUNT: usize = 5;
const SIZE: usize = 10;
const BAR: u64 = 20;

pub(super) fn schedulers(picture: &Picture) -> Table {
    let columns = [
        Column::text("SCHEDULER", 0, 0),
        Column::figure("", BAR as usize, 2),
        Column::figure("LOAD", 4, 0),
        Column::figure("RUN QUEUE", COUNT, 0),
        Column::figure("REDS/s", COUNT, 1),
        Column::text("RUNNING", 0, 3),
    ];
    let row = |(index, scheduler): (usize, &Scheduler)| {
        let busy_us = picture.scheduler_rate(index, |scheduler| scheduler.busy_us);
        let percent = busy_us.map(|micros| (micros.min(1_000_000) + 5_000) / 10_000);
        [
            index.to_string().into(),
            bar(percent.unwrap_or(0)),
            or_dash(percent, |percent| format!("{percent}%")).into(),
            count(scheduler.run_queue).into(),
            or_dash(picture.scheduler_rate(index, |scheduler| scheduler.reductions), count).into(),
            scheduler.running.clone().unwrap_or_default().into(),
        ]
    };
    Table::new(columns, picture.survey.vitals.schedulers.iter().enumerate().map(row), "")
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

pub(super) fn peers(picture: &Picture) -> Table {
    let columns = [
        Column::text("PEER", 0, 0),
        Column::text("STATE", "connecting".len(), 0),
        Column::figure("OUT/s", COUNT, 1),
        Column::figure("IN/s", COUNT, 1),
        Column::figure("BYTES OUT/s", SIZE, 3),
        Column::figure("BYTES IN/s", SIZE, 3),
        Column::figure("BUFFER", SIZE, 0),
        Column::figure("TRAPPED", COUNT, 4),
    ];
    let row = |peer: &Peer| {
        let rate = |of, show| or_dash(picture.peer_rate(peer, of), show).into();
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
    Table::new(columns, picture.survey.vitals.peers.iter().map(row), "no peers")
}

pub(super) fn processes(picture: &Picture, sort: Sort) -> Table {
    let score = |process: &Process| match sort {
        Sort::Reductions => process.recent_reductions,
        Sort::Queue => process.queue_len,
        Sort::Memory => process.memory,
    };
    let mut processes: Vec<_> = picture.survey.processes.iter().collect();
    // Among the many with a score of zero, those that stand out in another way come first.
    processes.sort_by_key(|process| {
        let Process { queue_len, recent_reductions, name, .. } = process;
        Reverse((score(process), queue_len, recent_reductions, name.is_some()))
    });
    // The rest came for another order, and in this one others would stand between them.
    processes.truncate(LEADERS as usize);

    let sortable = |heading: &str, width, by, spare| match sort == by {
        true => Column::figure(&format!("▼{heading}"), width, 0),
        false => Column::figure(&format!(" {heading}"), width, spare),
    };
    let columns = [
        Column::figure("ID", 0, 1),
        Column::text("NAME", 0, 2),
        Column::text("FUNCTION", 0, 0),
        Column::text("STATE", "wait message".len(), 3),
        Column::text("PRIORITY", 0, 6),
        sortable("REDS/s", COUNT, Sort::Reductions, 4),
        Column::figure("REDS", COUNT, 7),
        sortable("QUEUE", COUNT, Sort::Queue, 4),
        sortable("MEMORY", SIZE, Sort::Memory, 5),
    ];
    let row = |process: &Process| {
        let is_idle =
            process.status == "waiting" && process.recent_reductions == 0 && process.queue_len == 0;
        [
            process.id.to_string().into(),
            process.name.clone().unwrap_or_default().bold(),
            process.function.clone().into(),
            state(process),
            process.priority.clone().into(),
            or_dash(picture.per_second(process.recent_reductions), count).into(),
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
