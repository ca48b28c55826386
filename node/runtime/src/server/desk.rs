//! A server's mailbox, which has two readers.
//!
//! The loop takes every message. A handler sees only the plain ones, through a [`Process`] of their
//! type, so that it can monitor, set timers and receive selectively like any process. What it maps
//! or sends to itself lies in the mailbox as a bare `I`.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use super::{Envelope, ServerMessage, System};
use crate::address::duty;
use crate::mailbox::admission::Candidate;
use crate::mailbox::form::{self, Decoder};
use crate::mailbox::list::{Cell, Message, Stamp};
use crate::mailbox::reader::{Lens, Read, Reader};
use crate::mailbox::scan::{Filter, Scan};
use crate::process::Pcb;
use crate::process::ties::mapper;
use crate::scheduler::reductions::{self, BYTES_PER_REDUCTION};
use crate::{Addr, Exit, Process, Receive};

/// What a server's loop receives with.
pub struct Desk<C, K, I> {
    all: Process<ServerMessage<C, K, I>>,
    plain: Process<I>,
    decoder: Option<Decoder<ServerMessage<C, K, I>>>,
}

/// Stands for a message that has left the mailbox, and still counts as in it.
#[derive(Debug)]
#[must_use = "the message counts until this is given to `Desk::release`"]
pub struct Weight(pub(super) Stamp);

/// Takes any message, and keeps it counted.
struct Aside<'a>(&'a mut Stamp);

impl<M> Filter<M> for Aside<'_> {
    fn accepts(&mut self, _: &mut Option<M>) -> bool {
        true
    }

    fn sets_aside(&mut self, stamp: Stamp) -> bool {
        *self.0 = stamp;
        true
    }
}

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Desk<C, K, I> {
    /// Takes over a process. From now on its parent's `shutdown` arrives as a message.
    pub fn new(process: Process<ServerMessage<C, K, I>>) -> Self {
        let (decoder, pcb) = (process.reader.decoder(), process.pcb);
        let stop = |exit: Exit| ServerMessage::<C, K, I>::system(System::ParentExit(exit.reason));
        pcb.ties().map(|mut ties| ties.get().parent_exit.replace(mapper(stop)));
        let plain = Reader::Shared(Box::new(Box::new(Plain(Everything(decoder)))));
        let all = Reader::Shared(Box::new(Box::new(Everything(decoder))));
        let plain = Process { pcb: Arc::clone(&pcb), reader: plain };
        Self { all: Process { pcb, reader: all }, plain, decoder }
    }

    /// The handle that handlers get.
    #[inline]
    pub fn process(&self) -> &Process<I> {
        &self.plain
    }

    /// Waits for the next message, for at most `timeout`.
    #[inline]
    pub async fn receive(&self, timeout: Option<Duration>) -> Option<Envelope<C, K, I>> {
        within(self.all.receive(), timeout).await.map(|message| message.0)
    }

    /// Waits for the next system message, and lets no sender past the bound meanwhile.
    pub async fn receive_system(&self) -> Envelope<C, K, I> {
        let is_system = |message: &ServerMessage<C, K, I>| matches!(message.0, Envelope::System(_));
        self.all.receive_if(is_system).within_bound().await.0
    }

    /// Like [`Desk::receive`], for a queue of the server's own.
    pub async fn receive_aside(
        &self,
        timeout: Option<Duration>,
    ) -> Option<(Envelope<C, K, I>, Weight)> {
        let mut stamp = Stamp::default();
        let message = within(Receive::new(&self.all, Aside(&mut stamp)), timeout).await?;
        Some((message.0, Weight(stamp)))
    }

    /// Moves the messages that are there now to a queue of the server's own. What comes meanwhile
    /// stays, so this ends however fast the senders are.
    pub async fn drain(&self, mut keep: impl FnMut(Envelope<C, K, I>, Weight)) {
        let end = self.all.pcb.mark().0;
        let mut next = 0;
        while next < end {
            let mut stamp = Stamp::default();
            let mut scan = Scan::new(&self.all, Aside(&mut stamp));
            let Ok(message) = poll_fn(|cx| scan.poll(cx, Some(end))).await else { return };
            next = scan.from;
            drop(scan);
            keep(message.0, Weight(stamp));
        }
    }

    /// Stops counting a message that was set aside.
    pub fn release(&self, Weight(stamp): Weight) {
        let pcb = &self.all.pcb;
        let mut queue = pcb.queue.lock();
        queue.stop_counting(stamp.size);
        pcb.make_room(&queue);
    }

    /// Drops a message that was set aside, and tells its caller.
    pub fn discard(&self, message: Envelope<C, K, I>, weight: Weight) {
        drop(message);
        self.release(weight);
        self.fail_dropped_calls();
    }

    /// Tells the callers whose replies were dropped under a [`guard`](super::guard), now that the
    /// server is known to go on.
    #[inline]
    pub fn fail_dropped_calls(&self) {
        duty::fail_held();
    }

    /// Gives up what only a server that will take more messages may hold, such as its keys.
    pub fn begin_stopping(&self) {
        self.all.pcb.begin_stopping();
    }

    /// Has what finds the mailbox full kept for [`Desk::review`].
    pub fn start_reviewing(&self) {
        self.all.pcb.inbox.start_reviewing();
        self.all.pcb.restate_windows();
    }

    /// Lets in those of the messages at the bound that are urgent. Each is shown once.
    #[inline]
    pub fn review(&self, mut is_urgent: impl FnMut(Envelope<&C, &K, &I, &System>) -> bool) {
        let pcb = &self.all.pcb;
        if !pcb.held.is_gated() {
            return;
        }
        pcb.review(|candidate| match candidate {
            Candidate::Moved(message) => (message.peek().map(Envelope::Info))
                .or_else(|| Some(message.peek::<ServerMessage<C, K, I>>()?.0.as_ref()))
                .is_some_and(&mut is_urgent),
            // The copy is dropped while it is being decoded, where its `Reply` is silent.
            Candidate::Bytes(bytes) => duty::decoding(&pcb.node, || {
                reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
                let copy = self.decoder.map(|decode| decode(bytes.to_vec(), pcb.core().limits()));
                copy.is_some_and(|copy| copy.is_ok_and(|copy| is_urgent(copy.0.as_ref())))
            }),
        });
    }
}

/// A server's whole address, from the handle that its handlers get.
pub fn server_addr<C: Send + 'static, K: Send + 'static, I: Send + 'static>(
    plain: &Process<I>,
) -> Addr<ServerMessage<C, K, I>> {
    match plain.reader {
        // The loop reads its own messages even in a process that was spawned to take terms.
        Reader::Shared(_) => Addr::direct(Arc::clone(&plain.pcb)),
        _ => plain.node().local_addr(plain),
    }
}

#[inline]
async fn within<M: Send + 'static, F: Filter<M>>(
    receive: Receive<'_, M, F>,
    timeout: Option<Duration>,
) -> Option<M> {
    match timeout {
        Some(timeout) => receive.timeout(timeout).await.ok(),
        None => Some(receive.await),
    }
}

/// The loop's view.
struct Everything<C, K, I>(Option<Decoder<ServerMessage<C, K, I>>>);

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Lens<ServerMessage<C, K, I>>
    for Everything<C, K, I>
{
    fn skips(&self, _: &mut Cell) -> bool {
        false
    }

    fn read(&self, message: &mut Message, receiver: &Pcb) -> Read<ServerMessage<C, K, I>> {
        let mut made = form::make_event(message);
        // In a process that bytecode has spawned, a call comes as a term, and is no info for that.
        if receiver.takes::<trapline_term::Term>()
            && let Some(term) = message.take::<trapline_term::Term>()
        {
            made = Some(form::Encoded::of_term(&receiver.node, term.as_ref()).into_message());
        }
        let message = made.as_mut().unwrap_or(message);
        (message.take().map(ServerMessage::info))
            .or_else(|| message.take())
            .or_else(|| form::convert(message, receiver, self.0))
            .map_or(Read::Unreadable, Read::Value)
    }
}

/// The handlers' view.
struct Plain<C, K, I>(Everything<C, K, I>);

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Lens<I> for Plain<C, K, I> {
    fn skips(&self, cell: &mut Cell) -> bool {
        let message = cell.slot::<ServerMessage<C, K, I>>().and_then(|slot| slot.as_ref());
        message.is_some_and(|message| !matches!(message.0, Envelope::Info(_)))
    }

    fn read(&self, message: &mut Message, receiver: &Pcb) -> Read<I> {
        match self.0.read(message, receiver) {
            Read::Value(ServerMessage(Envelope::Info(info))) => Read::Value(info),
            Read::Value(other) => Read::Foreign(Message::new(other, 0)),
            Read::Foreign(_) | Read::Unreadable => Read::Unreadable,
        }
    }
}

impl<C, K, I> fmt::Debug for Desk<C, K, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Desk").field(&self.plain).finish()
    }
}
