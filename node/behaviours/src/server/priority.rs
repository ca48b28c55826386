//! A priority server's way to take messages: through a queue of its own, where they still count as
//! in the mailbox.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use trapline_runtime::internal::behaviours::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_runtime::internal::behaviours::{
    Cell, Deadline, Encoded, Envelope, Message, Missed, SetAside, Stamp, System, decoding,
    fail_held, overflow, poll_peek, start_reviewing,
};
use trapline_runtime::{Process, ServerMessage};

use super::backlog::Backlog;
use super::run::{EnvelopeOf, Intake, MailboxOf};
use super::{Server, To, Urgency};

pub(super) struct ByPriority<S: Server> {
    backlog: Backlog<Entry<S>>,
    /// The messages that a timer, a monitor or a socket may yet take back.
    revocable: Arc<SetAside>,
    admit_above: Option<Urgency>,
}

enum Entry<S: Server> {
    /// A message that nobody can take back, and its size.
    Whole(EnvelopeOf<S>, u32),
    /// The number of one that is revocable.
    Number(u64),
}

impl<S: Server> ByPriority<S> {
    pub(super) fn new() -> Self {
        Self { backlog: Backlog::default(), revocable: Arc::default(), admit_above: None }
    }

    fn urgency(
        &self,
        server: &S,
        message: Envelope<&S::Call, &S::Cast, &S::Info, &System>,
    ) -> Urgency {
        let queued = self.backlog.len();
        match message {
            Envelope::Call(call) => server.prioritise_call(call, queued),
            Envelope::Cast(cast) => server.prioritise_cast(cast, queued),
            Envelope::Info(info) => server.prioritise_info(info, queued),
            Envelope::System(_) => Urgency::Infinity,
        }
    }

    fn keep(&mut self, server: &S, mailbox: &MailboxOf<S>, message: EnvelopeOf<S>, stamp: Stamp) {
        let urgency = self.urgency(server, borrow(&message));
        let mut revocable = match message {
            _ if urgency == Urgency::Drop => {
                drop(message);
                mailbox.all.pcb.mailbox().stop_counting(stamp.size);
                return fail_held();
            }
            Envelope::Info(info) => Message::moved(info),
            Envelope::Cast(_) if stamp.tag != 0 => Message::moved(message),
            _ => return self.backlog.push(urgency, Entry::Whole(message, stamp.size)),
        };
        *revocable.stamp_mut() = stamp;
        self.revocable.lock().insert(stamp.number, revocable);
        self.backlog.push(urgency, Entry::Number(stamp.number));
    }

    /// The message of an entry, unless it has been taken back. It no longer counts as in the mailbox.
    #[inline]
    fn redeem(&self, mailbox: &MailboxOf<S>, entry: Entry<S>) -> Option<EnvelopeOf<S>> {
        let (message, size) = match entry {
            Entry::Whole(message, size) => (message, size),
            Entry::Number(number) => {
                let mut message = self.revocable.lock().remove(&number)?;
                (
                    message.take().map(Envelope::Info).or_else(|| message.take())?,
                    message.stamp().size,
                )
            }
        };
        mailbox.all.pcb.mailbox().stop_counting(size);
        Some(message)
    }

    /// Moves the messages that are there now to the backlog. What comes meanwhile stays, so this
    /// ends however fast the senders are.
    async fn drain(&mut self, server: &mut S, mailbox: &MailboxOf<S>) {
        let (end, mut receive, mut next) =
            (mailbox.all.pcb.mailbox().mark(), mailbox.all.receive(), 0);
        poll_fn(move |cx| {
            while next < end {
                let (stamp, message) = match poll_peek(&mut receive, cx, Some(end)) {
                    Ok((peeked, _)) => (peeked.stamp(), peeked.into_value()),
                    Err(Missed::NoMatch) => break,
                    Err(Missed::Preempted | Missed::Exiting) => return Poll::Pending,
                };
                next = stamp.number + 1;
                self.keep(server, mailbox, message.0, stamp);
            }
            Poll::Ready(())
        })
        .await;
    }

    /// Lets in those of the messages at the bound that are above `level`. Each is shown once.
    fn review(&self, server: &S, mailbox: &MailboxOf<S>, level: Urgency) {
        let (pcb, is_urgent) = (&mailbox.all.pcb, |message: Envelope<&_, &_, &_, &System>| {
            self.urgency(server, message) > level
        });
        let dropped = pcb.mailbox().review(|message: &Cell| match message.get::<Encoded>() {
            None => (message.get().map(Envelope::Info))
                .or_else(|| Some(borrow(&message.get::<To<S>>()?.0)))
                .is_some_and(is_urgent),
            // The copy is dropped while it is being decoded, where its `Reply` is silent.
            Some(Encoded { bytes, .. }) => decoding(pcb.node(), || {
                reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
                let copy = mailbox
                    .all
                    .reader
                    .decoder
                    .map(|decode| decode(bytes.clone(), pcb.core().limits()));
                copy.is_some_and(|copy| {
                    copy.is_ok_and(|ServerMessage(copy)| is_urgent(borrow(&copy)))
                })
            }),
        });
        dropped.into_iter().for_each(|message| overflow(pcb.node(), message));
    }
}

impl<S: Server> Intake<S> for ByPriority<S> {
    fn open(&mut self, server: &S, mailbox: &MailboxOf<S>) {
        mailbox.all.pcb.mailbox().share_set_aside(&self.revocable);
        self.admit_above = server.admit_above().map(Urgency::Level);
        if self.admit_above.is_some() {
            start_reviewing(&mailbox.all.pcb);
        }
    }

    async fn next(
        &mut self,
        server: &mut S,
        mailbox: &MailboxOf<S>,
        timeout: Option<Duration>,
    ) -> Option<EnvelopeOf<S>> {
        loop {
            if self.backlog.len() == 0 {
                let (stamp, message) = receive_aside(&mailbox.all, timeout).await?;
                self.keep(server, mailbox, message.0, stamp);
            }
            self.admit_above.inspect(|&level| self.review(server, mailbox, level));
            self.drain(server, mailbox).await;
            // A drain that finds nothing passes no preemption point, and neither need a handler.
            Checkpoint::new().await;
            if let Some(message) = self.backlog.pop().and_then(|entry| self.redeem(mailbox, entry))
            {
                return Some(message);
            }
        }
    }

    fn kept_system(&mut self, mailbox: &MailboxOf<S>) -> Option<EnvelopeOf<S>> {
        let entry = self
            .backlog
            .pop_where(|entry| matches!(entry, Entry::Whole(Envelope::System(_), _)))?;
        self.redeem(mailbox, entry)
    }
}

/// Waits for a message for at most `timeout`, and keeps it counted.
async fn receive_aside<M: Send + 'static>(
    process: &Process<M>,
    timeout: Option<Duration>,
) -> Option<(Stamp, M)> {
    let mut deadline = timeout.map(Deadline::after).unwrap_or_default();
    let mut receive = process.receive();
    let found = poll_fn(|cx| match poll_peek(&mut receive, cx, None) {
        Ok((peeked, _)) => Poll::Ready(Some((peeked.stamp(), peeked.into_value()))),
        Err(Missed::NoMatch) => deadline.poll(cx).map(|()| None),
        Err(Missed::Preempted | Missed::Exiting) => Poll::Pending,
    })
    .await;
    // Finding nothing is a preemption point too, or a server with a zero timeout would have none.
    if found.is_none() {
        Checkpoint::new().await;
    }
    found
}

fn borrow<C, K, I>(message: &Envelope<C, K, I>) -> Envelope<&C, &K, &I, &System> {
    match message {
        Envelope::Call(call) => Envelope::Call(call),
        Envelope::Cast(cast) => Envelope::Cast(cast),
        Envelope::Info(info) => Envelope::Info(info),
        Envelope::System(request) => Envelope::System(request),
    }
}
