//! An activation's reminders, and the casts that it carries through a move in the same form.

use std::time::Duration;

use trapline_runtime::internal::behaviours::Refusal;

use super::{Activation, End, LONGEST_BATCH, Turn};
use crate::entity::Entity;
use crate::entity::delivery::{Inbound, Ticket};
use crate::entity::record::{self, CARRIED, Reminder};

impl<E: Entity> Activation<'_, E> {
    pub(super) async fn remind(&mut self) -> Result<(), End> {
        // The time of day may have stepped since the timer was set.
        self.alarm.take().map(|alarm| alarm.1.cancel());
        let now = self.entity.identity.tenure.lease.now().max(CARRIED);
        let Some(reminder) = self.entity.take_reminder(now) else { return Ok(()) };
        // What is committed if the handler fails: a cast is gone, and a reminder waits behind the others.
        if reminder.at == CARRIED {
            self.save()?;
        } else if self.entity.due().is_some_and(|next| next <= now) {
            self.entity.reminders.push(Reminder { at: now, ..reminder.clone() });
            self.save()?;
            self.entity.reminders.pop();
        }
        let message = self.entity.fire(reminder, now).map_err(Refusal::Failed)?;
        self.turn(Turn::Cast(message), Ticket::NONE, None).await
    }

    /// Stores the few casts that have come since the entity was told to move, for its next activation.
    /// Otherwise one that works in steps, by casting to itself, would never stop.
    pub(super) fn carry_casts(&mut self) -> Result<(), Refusal> {
        let (entity, mut carried) = (&mut self.entity, Vec::new());
        self.resident.with_unread(|unread| {
            while unread.len() <= LONGEST_BATCH
                && let Some(cast) = unread.front().and_then(Inbound::as_cast::<E>)
                && let Ok(message) = record::encode(entity.node(), cast)
            {
                let (name, message) = (String::new(), message.into());
                entity.reminders.push(Reminder { name, at: CARRIED, every: None, message });
                carried.extend(unread.pop_front());
            }
        });
        if carried.is_empty() { Ok(()) } else { self.save() }
    }

    /// Makes messages again of the casts that were carried, since they outlast a state that is deleted.
    pub(super) fn return_casts(&self) {
        let carried = self.entity.reminders.iter().filter(|it| it.at == CARRIED);
        for reminder in carried.rev() {
            if let Ok(cast) = record::decode(self.entity.node(), reminder.message.to_vec()) {
                self.resident.with_unread(|unread| unread.push_front(Inbound::cast::<E>(cast)));
            }
        }
    }

    /// Has the next commit write the state as it is now.
    fn save(&mut self) -> Result<(), Refusal> {
        self.entity.is_changed = true;
        self.record(&self.output.sibling(), &Ticket::NONE, None)
    }

    #[inline]
    pub(super) fn set_alarm(&mut self) {
        let due = self.entity.due();
        if due != self.alarm.as_ref().map(|alarm| alarm.0) {
            self.alarm.take().map(|alarm| alarm.1.cancel());
            self.alarm = due.map(|at| {
                let left = at.saturating_sub(self.entity.identity.tenure.lease.now()).max(0);
                Box::new((
                    at,
                    self.resident
                        .mailbox
                        .send_after(Duration::from_millis(left as u64), Inbound::Remind),
                ))
            });
        }
    }
}
