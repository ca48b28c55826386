//! Waiting for a socket, in turn.
//!
//! Only the first process in a queue is told when the socket is ready. It keeps its place until its call
//! is complete, it cancels or it exits, so that no other's data lands in the middle of its own.
//!
//! The socket's state holds the futures, and a task only polls them. So closing drops every holder of
//! the descriptor at once, and the address is free when `socket:close` returns.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{self, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::{Atom, Ref, Term, TermRef, atom, atoms};

use super::socket::{Counters, Socket, State};
use super::{closed, failure};
use crate::bif::support::descriptors::is_ready;
use crate::vm::{Context, Fault, FromTerm, Result, spawn_task};

bifs! { "prim_socket":
    "nif_cancel" / 3 => plain cancel,
}

#[derive(Default)]
pub(super) struct Queue {
    waiters: VecDeque<(Arc<Pcb>, Ref)>,
    /// Ends when the first waiter is to be told. It is `None` once that has been.
    ready: Option<BoxFuture<'static, ()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Accept,
    Read,
    Write,
    Connect,
}

/// What a `select` message will carry. A caller that gives `zero` doesn't wait.
#[derive(Clone, Copy)]
pub(super) struct Handle(pub(super) Option<Ref>);

/// How far a call has got. One that has got nowhere fails with `WouldBlock`.
pub(super) enum Progress {
    /// The result.
    Done(Term),
    /// What has been done so far. The caller waits for the rest.
    Partial(Term),
    /// The result of a call whose caller waits all the same.
    Again(Term),
}

impl FromTerm<'_> for Handle {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        if term == atom!("zero") {
            Some(Self(None))
        } else {
            Some(Self(Some(term.as_reference()?)))
        }
    }
}

impl Operation {
    /// The index of its queue.
    fn side(self) -> usize {
        matches!(self, Self::Write | Self::Connect).into()
    }

    fn counters(self, state: &mut State) -> Option<&mut Counters> {
        match self {
            Self::Accept => Some(&mut state.accepts),
            Self::Read => Some(&mut state.reads),
            Self::Write => Some(&mut state.writes),
            Self::Connect => None,
        }
    }
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    fn place_of(&self, process: &Arc<Pcb>) -> Option<usize> {
        self.waiters.iter().position(|(waiter, _)| waiter == process)
    }

    pub(super) fn has(&self, process: &Arc<Pcb>) -> bool {
        self.place_of(process).is_some()
    }
}

/// The calls don't go through tokio, so what that remembers may be stale, and the kernel is asked too.
async fn ready(socket: Arc<AsyncFd<OwnedFd>>, interest: Interest) {
    while let Ok(mut guard) = socket.ready(interest | Interest::ERROR).await {
        // That a side is closed can't be cleared.
        let is_final = guard.ready().is_read_closed() || guard.ready().is_write_closed();
        if is_final || is_ready(&*socket, interest) {
            return;
        }
        guard.clear_ready();
    }
}

impl State {
    /// Tells each queue's first waiter whose wait is over.
    fn poll_queues(&mut self, cx: &mut task::Context<'_>) {
        for side in 0..self.queues.len() {
            if self.queues[side].ready.take_if(|ready| ready.poll_unpin(cx).is_ready()).is_some()
                && let Some((process, handle)) = self.queues[side].waiters.front()
            {
                self.tell(process, atom!("select"), *handle);
            }
        }
    }
}

impl Socket {
    /// Makes a call if it is the caller's turn, and has the caller wait unless that completes it.
    pub(super) fn attempt<'h>(
        self: &Arc<Self>,
        cx: &mut Context<'h>,
        operation: Operation,
        Handle(handle): Handle,
        call: impl FnOnce(&mut Context<'h>, &mut State) -> io::Result<Progress>,
    ) -> Term {
        let (state, side, caller) = (&mut *self.state.lock(), operation.side(), &cx.process.pcb);
        if state.owner.is_none() {
            return closed();
        }
        let is_next = state.queues[side].waiters.front().is_none_or(|(first, _)| first == caller);
        let outcome = if is_next { call(cx, state) } else { Err(io::ErrorKind::WouldBlock.into()) };
        let is_stuck = outcome.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock);
        if let Some(counters) = operation.counters(state) {
            counters.tries += u64::from(is_next);
            counters.waits += u64::from(is_stuck);
            counters.failures += u64::from(outcome.is_err() && !is_stuck);
        }
        let tag = if handle.is_some() { atom!("select") } else { atom!("timeout") };
        let (result, handle) = match outcome {
            Ok(Progress::Done(result)) => (result, None),
            Ok(Progress::Partial(part)) => ((tag, part).into(), handle),
            Ok(Progress::Again(result)) => (result, handle),
            Err(_) if is_stuck => (tag.into(), handle),
            Err(error) => (failure(error), None),
        };
        match handle {
            Some(handle) => {
                self.join(state, side, caller, handle).map_or_else(failure, |()| result)
            }
            None if is_next => {
                self.leave(state, side, caller);
                result
            }
            None => result,
        }
    }

    /// A process that is in the queue keeps its place, with the new handle.
    fn join(
        self: &Arc<Self>,
        state: &mut State,
        side: usize,
        process: &Arc<Pcb>,
        handle: Ref,
    ) -> io::Result<()> {
        state.descriptor.watch()?;
        if process.adopt(Arc::clone(self) as _).is_err() {
            return Ok(());
        }
        let queue = &mut state.queues[side];
        match queue.place_of(process) {
            Some(place) => queue.waiters[place].1 = handle,
            None => queue.waiters.push_back((Arc::clone(process), handle)),
        }
        if queue.waiters[0].0 == *process {
            self.select(state, side);
        }
        if !std::mem::replace(&mut state.is_served, true) {
            spawn_task(process.node(), Arc::clone(self).serve());
        }
        Ok(())
    }

    /// Begins the wait of whoever is first in a queue.
    fn select(&self, state: &mut State, side: usize) {
        let interest = [Interest::READABLE, Interest::WRITABLE][side];
        let socket = (state.queues[side].len() > 0).then(|| state.descriptor.watch().ok());
        state.queues[side].ready = socket.flatten().map(|socket| ready(socket, interest).boxed());
        state.poll_queues(&mut self.server.context());
    }

    async fn serve(self: Arc<Self>) {
        let poll = |cx: &mut task::Context<'_>| {
            let state = &mut *self.state.lock();
            state.poll_queues(cx);
            if state.owner.is_some() { Poll::Pending } else { Poll::Ready(()) }
        };
        self.server.until(poll).await;
    }

    fn leave(&self, state: &mut State, side: usize, process: &Arc<Pcb>) {
        let Some(place) = state.queues[side].place_of(process) else { return };
        state.queues[side].waiters.remove(place);
        self.release(state, process);
        if place == 0 {
            self.select(state, side);
        }
    }

    pub(super) fn leave_all(&self, state: &mut State, process: &Arc<Pcb>) {
        (0..state.queues.len()).for_each(|side| self.leave(state, side, process));
    }

    /// Tells all who wait that the socket is closed.
    pub(super) fn abort_all(&self, state: &mut State) {
        let queues = std::mem::take(&mut state.queues);
        for (process, handle) in queues.into_iter().flat_map(|queue| queue.waiters) {
            state.tell(&process, atom!("abort"), (handle, atom!("closed")));
            process.release(self);
        }
        self.server.wake_all();
    }
}

fn cancel<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    name: Atom,
    handle: Ref,
) -> Result<'h, Term> {
    let operation = match name.as_str() {
        "accept" | "recv" | "recvfrom" | "recvmsg" | "recvmmsg" => Operation::Read,
        "connect" | "send" | "sendto" | "sendmsg" | "sendmmsg" | "sendv" | "sendfile" => {
            Operation::Write
        }
        _ => return Err(Fault::Badarg),
    };
    let (socket, side, caller) = (Socket::find(cx, socket)?, operation.side(), &cx.process.pcb);
    let state = &mut *socket.state.lock();
    let queue = &state.queues[side];
    let outcome = match queue.place_of(caller).filter(|&place| queue.waiters[place].1 == handle) {
        _ if state.owner.is_none() => return Ok(closed()),
        None => return Ok(atom!("not_found").into()),
        Some(0) if queue.ready.is_none() => atom!("select_sent"),
        Some(_) => atoms::OK,
    };
    state.is_connecting &= name != atom!("connect");
    socket.leave(state, side, caller);
    Ok(outcome.into())
}
