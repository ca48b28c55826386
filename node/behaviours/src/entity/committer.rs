//! The process through which all entities of one lease read and write.
//!
//! It has one batch under way, and the next takes whatever has come meanwhile. So the busier the node,
//! the more writes share a commit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use trapline_runtime::internal::behaviours::Refusal;
use trapline_runtime::{Addr, Process};
use trapline_store::{Batch, Fenced, LeaseId, Outcome, Read, Store, StoreError, Write};

use super::EntitySettings;

/// A batch takes no more once it has this many requests, or bytes of state.
const LONGEST: usize = 4096;
const LARGEST: usize = 8 << 20;
/// How often a batch also has the store forget old answers, and after how many new ones.
const FORGET_EVERY: Duration = Duration::from_secs(10);
const FORGET_AFTER: usize = 2500;

type Tell<T> = oneshot::Sender<Result<T, Refusal>>;

pub(super) enum Job {
    Write(Write, Tell<()>),
    Read(Read, Tell<Option<Vec<u8>>>),
}

pub(super) struct Committer(pub(super) Addr<Job>);

impl Committer {
    pub(super) async fn write(&self, write: Write) -> Result<(), Refusal> {
        self.ask(|tell| Job::Write(write, tell)).await
    }

    /// Writes for an entity that can't wait. Its next activation's read comes behind this.
    pub(super) fn post(&self, write: Write) {
        let _ = self.0.force_send(Job::Write(write, oneshot::channel().0));
    }

    pub(super) async fn read(&self, read: Read) -> Result<Option<Vec<u8>>, Refusal> {
        self.ask(|tell| Job::Read(read, tell)).await
    }

    async fn ask<T>(&self, job: impl FnOnce(Tell<T>) -> Job) -> Result<T, Refusal> {
        let (tell, told) = oneshot::channel();
        let _ = self.0.force_send(job(tell));
        told.await
            .unwrap_or_else(|_| Err(Refusal::Interrupted("its node has given up its lease".into())))
    }
}

pub(super) async fn run(
    p: Process<Job>,
    store: Arc<dyn Store>,
    settings: EntitySettings,
    lease: LeaseId,
) {
    let (mut sequence, mut has_failed) = (0, false);
    let (mut forgot, mut remembered) = (Instant::now(), 0);
    loop {
        let mut batch = Batch { lease, ..Batch::default() };
        let (mut writers, mut readers, mut size) = (Vec::new(), Vec::new(), 0);
        let mut next = Some(p.receive().await);
        while let Some(job) = next {
            match job {
                Job::Write(write, tell) => {
                    size += write.state.as_ref().map_or(0, Vec::len);
                    remembered += write.answers.len();
                    batch.writes.push(write);
                    writers.push(tell);
                }
                Job::Read(read, tell) => {
                    batch.reads.push(read);
                    readers.push(tell);
                }
            }
            let has_room = size < LARGEST && writers.len() + readers.len() < LONGEST;
            next = has_room.then(|| p.try_receive()).flatten();
        }
        if has_failed || !writers.is_empty() {
            sequence += 1;
            batch.sequence = Some(sequence);
            if remembered >= FORGET_AFTER || forgot.elapsed() >= FORGET_EVERY {
                (forgot, remembered, batch.forget_before) =
                    (Instant::now(), 0, Some((settings.clock)()));
            }
        }
        let outcome = exchange(&*store, &batch, settings.lease).await;
        // Only a write can land late, and the next number shuts it out.
        has_failed = outcome.is_err() && batch.sequence.is_some();
        match outcome {
            Ok(Outcome { writes, reads }) => {
                tell_each(writers, writes);
                tell_each(readers, reads);
            }
            Err(error) => {
                let refusal =
                    if error.fault.is_transient() { Refusal::Interrupted } else { Refusal::Failed };
                let why = refusal(error.to_string());
                writers.into_iter().for_each(|tell| _ = tell.send(Err(why.clone())));
                readers.into_iter().for_each(|tell| _ = tell.send(Err(why.clone())));
            }
        }
    }
}

/// Repeats a batch for as long as a lease lasts, so that a short outage fails no call.
async fn exchange(
    store: &dyn Store,
    batch: &Batch,
    lease: Duration,
) -> Result<Outcome, StoreError> {
    let start = Instant::now();
    loop {
        match store.exchange(batch).await {
            Err(error) if error.fault.is_transient() && start.elapsed() < lease => {
                sleep(lease / 64).await;
            }
            outcome => return outcome,
        }
    }
}

fn tell_each<T>(askers: Vec<Tell<T>>, results: Vec<Result<T, Fenced>>) {
    for (tell, result) in askers.into_iter().zip(results) {
        let _ = tell.send(result.map_err(|Fenced| {
            Refusal::Interrupted("another node has taken its shard over".into())
        }));
    }
}
