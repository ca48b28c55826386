//! A store in this process's memory. It is the model that the other stores are tested against.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::records::*;
use crate::{Store, StoreError};

/// A store for tests and simulation. Clones share their data.
///
/// A request is done whole when its future is first polled, and never fails.
#[derive(Clone)]
pub struct Memory {
    id: i64,
    data: Arc<Mutex<Data>>,
}

/// A kind and a key.
type EntityId = (Arc<str>, Arc<str>);
/// An entity and a call's id.
type AnswerId = (EntityId, Arc<str>);
/// One kind's reminders, by time and key, each with its key's shard.
type Reminders = BTreeMap<(Millis, Arc<str>), u16>;

#[derive(Default)]
struct Data {
    leases: BTreeMap<LeaseId, Lease>,
    /// The highest number of a batch that each lease has applied.
    sequences: BTreeMap<LeaseId, i64>,
    shards: BTreeMap<String, Vec<Shard>>,
    generation: u64,
    entities: BTreeMap<EntityId, Entity>,
    reminders: BTreeMap<Arc<str>, Reminders>,
    answers: BTreeMap<AnswerId, Answer>,
    expiries: BTreeSet<(Millis, AnswerId)>,
}

struct Entity {
    state: Vec<u8>,
    due: Option<Millis>,
}

impl Default for Memory {
    fn default() -> Self {
        Self { id: fastrand::i64(..), data: Arc::default() }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("memory")
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Store for Memory {
    fn update<'a>(
        &'a self,
        changes: &'a [Change],
        known: Option<u64>,
    ) -> BoxFuture<'a, Result<Table, StoreError>> {
        Box::pin(async move {
            let mut data = self.data.lock();
            changes.iter().for_each(|change| data.change(change));
            let generation = data.generation;
            let shards = (known != Some(generation))
                .then(|| data.shards.values().flatten().cloned().collect());
            Ok(Table {
                store: self.id,
                leases: data.leases.values().cloned().collect(),
                generation,
                shards,
            })
        })
    }

    fn exchange<'a>(&'a self, batch: &'a Batch) -> BoxFuture<'a, Result<Outcome, StoreError>> {
        Box::pin(async move { Ok(self.data.lock().exchange(batch)) })
    }

    fn due<'a>(
        &'a self,
        lease: LeaseId,
        kind: &'a str,
        until: Millis,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<Due>, StoreError>> {
        Box::pin(async move {
            let data = self.data.lock();
            let reminders = data.reminders.get(kind).into_iter().flatten();
            Ok(reminders
                .take_while(|((at, _), _)| *at <= until)
                .filter(|(_, shard)| {
                    data.shard(kind, **shard).is_some_and(|shard| shard.owner == Some(lease))
                })
                .take(limit)
                .map(|((at, key), _)| Due { key: key.to_string(), at: *at })
                .collect())
        })
    }
}

impl Data {
    fn change(&mut self, change: &Change) {
        match change {
            Change::Declare { kind, shards: count } => {
                let shards = self.shards.entry(kind.clone()).or_default();
                if shards.is_empty() {
                    shards.extend((0..*count).map(|number| Shard {
                        kind: kind.clone(),
                        number,
                        owner: None,
                        epoch: 0,
                    }));
                    self.generation += u64::from(*count);
                }
            }
            Change::Join(lease) => {
                self.leases.entry(lease.id).or_insert_with(|| lease.clone());
                self.sequences.entry(lease.id).or_insert(0);
            }
            Change::Renew(lease) => {
                if let Some(held) =
                    self.leases.get_mut(&lease.id).filter(|held| held.beat < lease.beat)
                {
                    held.clone_from(lease);
                }
            }
            Change::Evict { lease, beat } => {
                if self.leases.get(lease).is_some_and(|held| held.beat <= *beat) {
                    self.leases.remove(lease);
                    self.sequences.remove(lease);
                    for shard in self
                        .shards
                        .values_mut()
                        .flatten()
                        .filter(|shard| shard.owner == Some(*lease))
                    {
                        shard.owner = None;
                        shard.epoch += 1;
                        self.generation += 1;
                    }
                }
            }
            Change::Assign { kind, shard, epoch, to } => {
                let shard = self
                    .shards
                    .get_mut(kind)
                    .and_then(|shards| shards.get_mut(usize::from(*shard)));
                if let Some(shard) = shard.filter(|shard| shard.epoch == *epoch) {
                    shard.owner =
                        to.filter(|to| self.leases.get(to).is_some_and(|lease| !lease.leaving));
                    shard.epoch += 1;
                    self.generation += 1;
                }
            }
        }
    }

    fn exchange(&mut self, batch: &Batch) -> Outcome {
        match (self.sequences.get_mut(&batch.lease), batch.sequence) {
            (Some(highest), Some(sequence)) if *highest <= sequence => *highest = sequence,
            (Some(_), None) => {}
            _ => return Outcome::refused(batch),
        }
        let writes = batch
            .writes
            .iter()
            .map(|write| batch.sequence.ok_or(Fenced).and_then(|_| self.write(write)))
            .collect();
        if let Some(before) = batch.forget_before {
            self.forget(before);
        }
        Outcome { writes, reads: batch.reads.iter().map(|read| self.read(read)).collect() }
    }

    fn shard(&self, kind: &str, number: u16) -> Option<&Shard> {
        self.shards.get(kind)?.get(usize::from(number))
    }

    fn check(&self, claim: &Claim) -> Result<EntityId, Fenced> {
        self.shard(&claim.kind, claim.shard)
            .filter(|shard| shard.epoch == claim.epoch)
            .ok_or(Fenced)?;
        Ok((claim.kind.clone(), claim.key.clone()))
    }

    fn write(&mut self, Write { claim, state, due, answers }: &Write) -> Result<(), Fenced> {
        let id = self.check(claim)?;
        let reminders = self.reminders.entry(claim.kind.clone()).or_default();
        if let Some(at) = self.entities.remove(&id).and_then(|old| old.due) {
            reminders.remove(&(at, claim.key.clone()));
        }
        if let Some(state) = state {
            self.entities.insert(id.clone(), Entity { state: state.clone(), due: *due });
            reminders.extend(due.map(|at| ((at, claim.key.clone()), claim.shard)));
        }
        for answer in answers {
            let id = (id.clone(), answer.call.clone());
            if let Some(old) = self.answers.insert(id.clone(), answer.clone()) {
                self.expiries.remove(&(old.expires, id.clone()));
            }
            self.expiries.insert((answer.expires, id));
        }
        Ok(())
    }

    fn forget(&mut self, before: Millis) {
        let expired =
            self.expiries.iter().take(FORGET_LIMIT).take_while(|(at, _)| *at < before).count();
        for (_, id) in std::iter::from_fn(|| self.expiries.pop_first()).take(expired) {
            self.answers.remove(&id);
        }
    }

    fn read(&self, Read { claim, call }: &Read) -> Result<Option<Vec<u8>>, Fenced> {
        let id = self.check(claim)?;
        Ok(match call {
            None => self.entities.get(&id).map(|entity| entity.state.clone()),
            Some(call) => self.answers.get(&(id, call.clone())).map(|answer| answer.reply.clone()),
        })
    }
}
