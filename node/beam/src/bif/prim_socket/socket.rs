//! A socket's state, from its opening until it is closed or its owner exits.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use socket2::{Domain, SockRef, Type};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use trapline_builtins::ports::{WaitQueue, register};
use trapline_runtime::internal::beam::{Pcb, Resource};
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::queue::Queue;
use super::registry::Sockets;
use super::{closed, error, ok};
use crate::bif::erlang::ports::port::tell;
use crate::bif::support::net::sockopt;
use crate::bif::support::resource::{self, Found};
use crate::vm::{Context, Fault, Result};

pub(super) struct Socket {
    pub(super) kind: Kind,
    /// How it was made, as `socket:info` says.
    pub(super) origin: Term,
    pub(super) state: Mutex<State>,
    /// The task that serves the queues waits here.
    pub(super) server: WaitQueue,
    pub(super) node: Arc<Sockets>,
}

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) domain: Domain,
    pub(super) style: Type,
    pub(super) protocol: i32,
}

pub(super) struct State {
    pub(super) descriptor: Descriptor,
    /// Both are given up as the socket closes. Until then, this copy of the socket's own term keeps
    /// its reference valid.
    pub(super) owner: Option<Arc<Pcb>>,
    pub(super) term: Term,
    /// The readers and acceptors, and then the writers.
    pub(super) queues: [Queue; 2],
    pub(super) is_served: bool,
    pub(super) is_registered: bool,
    pub(super) is_bound: bool,
    pub(super) is_listening: bool,
    pub(super) is_connecting: bool,
    pub(super) is_connected: bool,
    pub(super) settings: Settings,
    pub(super) reads: Counters,
    pub(super) writes: Counters,
    pub(super) accepts: Counters,
    /// The file that `sendfile` has sent a part of.
    pub(super) file: Option<Arc<std::fs::File>>,
}

/// tokio is given a socket only when somebody waits for it. Before it listens or connects a stream
/// counts as hung up, which tokio would never forget.
#[derive(Default)]
pub(super) enum Descriptor {
    Plain(OwnedFd),
    Watched(Arc<AsyncFd<OwnedFd>>),
    #[default]
    Closed,
}

/// The options of the level `otp`, which an accepted socket inherits.
#[derive(Clone)]
pub(super) struct Settings {
    /// The most reads that make up one receive of no given length, or 0, and the size of each.
    pub(super) buffer: (usize, usize),
    pub(super) receive_control: usize,
    pub(super) send_control: usize,
    pub(super) selects_after_read: bool,
    pub(super) meta: Term,
    /// These two are only read back. No counter wraps, and nothing is printed.
    pub(super) debug: bool,
    pub(super) reports_wrap: bool,
}

#[derive(Default)]
pub(super) struct Counters {
    pub(super) tries: u64,
    pub(super) waits: u64,
    pub(super) failures: u64,
    pub(super) packets: u64,
    pub(super) bytes: u64,
    pub(super) largest: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            buffer: (0, 8192),
            receive_control: 1024,
            send_control: 1024,
            selects_after_read: false,
            meta: atoms::UNDEFINED.into(),
            debug: false,
            reports_wrap: false,
        }
    }
}

impl Counters {
    pub(super) fn count(&mut self, size: usize) {
        self.packets += 1;
        self.bytes += size as u64;
        self.largest = self.largest.max(size as u64);
    }
}

impl Descriptor {
    pub(super) fn get(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Plain(descriptor) => Some(descriptor.as_fd()),
            Self::Watched(descriptor) => Some(descriptor.as_fd()),
            Self::Closed => None,
        }
    }

    pub(super) fn watch(&mut self) -> io::Result<Arc<AsyncFd<OwnedFd>>> {
        let watched = match std::mem::take(self) {
            Self::Plain(plain) => {
                let interest = Interest::READABLE | Interest::WRITABLE;
                Arc::new(register(plain, interest).map_err(|refusal| {
                    let (plain, error) = refusal.into_parts();
                    *self = Self::Plain(plain);
                    error
                })?)
            }
            Self::Watched(watched) => watched,
            Self::Closed => return Err(io::Error::from_raw_os_error(libc::EBADF)),
        };
        *self = Self::Watched(Arc::clone(&watched));
        Ok(watched)
    }

    /// Has tokio forget what it has heard, unless somebody is waiting.
    pub(super) fn unwatch(&mut self) {
        *self = match std::mem::take(self) {
            Self::Watched(watched) => Arc::try_unwrap(watched)
                .map_or_else(Self::Watched, |watched| Self::Plain(watched.into_inner())),
            other => other,
        };
    }

    /// Whether closing it blocks until its output has been sent.
    pub(super) fn lingers(&self) -> bool {
        let linger = self.get().and_then(|it| SockRef::from(&it).linger().ok()?);
        linger.is_some_and(|time| !time.is_zero())
    }
}

impl Kind {
    pub(super) fn of(socket: &socket2::Socket) -> io::Result<Self> {
        let number = |name| {
            let value = sockopt::get(socket, (libc::SOL_SOCKET, name), sockopt::room(4));
            value.map(|value| sockopt::int(&value))
        };
        let (domain, protocol) = (number(libc::SO_DOMAIN)?.into(), number(libc::SO_PROTOCOL)?);
        Ok(Self { domain, style: socket.r#type()?, protocol })
    }
}

impl State {
    pub(super) fn new(socket: socket2::Socket, settings: Settings) -> Self {
        Self {
            is_connected: socket.peer_addr().is_ok(),
            descriptor: Descriptor::Plain(socket.into()),
            owner: None,
            term: Term::nil(),
            queues: Default::default(),
            is_served: false,
            is_registered: false,
            is_bound: false,
            is_listening: false,
            is_connecting: false,
            settings,
            reads: Counters::default(),
            writes: Counters::default(),
            accepts: Counters::default(),
            file: None,
        }
    }

    /// Sends `{'$socket', Socket, Tag, Details}`.
    pub(super) fn tell(&self, process: &Arc<Pcb>, tag: Atom, details: impl Into<Term>) {
        let _ = tell(process, (atom!("$socket"), &self.term, tag, details).into());
    }
}

impl Socket {
    /// Gives `{ok, Reference}` for a new socket, which the caller owns.
    pub(super) fn open(
        cx: &mut Context<'_>,
        kind: Kind,
        origin: Term,
        state: State,
        is_registered: bool,
    ) -> Term {
        let (node, server) = (Sockets::of(cx), WaitQueue::default());
        let socket = Arc::new(Self { kind, origin, state: Mutex::new(state), server, node });
        let (reference, owner) = (resource::make(cx, Arc::clone(&socket), 0), &cx.process.pcb);
        let state = &mut *socket.state.lock();
        if owner.adopt(Arc::clone(&socket) as _).is_err() {
            return error(atom!("closed"));
        }
        (state.owner, state.term) = (Some(Arc::clone(owner)), (atom!("$socket"), reference).into());
        socket.node.count.fetch_add(1, Relaxed);
        if is_registered {
            socket.node.register(cx, state);
        }
        ok(reference)
    }

    pub(super) fn find<'h>(
        cx: &Context<'h>,
        reference: TermRef<'h>,
    ) -> Result<'h, Found<'h, Arc<Self>>> {
        resource::find(cx, reference).ok_or(Fault::Badarg)
    }

    /// Gives `{error, closed}`, or else what `work` does.
    pub(super) fn with(&self, work: impl FnOnce(SockRef<'_>) -> Term) -> Term {
        self.state.lock().descriptor.get().map_or_else(closed, |it| work(SockRef::from(&it)))
    }

    /// Tells those who wait, and leaves it to the caller to drop the descriptor.
    pub(super) fn close(&self, state: &mut State) -> Descriptor {
        if let Some(owner) = state.owner.take() {
            self.abort_all(state);
            self.node.unregister(state);
            self.node.count.fetch_sub(1, Relaxed);
            owner.release(self);
            (state.term, state.settings.meta, state.file) = (Term::nil(), Term::nil(), None);
        }
        std::mem::take(&mut state.descriptor)
    }

    /// Has a process's exit no longer concern the socket, unless that owns it or waits for it.
    pub(super) fn release(&self, state: &State, process: &Arc<Pcb>) {
        if state.owner.as_ref() != Some(process) && !state.queues.iter().any(|it| it.has(process)) {
            process.release(self);
        }
    }
}

/// Its owner holds a socket, and so does each process that waits for it.
impl Resource for Socket {
    fn owner_exited(self: Arc<Self>, process: &Arc<Pcb>) {
        let state = &mut *self.state.lock();
        if state.owner.as_ref() != Some(process) {
            return self.leave_all(state, process);
        }
        let descriptor = self.close(state);
        if descriptor.lingers() {
            process.core().tokio.spawn_blocking(|| drop(descriptor));
        }
    }
}
