//! What handlers have produced, and which nobody may see before it is committed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use trapline_runtime::internal::behaviours::{Refusal, Withheld, core, panic_reason};
use trapline_store::{Answer, Claim, Millis, Write};

use super::shard::Identity;

/// If it is dropped, its write is still made, and its callers hear that the entity was interrupted.
pub(super) struct Output<'a> {
    identity: &'a Identity,
    write: Option<Box<Write>>,
    pub(super) answers: Vec<Box<dyn Withheld>>,
    pub(super) effects: Vec<Box<dyn FnOnce() + Send>>,
}

impl Identity {
    pub(super) fn claim(&self) -> Claim {
        let (kind, key) = (Arc::clone(&self.tenure.kind().name), Arc::clone(&self.key));
        Claim { kind, shard: self.tenure.shard, epoch: self.tenure.epoch, key }
    }

    /// Fails unless the node may still act for the entity.
    #[inline]
    pub(super) fn check_lease(&self) -> Result<(), Refusal> {
        match self.tenure.lease.is_held() {
            true => Ok(()),
            false => Err(Refusal::Interrupted(self.tenure.lease.why_lapsed())),
        }
    }
}

impl<'a> Output<'a> {
    pub(super) fn new(identity: &'a Identity) -> Self {
        Self { identity, write: None, answers: Vec::new(), effects: Vec::new() }
    }

    /// An empty one, for a handler that may yet fail.
    pub(super) fn sibling(&self) -> Self {
        Self::new(self.identity)
    }

    /// Adds a handler's output. It leaves at once if there is nothing to commit, so the lease must have
    /// been checked.
    #[inline]
    pub(super) fn append(&mut self, mut later: Self) {
        if self.write.is_none() {
            return later.release();
        }
        self.answers.append(&mut later.answers);
        self.effects.append(&mut later.effects);
    }

    pub(super) fn has_write(&self) -> bool {
        self.write.is_some()
    }

    /// Has the next commit write `state`, or delete it, in place of an earlier one.
    pub(super) fn set_state(
        &mut self,
        state: Option<Vec<u8>>,
        due: Option<Millis>,
        answer: Option<Answer>,
    ) {
        let mut answers = self.write.take().map(|it| it.answers).unwrap_or_default();
        answers.extend(answer);
        self.write = Some(Box::new(Write { claim: self.identity.claim(), state, due, answers }));
    }

    /// Commits, and then lets everything out.
    pub(super) async fn commit(&mut self) -> Result<(), Refusal> {
        let written = match self.write.take() {
            Some(write) => self.identity.tenure.lease.committer.write(*write).await,
            None => Ok(()),
        };
        match written.and_then(|()| self.identity.check_lease()) {
            Ok(()) => self.release(),
            Err(why) => {
                self.refuse(&why);
                self.effects.clear();
                return Err(why);
            }
        }
        Ok(())
    }

    #[inline]
    fn release(&mut self) {
        self.answers.drain(..).for_each(|answer| answer.release());
        for effect in self.effects.drain(..) {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(effect)) {
                let why = panic_reason(&*panic);
                tracing::error!(entity = %self.identity, %why, "an effect of `after_commit` panicked");
            }
        }
    }

    pub(super) fn refuse(&mut self, why: &Refusal) {
        let core = core(&self.identity.tenure.kind().node);
        for answer in self.answers.drain(..) {
            answer.alias().inspect(|&alias| core.refuse(alias, why.clone()));
        }
    }
}

impl Drop for Output<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(write) = self.write.take() {
            self.identity.tenure.lease.committer.post(*write);
        }
        if !self.answers.is_empty() {
            self.refuse(&Refusal::Interrupted(self.identity.tenure.kind().why()));
        }
    }
}
