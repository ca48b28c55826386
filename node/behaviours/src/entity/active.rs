//! An entity as its handlers see it.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use trapline_runtime::{Node, Process};
use trapline_store::Millis;

use super::record::{self, CARRIED, Reminder};
use super::shard::Identity;
use super::{Entity, EntityAddr, Fence};
use crate::Handled;

/// An entity that is active. It derefs to the entity's state.
///
/// A durable entity's state is committed after each handler that has borrowed it mutably. So a change
/// behind a shared borrow, as through a `Mutex`, is not noticed.
pub struct Active<E: Entity> {
    pub(super) state: E,
    pub(super) identity: Identity,
    pub(super) process: Process<E::Cast>,
    pub(super) reminders: Vec<Reminder>,
    pub(super) effects: Vec<Box<dyn FnOnce() + Send>>,
    pub(super) is_changed: bool,
    pub(super) is_deleted: bool,
}

impl<E: Entity> Active<E> {
    /// The entity's key.
    pub fn key(&self) -> &str {
        &self.identity.key
    }

    /// The node that it is active on.
    pub fn node(&self) -> &Node {
        self.process.node()
    }

    /// Its own address, which outlasts this activation.
    pub fn addr(&self) -> EntityAddr<E> {
        EntityAddr::new(self.identity.tenure.kind().clone(), self.key())
    }

    /// This activation's process, for timers, monitors, subscriptions and spawning. What it receives
    /// goes to `handle_cast`. All that ends with the activation, and so do linked processes.
    pub fn process(&self) -> &Process<E::Cast> {
        &self.process
    }

    /// This node's right to the entity, to show to other systems.
    pub fn fence(&self) -> Fence {
        Fence::of(&self.identity)
    }

    /// Runs `effect` when the replies leave: once the handler has returned and its changes are committed.
    /// Publish or start outside work there, so that nobody hears of a change that is then undone.
    pub fn after_commit(&mut self, effect: impl FnOnce() + Send + 'static) {
        self.effects.push(Box::new(effect));
    }

    /// Has `message` handled after `delay`, wherever the entity is by then and even if it is passive. It
    /// replaces the reminder of the same `name`. Only a durable entity has reminders.
    pub fn remind(&mut self, name: &str, delay: Duration, message: E::Cast) -> Handled {
        self.set_reminder(name, millis(delay), None, &message)
    }

    /// Like [`remind`](Self::remind), after each `period`. Several that are missed count as one.
    /// If that reminder is already set, it keeps its time, so `init` can call this.
    pub fn remind_every(&mut self, name: &str, period: Duration, message: E::Cast) -> Handled {
        let period = millis(period).max(1);
        self.set_reminder(name, period, Some(period), &message)
    }

    fn set_reminder(
        &mut self,
        name: &str,
        delay: Millis,
        every: Option<Millis>,
        message: &E::Cast,
    ) -> Handled {
        let hosting = &self.identity.tenure.hosting;
        if !hosting.is_durable {
            return Err(format!(
                "{} is kept in memory, and only a durable entity has reminders",
                self.identity
            )
            .into());
        }
        let message = record::encode(self.node(), message)?.into();
        let mut at = self.identity.tenure.lease.now().saturating_add(delay);
        if let Some(old) =
            self.reminders.iter().find(|it| it.name == name && every.is_some() && it.every == every)
        {
            if old.message == message {
                return Ok(());
            }
            at = old.at;
        }
        self.cancel_reminder(name);
        self.reminders.push(Reminder { name: name.into(), at, every, message });
        self.is_changed = true;
        Ok(())
    }

    /// Cancels a reminder, and returns whether it was set.
    pub fn cancel_reminder(&mut self, name: &str) -> bool {
        let was_set =
            self.reminders.extract_if(.., |it| it.name == name && it.at != CARRIED).count() > 0;
        self.is_changed |= was_set;
        was_set
    }

    /// Has the state and the reminders removed when this handler returns. The next message finds a new
    /// entity, which still knows the old one's call ids.
    pub fn delete(&mut self) {
        self.is_deleted = true;
    }

    /// When the first reminder is due.
    pub(super) fn due(&self) -> Option<Millis> {
        self.reminders.iter().map(|it| it.at).min()
    }

    /// Removes the first reminder, if that is due.
    pub(super) fn take_reminder(&mut self, now: Millis) -> Option<Reminder> {
        let due = self.reminders.iter().enumerate().filter(|(_, it)| it.at <= now);
        Some(self.reminders.remove(due.min_by_key(|(_, it)| it.at)?.0))
    }

    /// The message of a reminder that has been taken. It is gone, or set again, with the next commit.
    pub(super) fn fire(&mut self, mut reminder: Reminder, now: Millis) -> Result<E::Cast, String> {
        let message = record::decode(self.node(), reminder.message.to_vec());
        let message = message
            .map_err(|why| format!("its reminder {:?} doesn't decode: {why}", reminder.name));
        if let Some(period) = reminder.every.filter(|&period| period > 0) {
            reminder.at = now.saturating_add(period - now.saturating_sub(reminder.at) % period);
            self.reminders.push(reminder);
        }
        self.is_changed = true;
        message
    }
}

pub(super) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

impl<E: Entity> Deref for Active<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.state
    }
}

impl<E: Entity> DerefMut for Active<E> {
    fn deref_mut(&mut self) -> &mut E {
        self.is_changed = true;
        &mut self.state
    }
}

impl<E: Entity> fmt::Debug for Active<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Active({})", self.identity)
    }
}
