//! What nodes say to each other, whichever carrier takes it.
//!
//! Terms inside a signal are in the external term format, version byte included, and stay encoded
//! until their receiver needs them.

use std::mem::take;

use bytes::Bytes;
use trapline_term::etf::{self, Rope, Splices};
use trapline_term::{Atom, Pid, Ref, Term, atom, atoms};

use crate::{Bound, Priority};

/// One signal between two nodes.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Signal {
    /// A message.
    Send { to: Target, payload: Payload },
    /// A monitor and a message in one step, so that both reach the same holder of a name.
    /// `reference` is the monitor and the alias for the answer.
    Call { from: Pid, to: Target, reference: Ref, payload: Payload },
    /// The call that waits on `alias` will get no answer.
    Refuse { alias: Ref, why: Refusal },
    /// The sending node has passed on the `Reply` of the call `alias`, and wants to know when that
    /// call is over.
    Guard { alias: Ref },
    /// It is.
    Release { alias: Ref },
    /// `from` has linked itself to `to`.
    Link { from: Pid, to: Pid },
    /// `from` has let go of its link, and ignores it until `id` is acknowledged.
    Unlink { from: Pid, to: Pid, id: u64 },
    /// `from` has seen the unlink `id`.
    UnlinkAck { from: Pid, to: Pid, id: u64 },
    /// `from` has exited while linked to `to`.
    LinkExit { from: Pid, to: Pid, reason: Vec<u8> },
    /// An exit signal sent on purpose, as by `exit/2`.
    Exit { from: Pid, to: Target, reason: Vec<u8>, asks_priority: bool },
    /// `from` wants a [`Signal::Down`] when `to` exits.
    Monitor { from: Pid, to: Target, reference: Ref },
    /// `from` no longer does.
    Demonitor { from: Pid, to: Target, reference: Ref },
    /// The process that `to` monitored under `reference` has exited.
    Down { to: Pid, reference: Ref, reason: Vec<u8> },
    /// The output of `to` goes to `leader` from now on, which may be on any node.
    GroupLeader { leader: Pid, to: Pid },
    /// A request to start a process.
    Spawn(Box<SpawnRequest>),
    /// The answer to [`Signal::Spawn`]. `link` and `monitor` repeat the request's, so that a parent
    /// which has stopped waiting can undo them.
    Spawned { to: Pid, request: Ref, link: bool, monitor: bool, result: Result<Pid, SpawnRefusal> },
    /// How many messages the mailbox `of`, on the sending node, takes from the receiving one.
    Room { of: Target, room: Room },
    /// Half of the window for `to` is used. A [`Signal::Room`] answers when there is room.
    Knock { to: Target },
    /// A copy of a message that waits for the window, for a receiver that reviews them.
    Preview { to: Target, ticket: u64, bytes: Vec<u8> },
}

/// What a node says of a bounded mailbox.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Room {
    /// Senders are to wait for it. The first such news is also a credit of `size`.
    Window {
        /// How much credit there is at most.
        size: u32,
        /// Whether to [preview](Signal::Preview) the messages that wait.
        reviews: bool,
    },
    /// This many more messages may be sent.
    Credit(u32),
    /// The message that was previewed under this ticket may be sent without credit.
    Ticket(u64),
    /// Senders need not wait any more, as when the process has exited.
    Unbounded,
}

/// A receiver on the node that a signal goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    /// A process.
    Pid(Pid),
    /// Whoever holds the name when the signal arrives. No process can hold `undefined`, so a
    /// carrier passes that for a name which isn't an atom here, and creates none.
    Name(Atom),
    /// The process that made the alias, while the alias is active.
    Alias(Ref),
}

/// An encoded message.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Payload {
    /// The term.
    pub bytes: Vec<u8>,
    /// Its large binaries, which the sender has not copied into `bytes`. A carrier never sees any,
    /// since such a term goes in chunks.
    pub splices: Splices,
    /// The aliases of the calls whose `Reply` is inside. They are refused if the message is never
    /// decoded. They may belong to any node.
    pub calls: Vec<Ref>,
    /// Whether the message passes its receiver's bound, and has taken no credit.
    pub passes_bound: bool,
    /// Whether it asks for priority, which only an alias can grant.
    pub asks_priority: bool,
    /// Whether this node has put notes after the term, which not every peer reads.
    pub has_notes: bool,
}

impl Payload {
    /// The size of the whole term.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + self.splices.len()
    }

    pub(super) fn strip_notes(&mut self) {
        if take(&mut self.has_notes) {
            etf::strip_notes(&mut self.bytes);
        }
    }
}

const _: () = assert!(Splices::ABOVE >= Piece::CHUNK);

/// Why a call gets no answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    /// Nobody was there to take the request.
    NoProcess,
    /// The receiver's bound dropped the request.
    Full,
    /// The request was corrupt or not of the receiver's type.
    Rejected(String),
    /// The `Reply` was dropped.
    Unanswered,
    /// The answer could not be sent.
    BadAnswer(String),
}

impl Refusal {
    /// What a refused `gen_server:call` exits with.
    pub fn reason(&self) -> Term {
        let tagged = |tag: Atom, why: &String| Term::tuple([tag.into(), why.clone().into()]);
        match self {
            Self::NoProcess => atoms::NOPROC.into(),
            Self::Full => atom!("mailbox_full").into(),
            Self::Unanswered => atom!("unanswered").into(),
            Self::Rejected(why) => tagged(atom!("rejected"), why),
            Self::BadAnswer(why) => tagged(atom!("bad_answer"), why),
        }
    }
}

/// A request to start a process by its function's name.
#[derive(Debug, Clone, PartialEq)]
pub struct SpawnRequest {
    /// The parent.
    pub from: Pid,
    /// Names the request, and is its monitor and its alias if it has them.
    pub request: Ref,
    /// The function's module. It is text, so that a request creates no atom.
    pub module: String,
    /// The function's name.
    pub function: String,
    /// The number of arguments.
    pub arity: u32,
    /// The arguments, as a list.
    pub args: Payload,
    /// Whether to link the child to the parent.
    pub link: bool,
    /// Whether the parent monitors the child.
    pub monitor: bool,
    /// Whether to send the function's result to `request`.
    pub answer: bool,
    /// The child's priority.
    pub priority: Priority,
    /// The child's memory limit in bytes.
    pub memory_limit: Option<u64>,
    /// The bound of the child's mailbox.
    pub bound: Option<Bound>,
    /// A name to register the child under.
    pub register: Option<String>,
    /// Where the child's output goes, on any node. `None` stands for its own node's output.
    pub group_leader: Option<Pid>,
    /// A list of Erlang's spawn options besides `link` and `monitor`, or else empty.
    pub options: Vec<u8>,
    /// Whether a missing function or unfit arguments end the child, as in Erlang. Otherwise they
    /// refuse the request.
    pub unchecked: bool,
}

impl SpawnRequest {
    /// How long `options` may be. They are part of the envelope, which is never sent in chunks.
    pub const LONGEST_OPTIONS: usize = 4096;
}

/// Why a process was not started.
#[derive(Debug, Clone, PartialEq)]
pub enum SpawnRefusal {
    /// There is no such function. The text names it.
    Undefined(String),
    /// The arguments don't fit the function. The text says how.
    BadArguments(String),
    /// The name to register is taken or not allowed. The text says which.
    BadName(String),
    /// The node is stopping.
    Stopping,
    /// The node has as many processes as it may.
    SystemLimit,
    /// The node doesn't know an option, or its value.
    BadOption,
}

impl SpawnRefusal {
    /// The error in a reply to Erlang's `spawn_request`.
    pub fn reason(&self) -> Atom {
        match self {
            Self::Undefined(_) => atoms::UNDEF,
            Self::BadArguments(_) | Self::BadName(_) => atoms::BADARG,
            Self::Stopping => atoms::NOCONNECTION,
            Self::SystemLimit => atoms::SYSTEM_LIMIT,
            Self::BadOption => atom!("badopt"),
        }
    }

    /// What an Erlang node means by that error.
    pub fn from_reason(reason: &str) -> Self {
        match reason {
            "badopt" | "notsup" => Self::BadOption,
            "noconnection" => Self::Stopping,
            "system_limit" => Self::SystemLimit,
            other => Self::BadArguments(format!("a spawn, which the node refused with {other}")),
        }
    }
}

/// What a carrier writes next. The pieces of one connection must reach the peer in order.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Piece {
    /// A signal that is small enough to go at once.
    Whole(Signal),
    /// A large signal with an empty [body](Signal::body_mut). `size` bytes of body follow in chunks,
    /// and the signal takes effect with the last of them.
    Start { stream: u64, signal: Signal, size: usize },
    /// The next part of a body, of at most [`Piece::CHUNK`] bytes.
    Chunk { stream: u64, bytes: Bytes },
}

impl Piece {
    /// The largest body that goes whole, and the size of a chunk.
    pub const CHUNK: usize = 64 * 1024;
    /// How many large signals a connection has under way at most, which bounds reassembly.
    pub const STREAMS: usize = 8;
    /// Only one of the bodies under way may be larger than this, so a connection can make its
    /// receiver hold little more than one message of the largest size.
    pub const HUGE: usize = 4 << 20;
}

impl Signal {
    /// The encoded term that this signal carries, which is the only part of it that can be large.
    pub fn body_mut(&mut self) -> Option<&mut Vec<u8>> {
        match self {
            Self::Send { payload, .. } | Self::Call { payload, .. } => Some(&mut payload.bytes),
            Self::Spawn(request) => Some(&mut request.args.bytes),
            _ => self.reason_mut(),
        }
    }

    #[inline]
    pub(super) fn body_size(&mut self) -> usize {
        match self {
            Self::Send { payload, .. } | Self::Call { payload, .. } => payload.size(),
            _ => self.body_mut().map_or(0, |body| body.len()),
        }
    }

    #[inline]
    pub(super) fn strip_notes(&mut self) {
        match self {
            Self::Send { payload, .. } | Self::Call { payload, .. } => payload.strip_notes(),
            Self::Spawn(request) => request.args.strip_notes(),
            _ => {}
        }
    }

    pub(super) fn take_body(&mut self) -> Rope {
        let splices = match self {
            Self::Send { payload, .. } | Self::Call { payload, .. } => take(&mut payload.splices),
            _ => Splices::default(),
        };
        Rope::new(self.body_mut().map(take).unwrap_or_default(), splices)
    }

    pub(crate) fn reason_mut(&mut self) -> Option<&mut Vec<u8>> {
        match self {
            Self::LinkExit { reason, .. }
            | Self::Exit { reason, .. }
            | Self::Down { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// The calls whose `Reply` travels in this signal.
    pub(crate) fn calls(&self) -> &[Ref] {
        match self {
            Self::Send { payload, .. } | Self::Call { payload, .. } => &payload.calls,
            Self::Spawn(request) => &request.args.calls,
            _ => &[],
        }
    }
}
