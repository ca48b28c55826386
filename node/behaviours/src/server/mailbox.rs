//! A server's mailbox, which has two readers, and the running of a handler on what it gives.
//!
//! The loop takes every message. A handler sees only the plain ones, through a [`Process`] of their
//! type, so that it can monitor, set timers and receive selectively like any process. What it maps
//! or sends to itself lies in the mailbox as a bare `I`.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use trapline_runtime::internal::behaviours::{
    self as runtime, Cell, Decoder, Encoded, Envelope, HeldCalls, Message, Pcb, Read, Reader,
    Relations, System, addr_of, hold, panic_reason, run_held,
};
use trapline_runtime::{Addr, Exit, Process, Reason, ServerMessage};
use trapline_term::Term;

/// What a server's loop receives with.
pub(crate) struct ServerMailbox<C, K, I> {
    pub(crate) all: Process<ServerMessage<C, K, I>>,
    /// The handle that handlers get.
    pub(crate) plain: Process<I>,
}

/// The decoder of a server's messages, for its handlers' reader. Only a server's process has one.
struct ServerDecoder<M>(Option<Decoder<M>>);

impl<M> Default for ServerDecoder<M> {
    fn default() -> Self {
        Self(None)
    }
}

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> ServerMailbox<C, K, I> {
    /// Takes over a process. From now on its parent's `shutdown` arrives as a message.
    pub(crate) fn new(mut all: Process<ServerMessage<C, K, I>>) -> Self {
        all.reader.read = Self::read_all;
        all.pcb.update(|relations| {
            relations.exit_filter = Some(Self::take_stop_request);
            *relations.local_mut() = ServerDecoder(all.reader.decoder);
        });
        let reader = Reader { decoder: None, read: Self::read_plain };
        Self { plain: Process { pcb: Arc::clone(&all.pcb), reader }, all }
    }

    /// A server's whole address, from the handle that its handlers get.
    pub(crate) fn addr(plain: &Process<I>) -> Addr<ServerMessage<C, K, I>> {
        // The loop reads its own messages even in a process that was spawned to take terms.
        match plain.pcb.read(|it| it.local::<ServerDecoder<ServerMessage<C, K, I>>>().is_some()) {
            true => addr_of(Arc::clone(&plain.pcb)),
            false => plain.node().local_addr(plain),
        }
    }

    /// Waits for the next message, for at most `timeout`.
    #[inline]
    pub(crate) async fn receive(&self, timeout: Option<Duration>) -> Option<Envelope<C, K, I>> {
        match timeout {
            Some(timeout) => Some(self.all.receive().timeout(timeout).await.ok()?.0),
            None => Some(self.all.receive().await.0),
        }
    }

    /// Waits for the next system message, and lets no sender past the bound meanwhile.
    pub(crate) async fn receive_system(&self) -> Envelope<C, K, I> {
        let is_system = |message: &ServerMessage<C, K, I>| matches!(message.0, Envelope::System(_));
        self.all.receive_if(is_system).within_bound().await.0
    }

    /// A server takes its parent's `shutdown` as a request to stop, and if it traps exits, any other
    /// reason too. While its node stops, a link's `shutdown` is such a request as well, or it would
    /// kill the server whenever the linked process was quicker to obey.
    fn take_stop_request(server: &Pcb, relations: &Relations, exit: &Exit) -> Option<Message> {
        let from_parent = relations.parent == Some(exit.from) || exit.from == server.core().pid(0);
        let stops = match relations.traps_exits() {
            true => from_parent,
            false => exit.reason.is_shutdown() && (from_parent || server.core().is_stopping()),
        };
        let request = || Envelope::System(Box::new(System::ParentExit(exit.reason.clone())));
        stops.then(|| Message::moved(ServerMessage::<C, K, I>(request())))
    }

    fn read_all(
        message: &mut Cell,
        server: &Pcb,
        decoder: Option<Decoder<ServerMessage<C, K, I>>>,
    ) -> Read<ServerMessage<C, K, I>> {
        // In a process that bytecode has spawned, a call comes as a term, and is no info for that.
        if server.takes::<Term>() && message.get::<Term>().is_some() {
            return Encoded::take_from(message)
                .map_or(Read::Unreadable, |it| Read::Became(it.into_message()));
        }
        let mut made = message.force();
        match made.as_deref_mut().unwrap_or(&mut *message).take() {
            Some(info) => Read::Value(ServerMessage::info(info)),
            None => made.map_or_else(|| runtime::read(message, server, decoder), Read::Became),
        }
    }

    fn read_plain(message: &mut Cell, server: &Pcb, _: Option<Decoder<I>>) -> Read<I> {
        let read = match message.get::<ServerMessage<C, K, I>>() {
            Some(ServerMessage(Envelope::Info(_))) => {
                message.take().map_or(Read::Unreadable, Read::Value)
            }
            Some(_) => return Read::Foreign,
            None => {
                Self::read_all(message, server, server.read(|it| it.local::<ServerDecoder<_>>()?.0))
            }
        };
        match read {
            Read::Value(ServerMessage(Envelope::Info(info))) => Read::Value(info),
            Read::Value(other) => Read::Became(Message::moved(other)),
            Read::Became(message) => Read::Became(message),
            _ => Read::Unreadable,
        }
    }
}

/// How a handler failed.
///
/// The calls that it dropped on its way out are failed only when this is dropped. If that is with
/// the server, their callers hear its exit reason instead.
pub(crate) struct Fault {
    /// What the handler returned, or its panic.
    pub(crate) reason: Reason,
    _calls: HeldCalls,
}

/// Runs `handler`, and catches its panic.
#[inline]
pub(crate) fn guard<T, E: Into<Reason>>(
    mut handler: Pin<&mut impl Future<Output = Result<T, E>>>,
) -> impl Future<Output = Result<T, Fault>> {
    poll_fn(move |cx| {
        let reason = match hold(|| catch_unwind(AssertUnwindSafe(|| handler.as_mut().poll(cx)))) {
            Ok(Poll::Ready(Err(error))) => error.into(),
            Err(panic) => panic_reason(&*panic),
            Ok(Poll::Ready(Ok(value))) => {
                run_held();
                return Poll::Ready(Ok(value));
            }
            Ok(Poll::Pending) => {
                run_held();
                return Poll::Pending;
            }
        };
        Poll::Ready(Err(Fault { reason, _calls: HeldCalls::take() }))
    })
}
