//! A supervisor's records of its children.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Index, IndexMut, RangeBounds};
use std::time::Duration;

use tokio::time::Instant;
use trapline_runtime::Timer;
use trapline_term::{Pid, Term};

use super::child::Spec;
use super::protocol::{Answer, Refusal};
use super::starting::Running;
use super::{ChildInfo, ChildStatus};

/// Counts up as children are added, so it gives the order in which they start.
pub(super) type Key = u64;

#[derive(Default)]
pub(super) struct Children {
    records: BTreeMap<Key, Record>,
    by_id: HashMap<Term, Key>,
    by_pid: HashMap<Pid, Key>,
    restarting: BTreeSet<Key>,
    added: Key,
}

pub(super) struct Record {
    pub(super) id: Term,
    pub(super) spec: Spec,
    status: ChildStatus,
    /// While it runs, the process that [stands for it](Running::linked).
    pub(super) linked: Option<Pid>,
    /// When it came into that status.
    pub(super) since: Instant,
    pub(super) restarts: u64,
    /// How long it waited for its last restart.
    pub(super) waited: Option<Duration>,
    /// Ends the wait for its next.
    pub(super) timer: Option<Timer>,
}

impl Record {
    pub(super) fn status(&self) -> ChildStatus {
        self.status
    }

    /// Whether its wait is over.
    pub(super) fn is_due(&self) -> bool {
        self.timer.as_ref().is_some_and(|timer| timer.remaining().is_none())
    }

    /// The refusal for a request that needs the child not to be there, or not to run.
    pub(super) fn in_the_way(&self) -> Refusal {
        self.status.pid().map_or(Refusal::AlreadyPresent, Refusal::AlreadyStarted)
    }
}

impl Children {
    /// Adds a child that is not running yet.
    pub(super) fn add(&mut self, spec: Spec) -> Answer<Key> {
        self.added += 1;
        let id = match spec.given_id() {
            Some(id) => id,
            None => {
                while self.by_id.contains_key(&Term::from(self.added)) {
                    self.added += 1;
                }
                self.added.into()
            }
        };
        if let Some(&key) = self.by_id.get(&id) {
            return Err(self[key].in_the_way());
        }
        self.by_id.insert(id.clone(), self.added);
        let (status, since) = (ChildStatus::Stopped, Instant::now());
        let record = Record {
            id,
            spec,
            status,
            linked: None,
            since,
            restarts: 0,
            waited: None,
            timer: None,
        };
        self.records.insert(self.added, record);
        Ok(self.added)
    }

    pub(super) fn remove(&mut self, key: Key) {
        self.set(key, ChildStatus::Stopped);
        if let Some(record) = self.records.remove(&key) {
            self.by_id.remove(&record.id);
        }
    }

    /// Changes a child's status, which ends any wait for its restart.
    pub(super) fn set(&mut self, key: Key, status: ChildStatus) {
        let Some(record) = self.records.get_mut(&key) else { return };
        if let Some(timer) = record.timer.take() {
            timer.cancel();
        }
        record.since = Instant::now();
        match status {
            ChildStatus::Restarting => self.restarting.insert(key),
            _ => self.restarting.remove(&key),
        };
        let old = std::mem::replace(&mut record.status, status);
        for pid in old.pid().into_iter().chain(record.linked.take()) {
            self.by_pid.remove(&pid);
        }
    }

    pub(super) fn set_running(&mut self, key: Key, &Running { pid, linked }: &Running) {
        self.set(key, ChildStatus::Running(pid));
        self[key].linked = Some(linked);
        self.by_pid.extend([(pid, key), (linked, key)]);
    }

    pub(super) fn get(&self, key: Key) -> Option<&Record> {
        self.records.get(&key)
    }

    /// The first child that waits for its restart.
    pub(super) fn first_restarting(&self) -> Option<Key> {
        self.restarting.first().copied()
    }

    pub(super) fn running_as(&self, pid: Pid) -> Option<Key> {
        self.by_pid.get(&pid).copied()
    }

    pub(super) fn with_id(&self, id: &Term) -> Option<Key> {
        self.by_id.get(id).copied()
    }

    /// The child with this id, or else with this pid.
    pub(super) fn find(&self, child: &Term) -> Answer<Key> {
        self.with_id(child).or_else(|| self.running_as(child.as_pid()?)).ok_or(Refusal::NotFound)
    }

    pub(super) fn keys(&self, range: impl RangeBounds<Key>) -> Vec<Key> {
        self.records.range(range).map(|(&key, _)| key).collect()
    }

    pub(super) fn describe(&self) -> Vec<ChildInfo> {
        let describe = |record: &Record| ChildInfo {
            id: record.id.clone(),
            status: record.status,
            restarts: record.restarts,
        };
        self.records.values().map(describe).collect()
    }
}

impl Index<Key> for Children {
    type Output = Record;

    fn index(&self, key: Key) -> &Record {
        &self.records[&key]
    }
}

impl IndexMut<Key> for Children {
    fn index_mut(&mut self, key: Key) -> &mut Record {
        self.records.get_mut(&key).expect("a key is used only while its child is there")
    }
}
