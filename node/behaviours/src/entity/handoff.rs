//! A shard that this node owns, and the steps by which it is handed over.
//!
//! | Stage | Local senders | Routes | Ends when |
//! |---|---|---|---|
//! | Open | deliver | are granted | the shard should move |
//! | Closing | deliver | are recalled | all that was sent over them has arrived |
//! | Draining | wait | | every entity has emptied its mailbox, committed and stopped |
//! | Released | wait | | the store has the next owner |
//!
//! A slow peer, or a handler that waits for another shard that is moving, could hold a step up for ever.
//! So a step that takes too long opens the shard again, and the next attempt has more time.
//!
//! The last node that hosts a type has nobody to hand over to. So its entities can send to each other
//! until all have stopped, and its shards are released together.

use std::time::Duration;

use tokio::time::Instant;
use trapline_runtime::NodeName;
use trapline_term::{Pid, Ref};

use super::directory::Kind;
use super::shard::{Gate, Place};
use super::wire::{self, Wire, shard_id};

const FIRST_ATTEMPT: Duration = Duration::from_millis(500);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(2);
/// How long a shard stays open between two attempts of a node that is stopping.
const BREATHER: Duration = Duration::from_millis(50);

pub(super) struct Owned {
    number: u16,
    pub(super) epoch: i64,
    pub(super) stage: Stage,
    /// In `Open`, when the next attempt may begin. Otherwise, when this one is given up.
    until: Instant,
    attempt: Duration,
    /// Whose messages it takes while it drains.
    gate: Gate,
    pub(super) grants: Vec<Grant>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Open,
    Closing,
    Draining,
    /// The store may already have heard, so there is no way back within this epoch.
    Released,
}

/// The owner's end of a route.
pub(super) struct Grant {
    pub(super) id: Ref,
    pub(super) node: NodeName,
    /// The coordinator that asked for it.
    pub(super) holder: Pid,
    pub(super) received: u64,
    /// Known once the route is closed.
    pub(super) sent: Option<u64>,
    pub(super) is_recalled: bool,
}

impl Grant {
    pub(super) fn recall(&mut self, kind: &Kind, shard: u16) {
        if !std::mem::replace(&mut self.is_recalled, true) {
            wire::post(
                &kind.node,
                self.node,
                Wire::Recall { shard: shard_id(&kind.name, shard), route: self.id },
            );
        }
    }
}

impl Owned {
    pub(super) fn new(number: u16, epoch: i64, stage: Stage) -> Self {
        Self {
            number,
            epoch,
            stage,
            until: Instant::now(),
            attempt: FIRST_ATTEMPT,
            gate: Gate::Shard,
            grants: Vec::new(),
        }
    }

    /// Changes the grant `route`, and forgets it if that has settled it. Returns whether it has.
    pub(super) fn count(&mut self, route: Ref, change: impl FnOnce(&mut Grant)) -> Option<bool> {
        let at = self.grants.iter().position(|grant| grant.id == route)?;
        let grant = &mut self.grants[at];
        change(grant);
        let is_settled = grant.sent.is_some_and(|sent| grant.received >= sent);
        is_settled.then(|| self.grants.swap_remove(at));
        Some(is_settled)
    }

    /// Starts an attempt, unless the last was too recent or a peer still holds it up. A move that can
    /// wait also waits for the entities that held the last one up.
    pub(super) fn close(&mut self, kind: &Kind, now: Instant, is_leaving: bool) {
        if now >= self.until
            && !self.grants.iter().any(|grant| grant.is_recalled)
            && (is_leaving || !kind.shards[usize::from(self.number)].has_straggler())
        {
            (self.stage, self.until) = (Stage::Closing, now + self.attempt);
            self.grants.iter_mut().for_each(|grant| grant.recall(kind, self.number));
        }
    }

    /// Takes the steps that are due. A node that `is_leaving` can't put the next attempt off.
    pub(super) fn advance(&mut self, kind: &Kind, now: Instant, is_leaving: bool, gate: Gate) {
        let shard = &kind.shards[usize::from(self.number)];
        if self.stage == Stage::Closing && self.grants.is_empty() {
            (self.stage, self.until, self.gate) = (Stage::Draining, now + self.attempt, gate);
            shard.drain(gate);
        }
        // Only its own entities can add to a shard that drains, so an empty one stays empty.
        if self.gate == Gate::Shard && self.is_drained(kind) {
            self.release(kind);
        }
        if matches!(self.stage, Stage::Closing | Stage::Draining) && now >= self.until {
            self.stage = Stage::Open;
            self.until = now + if is_leaving { BREATHER } else { 10 * self.attempt };
            self.attempt = LONGEST_ATTEMPT.min(2 * self.attempt);
            shard.reopen();
        }
    }

    pub(super) fn is_drained(&self, kind: &Kind) -> bool {
        matches!(self.stage, Stage::Draining | Stage::Released)
            && kind.shards[usize::from(self.number)].population().is_none_or(|it| it == 0)
    }

    /// Stops serving the shard at once.
    pub(super) fn release(&mut self, kind: &Kind) {
        if std::mem::replace(&mut self.stage, Stage::Released) != Stage::Released {
            self.grants.drain(..).for_each(|mut grant| grant.recall(kind, self.number));
            kind.shards[usize::from(self.number)].move_to(Place::default());
        }
    }

    /// A node that is stopping starts at once, however long an attempt to rebalance was put off.
    pub(super) fn hurry(&mut self) {
        if self.stage == Stage::Open {
            self.until = Instant::now();
        }
    }

    /// When [`advance`](Self::advance) or [`close`](Self::close) next has something to do by the clock.
    pub(super) fn alarm(&self, now: Instant) -> Option<Instant> {
        Some(self.until).filter(|&until| until > now && self.stage != Stage::Released)
    }
}
