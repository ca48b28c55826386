//! Active mode: the frames that an owner has asked for, and those that it may still hold.

use bytes::Bytes;
use trapline_runtime::internal::builtins::Gone;
use trapline_term::Port;

use super::input::Input;
use super::{Error, Event, Framing};

/// How many frames the owner still wants in its mailbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    /// None.
    Passive,
    /// One.
    Once,
    /// That many, and then [`Event::Passive`].
    Count(usize),
    /// All.
    Unlimited,
}

/// Puts an event, which holds this many bytes, in the owner's mailbox.
pub(super) type Deliver = Box<dyn Fn(Event, usize) -> Result<(), Gone> + Send>;

pub(super) struct ActiveMode {
    port: Port,
    demand: Demand,
    deliver: Option<Deliver>,
    /// The framing of the last frame that was delivered since the last recall.
    delivered: Option<Framing>,
    /// What a recall has taken out of the mailbox so far.
    recalled: Vec<Bytes>,
}

impl ActiveMode {
    pub(super) fn new(port: Port) -> Self {
        Self { port, demand: Demand::Passive, deliver: None, delivered: None, recalled: Vec::new() }
    }

    pub(super) fn demand(&self) -> Demand {
        self.demand
    }

    pub(super) fn is_active(&self) -> bool {
        self.demand != Demand::Passive
    }

    /// Whether the next frame may be taken from the input, rather than from the mailbox.
    pub(super) fn check_passive(&self) -> Result<(), Error> {
        if self.is_active() { Err(Error::Active) } else { self.check_in_order() }
    }

    /// Whether no frame is in the owner's mailbox, or on its way there.
    pub(super) fn check_recalled(&self) -> Result<(), Error> {
        if self.delivered.is_some() { Err(Error::Active) } else { self.check_passive() }
    }

    /// After a recall that was dropped halfway, the input's next frame is not the stream's.
    pub(super) fn check_in_order(&self) -> Result<(), Error> {
        if self.recalled.is_empty() { Ok(()) } else { Err(Error::Active) }
    }

    /// Returns the old callback. It holds the user's closure, so drop it outside any lock.
    #[must_use]
    pub(super) fn start(
        &mut self,
        next: impl FnOnce(Demand) -> Demand,
        deliver: Deliver,
    ) -> Option<Deliver> {
        let old = self.deliver.replace(deliver);
        self.want(next(self.demand));
        old
    }

    /// Becomes passive, and returns the callback as [`ActiveMode::start`] does.
    #[must_use]
    pub(super) fn stop(&mut self) -> Option<Deliver> {
        self.demand = Demand::Passive;
        self.deliver.take()
    }

    /// Delivers a frame that was cut by `framing`.
    pub(super) fn frame(&mut self, frame: Bytes, framing: Framing) {
        self.delivered = Some(framing);
        let size = frame.len();
        self.notify(Event::Data(self.port, frame.into()), size);
        self.want(match self.demand {
            Demand::Passive | Demand::Once => Demand::Passive,
            Demand::Count(left) => Demand::Count(left - 1),
            Demand::Unlimited => Demand::Unlimited,
        });
    }

    /// Tells an owner that waits for a frame why none will come.
    pub(super) fn end(&mut self, error: Option<Error>) {
        if self.is_active() {
            self.notify(error.map_or(Event::Closed(self.port), |e| Event::Error(self.port, e)), 0);
            self.demand = Demand::Passive;
        }
    }

    fn want(&mut self, demand: Demand) {
        self.demand = demand;
        if demand == Demand::Count(0) {
            self.demand = Demand::Passive;
            self.notify(Event::Passive(self.port), 0);
        }
    }

    fn notify(&mut self, event: Event, size: usize) {
        if self.deliver.as_ref().is_none_or(|deliver| deliver(event, size).is_err()) {
            self.demand = Demand::Passive;
        }
    }

    /// Takes back a frame, as the bytes that it was cut from.
    pub(super) fn recall(&mut self, frame: Bytes) {
        let prefix = self.delivered.and_then(|framing| framing.prefix(frame.len()).ok());
        self.recalled.extend(prefix.into_iter().chain([frame]));
    }

    pub(super) fn finish_recall(&mut self, input: &mut Input) {
        input.put_back(std::mem::take(&mut self.recalled));
        self.delivered = None;
    }
}
