//! A receive from Rust: the futures that drive the mailbox's [`Cursor`], and the [`Reader`] that
//! converts the messages which aren't of the receiver's type yet.
//!
//! | Form | Comes from | Becomes the receiver's type by |
//! |---|---|---|
//! | A moved value | A local sender of that type | Nothing |
//! | [`Encoded`] bytes, or a term | Another node, or a local sender of another type | Decoding |
//! | A [lazy](crate::mailbox::Message::lazy) message | A monitor, a link or a socket | The receiver's own function |

use std::any::{TypeId, type_name};
use std::num::NonZeroU32;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::{Term, etf};
use trapline_types::{ReceiveError, Timeout};

use crate::Process;
use crate::base::{Deadline, debug_as};
use crate::mailbox::{AtEnd, Cell, Cursor, Found, Missed, Read, Scan};
use crate::process::Pcb;
use crate::scheduler::reductions::Checkpoint;
use crate::scheduler::{Wait, reductions, slice};
use crate::signal::{Decoder, Encoded, Encoder, encoded};

impl<M: Send + 'static> Process<M> {
    /// Waits for the next message.
    pub fn receive(&self) -> Receive<'_, M> {
        receive_with(self, AnyMessage)
    }

    /// Waits for the first message that `matches`, and leaves the others where they are.
    ///
    /// `matches` sees each message once. It must not itself use this mailbox. The `receive!` macro
    /// does the same with patterns and guards.
    pub fn receive_if<F: FnMut(&M) -> bool>(&self, matches: F) -> Receive<'_, M, F> {
        receive_with(self, matches)
    }

    /// Takes the next message if there is one. Like every call that isn't awaited, it is charged
    /// for but is no preemption point.
    pub fn try_receive(&self) -> Option<M> {
        charge();
        let at_end = AtEnd::StopAt(self.pcb.mailbox().next_number());
        let (peeked, queue) =
            peek(self, &mut Cursor::default(), at_end, &mut AnyMessage, charge).ok()?;
        Some(queue.take(peeked))
    }

    /// Notes the end of the mailbox. Take a mark before sending a request, and wait for the answer
    /// [`since`](Receive::since) it: that costs the same however many messages are queued.
    pub fn mark(&self) -> Mark {
        Mark(self.pcb.mailbox().mark())
    }
}

/// Charges for a message that is tried, and never gives way.
pub fn charge() -> bool {
    reductions::spend(1);
    true
}

/// Moves `cursor` to the first message that `filter` accepts, reading messages as `process` does.
/// `may_go_on` is asked before each is tried.
#[inline(always)]
pub fn peek<'a, M: Send + 'static>(
    process: &'a Process<M>,
    cursor: &mut Cursor,
    at_end: AtEnd<'_>,
    filter: &mut impl Filter<M>,
    may_go_on: impl FnMut() -> bool,
) -> Found<'a, Pcb, M> {
    struct View<'a, M, F, G>(&'a Process<M>, &'a mut F, G);

    impl<M, F: Filter<M>, G: FnMut() -> bool> Scan<M> for View<'_, M, F, G> {
        #[inline(always)]
        fn accepts(&mut self, slot: &mut Option<M>) -> bool {
            self.1.accepts(slot)
        }

        fn read(&mut self, message: &mut Cell) -> Read<M> {
            (self.0.reader.read)(message, &self.0.pcb, self.0.reader.decoder)
        }

        #[inline(always)]
        fn may_go_on(&mut self) -> bool {
            self.2()
        }
    }

    cursor.peek(&process.pcb, at_end, &mut View(process, filter, may_go_on))
}

/// Chooses the messages that a receive takes.
pub trait Filter<M> {
    /// The slot is full, and must be left so. It is lent whole, so that patterns can bind by value.
    fn accepts(&mut self, slot: &mut Option<M>) -> bool;
}

/// The filter of a receive that takes any message.
#[derive(Debug, Clone, Copy)]
pub struct AnyMessage;

impl<M> Filter<M> for AnyMessage {
    fn accepts(&mut self, _: &mut Option<M>) -> bool {
        true
    }
}

impl<M, F: FnMut(&M) -> bool> Filter<M> for F {
    fn accepts(&mut self, slot: &mut Option<M>) -> bool {
        slot.as_ref().is_some_and(self)
    }
}

/// A place in a mailbox. See [`Process::mark`].
#[derive(Debug, Clone, Copy)]
pub struct Mark(pub(crate) u64);

/// Waits for a message. Dropping it loses none.
#[must_use = "futures do nothing unless awaited"]
pub struct Receive<'a, M, F = AnyMessage> {
    process: &'a Process<M>,
    filter: F,
    cursor: Cursor,
    stretches_bound: bool,
    parked_as: Option<NonZeroU32>,
    checkpoint: Checkpoint,
}

/// A [`Receive`] with a timeout.
#[must_use = "futures do nothing unless awaited"]
pub struct TimedReceive<'a, M, F = AnyMessage>(MailboxReceive<'a, M, F>);

/// Waits for a message in a [`Mailbox`](crate::Mailbox). Dropping it loses none.
#[must_use = "futures do nothing unless awaited"]
pub struct MailboxReceive<'a, M, F = AnyMessage> {
    receive: Receive<'a, M, F>,
    deadline: Deadline,
    /// Once the time is up, the number of the first message that came too late.
    too_late: Option<u64>,
}

/// Starts a receive with any filter.
pub fn receive_with<M, F: Filter<M>>(process: &Process<M>, filter: F) -> Receive<'_, M, F> {
    let (cursor, parked_as, checkpoint) = Default::default();
    Receive { process, filter, cursor, stretches_bound: true, parked_as, checkpoint }
}

impl<'a, M: Send + 'static, F: Filter<M>> Receive<'a, M, F> {
    /// Gives up after `duration`. Messages that are there by then are tried first, so zero looks
    /// through the mailbox once.
    pub fn timeout(self, duration: Duration) -> TimedReceive<'a, M, F> {
        TimedReceive(self.in_mailbox().timeout(duration))
    }

    /// Tries only the messages that came after `mark`, at no cost for those before it.
    pub fn since(mut self, mark: Mark) -> Self {
        self.cursor.next = mark.0;
        self
    }

    /// Lets no sender past the mailbox's [`Bound`](crate::Bound) while this waits.
    ///
    /// Use it to wait for something that passes the bound anyway, such as socket data or a
    /// monitor's news. Waiting for anything else in a full mailbox then waits for ever.
    pub fn within_bound(mut self) -> Self {
        self.stretches_bound = false;
        self
    }

    pub(super) fn in_mailbox(self) -> MailboxReceive<'a, M, F> {
        MailboxReceive { receive: self, deadline: Deadline::NEVER, too_late: None }
    }

    #[inline(always)]
    fn attempt(&mut self, cx: &Context<'_>, until: Option<u64>) -> Result<M, Missed> {
        poll_peek(self, cx, until).map(|(peeked, queue)| queue.take(peeked))
    }
}

/// Peeks at a match. If there is none it parks, unless `until` gives a number to stop before.
#[inline(always)]
pub fn poll_peek<'a, M: Send + 'static>(
    receive: &mut Receive<'a, M, impl Filter<M>>,
    cx: &Context<'_>,
    until: Option<u64>,
) -> Found<'a, Pcb, M> {
    let Receive { process, filter, cursor, stretches_bound, parked_as: key, checkpoint } = receive;
    let (waker, stretches) = (cx.waker(), *stretches_bound);
    let is_own = std::ptr::addr_eq(waker.data(), Arc::as_ptr(&process.pcb));
    let at_end = match until {
        Some(end) => AtEnd::StopAt(end),
        None if is_own => AtEnd::Park { stretches },
        None => AtEnd::ParkWaker { stretches, waker, key },
    };
    peek(process, cursor, at_end, filter, || checkpoint.pass(cx).is_ready())
}

impl<M: Send + 'static, F: Filter<M>> MailboxReceive<'_, M, F> {
    /// Gives up after `duration`. Messages that are there by then are tried first, so zero looks
    /// through the mailbox once.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::after(duration);
        self
    }

    /// Tries only the messages that came after `mark`, at no cost for those before it.
    pub fn since(self, mark: Mark) -> Self {
        Self { receive: self.receive.since(mark), ..self }
    }

    /// See [`Receive::within_bound`].
    pub fn within_bound(self) -> Self {
        Self { receive: self.receive.within_bound(), ..self }
    }
}

impl<M: Send + 'static, F: Filter<M>> Future for Receive<'_, M, F> {
    type Output = M;

    /// An exiting process gets no answer: its scheduler is about to drop it.
    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<M> {
        self.attempt(cx, None).map_or(Poll::Pending, Poll::Ready)
    }
}

impl<M: Send + 'static, F: Filter<M>> Future for TimedReceive<'_, M, F> {
    type Output = Result<M, Timeout>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match Pin::new(&mut self.0).poll(cx) {
            Poll::Ready(Err(ReceiveError::Exited(_))) => Poll::Pending,
            polled => polled.map_err(|_| Timeout),
        }
    }
}

impl<M: Send + 'static, F: Filter<M>> Future for MailboxReceive<'_, M, F> {
    type Output = Result<M, ReceiveError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { receive, deadline, too_late } = &mut *self;
        let process = &receive.process.pcb;
        let mut is_late = deadline.is_zero();
        loop {
            if is_late {
                too_late.get_or_insert_with(|| process.mailbox().next_number());
            }
            return match receive.attempt(cx, *too_late) {
                Ok(message) => Poll::Ready(Ok(message)),
                Err(Missed::Exiting) => {
                    Poll::Ready(Err(ReceiveError::Exited(process.exit_reason())))
                }
                // Finding nothing is a preemption point too, or a polling loop would have none.
                Err(Missed::NoMatch) if too_late.is_some() => {
                    receive.checkpoint.pass(cx).map(|()| Err(ReceiveError::Timeout))
                }
                Err(_) if too_late.is_some() || deadline.poll(cx).is_pending() => Poll::Pending,
                Err(_) => {
                    is_late = true;
                    continue;
                }
            };
        }
    }
}

// Nothing in a receive is ever pinned.
impl<'a, M, F> Unpin for Receive<'a, M, F> {}

impl<M, F> Drop for Receive<'_, M, F> {
    #[inline]
    fn drop(&mut self) {
        slice::retract(|wait| wait.is(Wait::MESSAGE));
        if let Some(key) = self.parked_as {
            self.process.pcb.inbox.forget_waker(key);
        }
    }
}

/// What serde can do with a message type.
#[derive(Debug)]
pub struct Codec<M> {
    /// How to read one.
    pub decoder: Decoder<M>,
    /// How to write one.
    pub encoder: Option<Encoder<M>>,
}

impl<M: DeserializeOwned> Codec<M> {
    /// For a type that is only read.
    pub fn reading() -> Self {
        Self { decoder: etf::from_vec::<M>, encoder: None }
    }

    /// For a type that is written too.
    pub fn both_ways() -> Self
    where
        M: Serialize,
    {
        Self { encoder: Some(encoded::encoder()), ..Self::reading() }
    }
}

impl<M> Clone for Codec<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Codec<M> {}

/// One handle's way to convert a message.
pub struct Reader<M> {
    /// A type without serde has none.
    pub decoder: Option<Decoder<M>>,
    /// [`read`], unless the handle shares its mailbox with one of another type.
    pub read: fn(&mut Cell, &Pcb, Option<Decoder<M>>) -> Read<M>,
}

/// The usual way. A message that can't be an `M` is counted, logged and dropped.
pub fn read<M: Send + 'static>(
    message: &mut Cell,
    receiver: &Pcb,
    decoder: Option<Decoder<M>>,
) -> Read<M> {
    if let Some(mut made) = message.force() {
        return made.take().map_or(Read::Became(made), Read::Value);
    }
    let converted = |message| receiver.read(|it| it.converter)?(message, receiver)?.take();
    let encoded = Encoded::take_from(message).or_else(|| converted(message));
    let encoded =
        encoded.ok_or_else(|| "it is of another Rust type, which can't be encoded".into());
    let decoded = encoded.and_then(|mut encoded| {
        // Any request is a `Term`, so a receiver of terms need not pay for the look.
        if TypeId::of::<M>() != TypeId::of::<Term>() {
            encoded.guard.adopt(&receiver.node, &encoded.bytes);
        }
        encoded.decode(&receiver.node, decoder)
    });
    let decoded = decoded
        .inspect_err(|why| receiver.core().drop_corrupt(receiver.pid(), type_name::<M>(), why));
    decoded.map_or(Read::Unreadable, Read::Value)
}

debug_as! {
    [M, F] Receive<'_, M, F>, |it| ("Receive({:?})", it.process);
    [M, F] TimedReceive<'_, M, F>, |it| ("TimedReceive({:?})", it.0.receive.process);
    [M, F] MailboxReceive<'_, M, F>, |it| ("MailboxReceive({:?})", it.receive.process);
}
