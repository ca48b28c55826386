//! An entity's entry in its shard's table: its process, and the messages that wait behind its mailbox.
//!
//! What an activation leaves unread goes to the next as a backlog, which enters the mailbox a few
//! messages at a time. So the end of an activation costs the same however many wait.

use std::collections::VecDeque;
use std::sync::Arc;

use trapline_runtime::internal::behaviours::{Pcb, addr_of};

use super::delivery::Inbound;

/// How many messages of a backlog enter the mailbox at a time.
const REFILL: usize = 16;

pub(super) type Backlog = VecDeque<Inbound>;

pub(super) struct Slot {
    pub(super) process: Arc<Pcb>,
    /// While there is one, new messages go behind it. It is boxed, since few entities have one.
    backlog: Option<Box<Backlog>>,
    /// How many sweeps have found it unused.
    pub(super) idle: u8,
    /// Whether it has been told to stop.
    pub(super) is_stopping: bool,
}

impl Slot {
    pub(super) fn new(process: Arc<Pcb>, backlog: Backlog) -> Self {
        let is_stopping = matches!(backlog.back(), Some(Inbound::Stop));
        let mut slot = Self { process, backlog: None, idle: 0, is_stopping };
        slot.feed(backlog);
        slot
    }

    /// A process that has been killed takes no more mail, so that waits for the next activation.
    #[inline]
    pub(super) fn push(&mut self, message: Inbound) {
        let unsent = if self.backlog.is_some() { Some(message) } else { self.post(message) };
        unsent.into_iter().for_each(|message| self.backlog().push_back(message));
    }

    /// Has it stop, once it has handled what it has been sent.
    pub(super) fn stop(&mut self) {
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.push(Inbound::Stop);
        }
    }

    pub(super) fn backlog(&mut self) -> &mut Backlog {
        self.backlog.get_or_insert_default()
    }

    pub(super) fn take_backlog(&mut self) -> Backlog {
        self.backlog.take().map_or_else(Backlog::new, |it| *it)
    }

    /// Moves the front of `backlog` into the mailbox, and keeps the rest.
    pub(super) fn feed(&mut self, mut backlog: Backlog) {
        for _ in 0..REFILL {
            if let Some(unsent) = backlog.pop_front().and_then(|message| self.post(message)) {
                backlog.push_front(unsent);
            }
        }
        if !backlog.is_empty() {
            self.post(Inbound::Refill);
            self.backlog = Some(Box::new(backlog));
        }
    }

    /// How many messages it has yet to read.
    pub(super) fn unread(&self) -> usize {
        self.process.mailbox().size().0 + self.backlog.as_ref().map_or(0, |it| it.len())
    }

    #[inline]
    fn post(&self, message: Inbound) -> Option<Inbound> {
        addr_of(Arc::clone(&self.process)).force_send(message).err().map(|unsent| unsent.message)
    }
}
