//! The two orders in which a server takes its messages.

use std::time::Duration;

use trapline_runtime::internal::reductions::Checkpoint;
use trapline_runtime::internal::{Desk, Envelope, Kept, Revocable, System, Weight};

use super::backlog::Backlog;
use super::{Server, Urgency};

pub(super) type DeskOf<S> = Desk<<S as Server>::Call, <S as Server>::Cast, <S as Server>::Info>;
pub(super) type Message<S> =
    Envelope<<S as Server>::Call, <S as Server>::Cast, <S as Server>::Info>;

/// The server is lent as `&mut` only so that it needn't be `Sync`.
pub(super) trait Intake<S: Server>: Send {
    /// The server has started.
    fn open(&mut self, _server: &S, _desk: &DeskOf<S>) {}

    /// The next message, unless none comes within `timeout`.
    fn next(
        &mut self,
        server: &mut S,
        desk: &DeskOf<S>,
        timeout: Option<Duration>,
    ) -> impl Future<Output = Option<Message<S>>> + Send;

    /// A system message that has left the mailbox, and has not been handled.
    fn kept_system(&mut self, _desk: &DeskOf<S>) -> Option<Message<S>> {
        None
    }
}

pub(super) struct InOrder;

impl<S: Server> Intake<S> for InOrder {
    #[inline]
    fn next(
        &mut self,
        _: &mut S,
        desk: &DeskOf<S>,
        timeout: Option<Duration>,
    ) -> impl Future<Output = Option<Message<S>>> + Send {
        desk.receive(timeout)
    }
}

pub(super) struct ByPriority<S: Server> {
    backlog: Backlog<Kept<S::Call, S::Cast, S::Info>>,
    revocable: Revocable,
    admit_above: Option<Urgency>,
}

impl<S: Server> Default for ByPriority<S> {
    fn default() -> Self {
        Self { backlog: Backlog::default(), revocable: Revocable::default(), admit_above: None }
    }
}

impl<S: Server> ByPriority<S> {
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

    fn keep(&mut self, server: &S, desk: &DeskOf<S>, message: Message<S>, weight: Weight) {
        match self.urgency(server, message.as_ref()) {
            Urgency::Drop => desk.discard(message, weight),
            urgency => self.backlog.push(urgency, self.revocable.keep(message, weight)),
        }
    }
}

impl<S: Server> Intake<S> for ByPriority<S> {
    fn open(&mut self, server: &S, desk: &DeskOf<S>) {
        self.revocable.attach(desk);
        self.admit_above = server.admit_above().map(Urgency::Level);
        if self.admit_above.is_some() {
            desk.start_reviewing();
        }
    }

    async fn next(
        &mut self,
        server: &mut S,
        desk: &DeskOf<S>,
        timeout: Option<Duration>,
    ) -> Option<Message<S>> {
        loop {
            if self.backlog.len() == 0 {
                let (message, weight) = desk.receive_aside(timeout).await?;
                self.keep(server, desk, message, weight);
            }
            if let Some(level) = self.admit_above {
                desk.review(|message| self.urgency(server, message) > level);
            }
            let (this, server) = (&mut *self, &mut *server);
            desk.drain(move |message, weight| this.keep(server, desk, message, weight)).await;
            // A drain that finds nothing passes no preemption point, and neither need a handler.
            Checkpoint::new().await;
            if let Some(kept) = self.backlog.pop()
                && let Some((message, weight)) = self.revocable.redeem(kept)
            {
                desk.release(weight);
                return Some(message);
            }
        }
    }

    fn kept_system(&mut self, desk: &DeskOf<S>) -> Option<Message<S>> {
        let is_system = |kept: &_| matches!(kept, Kept::Whole(Envelope::System(_), _));
        let (message, weight) = self.revocable.redeem(self.backlog.pop_where(is_system)?)?;
        desk.release(weight);
        Some(message)
    }
}
