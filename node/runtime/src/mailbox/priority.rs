//! Erlang's priority messages, which go behind each other and before all others.
//!
//! A sender leaves one in the receiver's ties, whose lock it holds already. The receiver moves it
//! into its private queue, under a number below those that the inbox gives. So the queue stays in
//! the order of its numbers, and a save pointer works as ever.

use std::sync::atomic::Ordering::{Acquire, Release};

use foldhash::HashSet;

use super::inbox::{FIRST_NUMBER, Pushed, Queued, Sleepers};
use super::list::{Message, Queue};
use crate::process::Pcb;
use crate::process::ties::{Ties, TiesGuard};

/// What only a process that takes priority messages pays for.
#[derive(Default)]
pub(crate) struct PriorityMail {
    /// The serials of the aliases that let them through.
    pub(crate) aliases: HashSet<u64>,
    arrivals: Vec<Message>,
    /// How many have been moved to the queue.
    numbered: u64,
}

impl Ties {
    pub(crate) fn is_priority_alias(&self, serial: u64) -> bool {
        self.priority.as_ref().is_some_and(|mail| mail.aliases.contains(&serial))
    }

    pub(crate) fn priority_arrivals(&self) -> usize {
        self.priority.as_ref().map_or(0, |mail| mail.arrivals.len())
    }
}

impl Pcb {
    /// [Pushes](Pcb::push) a message, with priority or without.
    #[inline]
    pub(crate) fn push_as(
        &self,
        ties: &mut TiesGuard<'_>,
        message: Message,
        has_priority: bool,
    ) -> Pushed {
        if !has_priority {
            return self.push(message);
        }
        let message = self.inbox.charge_priority(message, &self.held)?;
        let arrivals = &mut ties.get().priority.get_or_insert_default().arrivals;
        arrivals.push(message);
        self.has_had_priority.store(true, Release);
        let wake = Sleepers { owner: self.inbox.wake_owner(&self.held), ..Sleepers::default() };
        Ok(Queued { backlog: arrivals.len(), wake })
    }

    #[inline]
    pub(crate) fn has_had_priority_messages(&self) -> bool {
        self.has_had_priority.load(Acquire)
    }

    /// Moves the priority messages that have arrived into `queue`, and returns whether there were any.
    pub(crate) fn fetch_priority(&self, queue: &mut Queue) -> bool {
        let Some(mut ties) = self.has_had_priority_messages().then(|| self.ties()).flatten() else {
            return false;
        };
        let Some(mail) = ties.get().priority.as_mut().filter(|mail| !mail.arrivals.is_empty())
        else {
            return false;
        };
        queue.seek(FIRST_NUMBER);
        for mut message in mail.arrivals.drain(..) {
            message.stamp().number = mail.numbered;
            mail.numbered += 1;
            queue.insert(message);
            queue.advance();
        }
        self.inbox.settle_priority(queue, &self.held);
        true
    }
}
