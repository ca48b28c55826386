//! Signals on their way out.
//!
//! Nothing that a process does may produce a frame that the peer would close the connection over.
//! So texts in an envelope are cut short here, and a list of calls that is too long is
//! [split](split_calls).

use std::collections::VecDeque;

use prost::Message;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{self as pb, Frame, Home, MAX_FRAME_SIZE};
use trapline_runtime::internal::dist::{
    Piece, Refusal, Room, Signal, SpawnRefusal, SpawnRequest, Target,
};
use trapline_runtime::{Bound, Overflow, Priority};
use trapline_term::{Atom, Pid, Ref};

use super::Codec;
use crate::protocol::Incarnation;

/// A frame is closed once it has this many bytes, so that the peer works while more is encoded.
const FULL_FRAME: usize = 32 * 1024;
/// A frame is also closed at this many signals, which then fit in the cache when decoded.
const MOST_SIGNALS: usize = 512;
/// Longer than any atom, so a name that is cut to this still names nothing.
const LONGEST_TEXT: usize = 4096;
/// The most that one signal's calls may take of a frame. The rest is for its body and earlier
/// signals.
const MOST_CALL_BYTES: usize = MAX_FRAME_SIZE / 2;
/// What a reference takes in a list, besides its fields.
const CALL_OVERHEAD: usize = 3;

impl Codec {
    /// Takes as many pieces from the front of `pieces` as make one frame.
    pub fn encode_frame(&self, pieces: &mut VecDeque<Piece>) -> Frame {
        let mut signals = Vec::with_capacity(pieces.len().min(MOST_SIGNALS));
        let mut size = 0;
        while size < FULL_FRAME
            && signals.len() < MOST_SIGNALS
            && let Some(piece) = pieces.pop_front()
        {
            let signal = self.encode(piece);
            size += signal.encoded_len();
            signals.push(signal);
        }
        Frame { signals, handshake: None }
    }

    /// The wire form of one piece.
    pub fn encode(&self, piece: Piece) -> pb::Signal {
        let (kind, large) = match piece {
            Piece::Whole(signal) => (self.kind(signal), None),
            Piece::Start { stream, signal, size } => {
                (self.kind(signal), Some(pb::Large { stream, size: size as u64 }))
            }
            Piece::Chunk { stream, bytes } => {
                (Kind::Chunk(pb::Chunk { stream, data: bytes }), None)
            }
        };
        pb::Signal { kind: Some(kind), large }
    }

    fn kind(&self, signal: Signal) -> Kind {
        let sender = |pid| Some(pid_at(Home::Sender, self.local, pid));
        let receiver = |pid| Some(pid_at(Home::Receiver, self.remote, pid));
        let target = |target| Some(self.target(target));
        let any = |reference| Some(self.reference(reference));
        match signal {
            Signal::Send { to, payload } => Kind::Message(pb::Message {
                to: target(to),
                calls: self.calls(payload.calls),
                term: payload.bytes,
                passes_bound: payload.passes_bound,
                priority: payload.asks_priority,
            }),
            Signal::Call { from, to, reference, payload } => Kind::Call(Box::new(pb::Call {
                from: sender(from),
                to: target(to),
                reference: any(reference),
                calls: self.calls(payload.calls),
                term: payload.bytes,
                passes_bound: payload.passes_bound,
            })),
            Signal::Refuse { alias, why } => {
                let (reason, detail) = refusal(why);
                Kind::Refuse(pb::Refuse { alias: any(alias), reason: reason.into(), detail })
            }
            Signal::Guard { alias } => Kind::Guard(self.reference(alias)),
            Signal::Release { alias } => Kind::Release(self.reference(alias)),
            Signal::Link { from, to } => {
                Kind::Link(pb::Link { from: sender(from), to: receiver(to) })
            }
            Signal::Unlink { from, to, id } => {
                Kind::Unlink(pb::Unlink { from: sender(from), to: receiver(to), id })
            }
            Signal::UnlinkAck { from, to, id } => {
                Kind::UnlinkAck(pb::Unlink { from: sender(from), to: receiver(to), id })
            }
            Signal::LinkExit { from, to, reason } => Kind::LinkExit(pb::Exit {
                from: sender(from),
                to: target(Target::Pid(to)),
                reason: reason.into(),
                priority: false,
            }),
            Signal::Exit { from, to, reason, asks_priority: priority } => Kind::Exit(pb::Exit {
                from: sender(from),
                to: target(to),
                reason: reason.into(),
                priority,
            }),
            Signal::Monitor { from, to, reference } => Kind::Monitor(pb::Monitor {
                from: sender(from),
                to: target(to),
                reference: any(reference),
            }),
            Signal::Demonitor { from, to, reference } => Kind::Demonitor(pb::Monitor {
                from: sender(from),
                to: target(to),
                reference: any(reference),
            }),
            Signal::Down { to, reference, reason } => Kind::Down(pb::Down {
                to: receiver(to),
                reference: any(reference),
                reason: reason.into(),
            }),
            Signal::GroupLeader { leader, to } => Kind::GroupLeader(pb::GroupLeader {
                leader: Some(self.any_pid(leader)),
                to: receiver(to),
            }),
            Signal::Spawn(request) => Kind::Spawn(Box::new(self.spawn(*request))),
            Signal::Spawned { to, request, link, monitor, result } => {
                let result = Some(match result {
                    Ok(child) => {
                        pb::spawned::Result::Child(pid_at(Home::Sender, self.local, child))
                    }
                    Err(why) => pb::spawned::Result::Refusal(spawn_refusal(why)),
                });
                let (to, request) = (receiver(to), any(request));
                Kind::Spawned(Box::new(pb::Spawned { to, request, link, monitor, result }))
            }
            Signal::Room { of, room } => {
                let of = match of {
                    Target::Pid(pid) => sender(pid).map(pb::target::Kind::Pid),
                    of => self.target(of).kind,
                };
                Kind::Room(pb::Room { of: Some(pb::Target { kind: of }), news: news(room) })
            }
            Signal::RequestCredit { to } => Kind::Knock(pb::Knock { to: target(to) }),
            Signal::Preview { to, ticket, bytes } => {
                Kind::Preview(pb::Preview { to: target(to), ticket, term: bytes })
            }
        }
    }

    fn spawn(&self, request: SpawnRequest) -> pb::Spawn {
        let priority = match request.options.priority {
            Priority::Low => pb::Priority::Low,
            Priority::Normal => pb::Priority::Normal,
            Priority::High => pb::Priority::High,
            Priority::Max => pb::Priority::Max,
        };
        pb::Spawn {
            from: Some(pid_at(Home::Sender, self.local, request.from)),
            request: Some(self.reference(request.request)),
            module: cut(request.module),
            function: cut(request.function),
            arity: request.arity,
            args: request.args.bytes,
            calls: self.calls(request.args.calls),
            link: request.link,
            monitor: request.monitor,
            answer: request.answer,
            priority: priority.into(),
            memory_limit: request.options.memory_limit,
            bound: request.options.bound.map(bound),
            register: request.options.register.map(cut),
            group_leader: request.options.group_leader.map(|leader| self.any_pid(leader)),
            options: request.erlang_options,
            unchecked: request.unchecked,
        }
    }

    fn target(&self, target: Target) -> pb::Target {
        let kind = match target {
            Target::Pid(pid) => pb::target::Kind::Pid(pid_at(Home::Receiver, self.remote, pid)),
            Target::Name(name) => pb::target::Kind::Name(name.as_str().to_owned()),
            Target::Alias(alias) => pb::target::Kind::Alias(self.reference(alias)),
        };
        pb::Target { kind: Some(kind) }
    }

    #[inline]
    fn calls(&self, calls: Vec<Ref>) -> Vec<pb::Ref> {
        if calls.is_empty() {
            return Vec::new();
        }
        calls.into_iter().map(|call| self.reference(call)).collect()
    }

    fn any_pid(&self, pid: Pid) -> pb::Pid {
        let (home, creation, node) = self.place(pid.node(), pid.creation());
        pb::Pid { id: pid.id(), home: home.into(), creation, node }
    }

    fn reference(&self, reference: Ref) -> pb::Ref {
        let (home, creation, node) = self.place(reference.node(), reference.creation());
        pb::Ref { id: reference.words().to_vec(), home: home.into(), creation, node }
    }

    fn place(&self, node: Atom, creation: u32) -> (Home, Option<u32>, String) {
        if node == self.local.name {
            (Home::Sender, unless_current(creation, self.local), String::new())
        } else if node == self.remote.name {
            (Home::Receiver, unless_current(creation, self.remote), String::new())
        } else {
            (Home::Elsewhere, Some(creation), node.as_str().to_owned())
        }
    }
}

/// A pid whose place in the signal says which node it is on. The runtime chose this connection by
/// that node's name, however the pid spells it.
fn pid_at(home: Home, node: Incarnation, pid: Pid) -> pb::Pid {
    let creation = unless_current(pid.creation(), node);
    pb::Pid { id: pid.id(), home: home.into(), creation, node: String::new() }
}

fn unless_current(creation: u32, node: Incarnation) -> Option<u32> {
    (creation != node.creation).then_some(creation)
}

fn news(room: Room) -> Option<pb::room::News> {
    use pb::room::{News, Window};
    match room {
        Room::Window { size, reviews } => Some(News::Window(Window { size, reviews })),
        Room::Credit(credit) => Some(News::Credit(credit)),
        Room::Ticket(ticket) => Some(News::Ticket(ticket)),
        Room::Unbounded => None,
    }
}

fn bound(bound: Bound) -> pb::Bound {
    let overflow = match bound.overflow() {
        Overflow::Drop => pb::bound::Overflow::Drop,
        Overflow::Kill => pb::bound::Overflow::Kill,
        _ => pb::bound::Overflow::Wait,
    };
    pb::Bound { limit: bound.limit(), overflow: overflow.into(), hard_cap: bound.hard_cap() }
}

fn refusal(why: Refusal) -> (pb::refuse::Reason, String) {
    use pb::refuse::Reason;
    match why {
        Refusal::NoProcess => (Reason::NoProcess, String::new()),
        Refusal::Full => (Reason::Full, String::new()),
        Refusal::Rejected(detail) => (Reason::Rejected, cut(detail)),
        Refusal::Unanswered => (Reason::Unanswered, String::new()),
        Refusal::BadAnswer(detail) => (Reason::BadAnswer, cut(detail)),
        Refusal::Unavailable(detail) => (Reason::Unavailable, cut(detail)),
        Refusal::Interrupted(detail) => (Reason::Interrupted, cut(detail)),
        Refusal::Failed(detail) => (Reason::Failed, cut(detail)),
    }
}

fn spawn_refusal(why: SpawnRefusal) -> pb::spawned::Refusal {
    use pb::spawned::refusal::Reason;
    let (reason, detail) = match why {
        SpawnRefusal::Undefined(detail) => (Reason::Undefined, detail),
        SpawnRefusal::BadArguments(detail) => (Reason::BadArguments, detail),
        SpawnRefusal::BadName(detail) => (Reason::BadName, detail),
        SpawnRefusal::BadOption => (Reason::BadOption, String::new()),
        SpawnRefusal::Stopping => (Reason::Stopping, String::new()),
        SpawnRefusal::SystemLimit => (Reason::SystemLimit, String::new()),
    };
    pb::spawned::Refusal { reason: reason.into(), detail: cut(detail) }
}

fn cut(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
    text
}

pub(super) fn calls_in(signal: &mut pb::Signal) -> Option<&mut Vec<pb::Ref>> {
    match signal.kind.as_mut()? {
        Kind::Message(message) => Some(&mut message.calls),
        Kind::Call(call) => Some(&mut call.calls),
        Kind::Spawn(spawn) => Some(&mut spawn.calls),
        _ => None,
    }
}

/// Splits as many as fit in a frame off the end of `calls`. `None` if the whole list fits.
fn surplus(calls: &mut Vec<pb::Ref>) -> Option<Vec<pb::Ref>> {
    let mut size = 0;
    let last_left = calls.iter().rposition(|call| {
        size += call.encoded_len() + CALL_OVERHEAD;
        size > MOST_CALL_BYTES
    })?;
    Some(calls.split_off(last_left + 1))
}

/// Makes `frame` fit if its last signal holds too many calls, and gives the frames that must follow
/// it: lists of the surplus calls, and then that signal. No earlier signal can hold so many, since
/// it would have closed the frame. The surplus is dropped unless the `peer_takes_lists`.
pub fn split_calls(frame: &mut Frame, peer_takes_lists: bool) -> Vec<Frame> {
    let Some(calls) = frame.signals.last_mut().and_then(calls_in) else { return Vec::new() };
    let lists = std::iter::from_fn(|| surplus(calls)).filter(|_| peer_takes_lists);
    let signal = |calls| pb::Signal { kind: Some(Kind::Calls(pb::Calls { calls })), large: None };
    let mut signals: Vec<_> = lists.map(signal).collect();
    if !signals.is_empty() {
        signals.extend(frame.signals.pop());
    }
    signals.into_iter().map(|signal| Frame { signals: vec![signal], handshake: None }).collect()
}
