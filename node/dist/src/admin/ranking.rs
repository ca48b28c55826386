//! Finding the few processes that stand out among millions.
//!
//! One pass reads three numbers from each process, and only the leaders are described. That still
//! takes a while, so it belongs on the blocking pool.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use serde::Serialize;
use trapline_runtime::internal::dist::{Pcb, core};
use trapline_runtime::{Node, Priority, ProcessInfo, ProcessStatus};
use trapline_term::{Atom, Pid};

/// What to rank processes by. The greatest comes first, and among equals the oldest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// How long it has lived.
    Age,
    /// The work that it has done.
    Reductions,
    /// The messages in its mailbox.
    Queue,
    /// The bytes in its mailbox.
    Memory,
}

impl Measure {
    fn of(self, reductions: u64, (queue_len, memory): (usize, usize)) -> u64 {
        match self {
            Self::Age => 0,
            Self::Reductions => reductions,
            Self::Queue => queue_len as u64,
            Self::Memory => memory as u64,
        }
    }
}

/// Describes the first `limit` processes by `measure`.
pub(super) fn rank(node: &Node, measure: Measure, limit: usize) -> Vec<ProcessInfo> {
    let processes = core(node).processes.all();
    let mut leaders = Leaders::new(limit);
    for (index, process) in processes.iter().enumerate() {
        leaders.offer(index, measure.of(process.header.reductions(), process.mailbox().size()));
    }
    let leaders: BTreeSet<_> = leaders.indices().collect();
    let mut ranked: Vec<_> = leaders.into_iter().filter_map(|at| processes[at].info()).collect();
    // They have run on meanwhile, and the order must be that of the figures that are shown.
    ranked.sort_by_key(|info| Reverse(measure.of(info.reductions, (info.queue_len, info.memory))));
    ranked
}

/// Ranks a node's processes again and again, by the work that each has done in between.
#[derive(Debug, Default)]
pub(super) struct Surveyor {
    /// Each process's id and reductions at the last survey, in the order of the ids.
    last: Vec<(u64, u64)>,
}

/// The part of a [`ProcessInfo`] whose size doesn't grow with the process's links and monitors.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Summary {
    id: u64,
    pid: Pid,
    name: Option<Atom>,
    label: Option<String>,
    function: String,
    status: ProcessStatus,
    waiting_for: Option<&'static str>,
    priority: Priority,
    reductions: u64,
    /// Those since the last survey, or all of them if that didn't see the process.
    recent_reductions: u64,
    queue_len: usize,
    memory: usize,
}

impl Surveyor {
    /// The first `limit` processes by recent reductions, by queue length and by memory, each once
    /// and oldest first.
    pub(super) fn survey(&mut self, node: &Node, limit: usize) -> Vec<Summary> {
        const MEASURES: [Measure; 3] = [Measure::Reductions, Measure::Queue, Measure::Memory];
        let processes = core(node).processes.all();
        let mut leaders = MEASURES.map(|_| Leaders::new(limit));
        let mut now = Vec::with_capacity(processes.len());
        let mut last = self.last.iter().peekable();
        for (index, process) in processes.iter().enumerate() {
            while last.next_if(|(id, _)| *id < process.header.id).is_some() {}
            let before =
                last.next_if(|(id, _)| *id == process.header.id).map_or(0, |&(_, spent)| spent);
            let (reductions, mailbox) = (process.header.reductions(), process.mailbox().size());
            now.push((process.header.id, reductions));
            for (leaders, measure) in leaders.iter_mut().zip(MEASURES) {
                leaders.offer(index, measure.of(reductions.saturating_sub(before), mailbox));
            }
        }
        let last = std::mem::replace(&mut self.last, now);
        let summarise = |index: usize| {
            let (id, reductions) = self.last[index];
            let before = last.binary_search_by_key(&id, |&(id, _)| id).map_or(0, |at| last[at].1);
            summary(&processes[index], reductions, reductions.saturating_sub(before))
        };
        let leaders: BTreeSet<_> = leaders.into_iter().flat_map(Leaders::indices).collect();
        leaders.into_iter().filter_map(summarise).collect()
    }
}

fn summary(process: &Arc<Pcb>, reductions: u64, recent_reductions: u64) -> Option<Summary> {
    let (id, pid) = (process.header.id, process.pid());
    process.core().processes.get(id)?;
    let (name, function) = (process.read(|it| it.name), process.function().to_string());
    let ((status, waiting_for), (queue_len, memory)) = (process.status(), process.mailbox().size());
    let priority = process.header.priority();
    Some(Summary {
        id,
        pid,
        name,
        label: process.label(),
        function,
        status,
        waiting_for,
        priority,
        reductions,
        recent_reductions,
        queue_len,
        memory,
    })
}

/// The indices with the highest scores so far. The one that would leave next is on top.
struct Leaders {
    limit: usize,
    heap: BinaryHeap<(Reverse<u64>, usize)>,
}

impl Leaders {
    fn new(limit: usize) -> Self {
        Self { limit, heap: BinaryHeap::new() }
    }

    fn offer(&mut self, index: usize, score: u64) {
        let entry = (Reverse(score), index);
        if self.heap.len() < self.limit {
            self.heap.push(entry);
        } else if let Some(mut last) = self.heap.peek_mut()
            && entry < *last
        {
            *last = entry;
        }
    }

    fn indices(self) -> impl Iterator<Item = usize> {
        self.heap.into_iter().map(|(_, index)| index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leaders_are_the_highest_and_among_equals_the_first() {
        let leaders = |limit| {
            let mut leaders = Leaders::new(limit);
            (0..).zip([1, 5, 3, 9, 3, 0]).for_each(|(index, score)| leaders.offer(index, score));
            Vec::from_iter(leaders.indices().collect::<BTreeSet<_>>())
        };
        assert!(leaders(0).is_empty());
        assert_eq!(leaders(3), [1, 2, 3]);
        assert_eq!(leaders(usize::MAX), [0, 1, 2, 3, 4, 5]);
    }
}
