//! Signals on their way in. Every error here is a bad envelope, which closes the connection.

use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{self as pb, Frame, Home};
use trapline_runtime::internal::dist::{
    Payload, Piece, Refusal, Room, Signal, SpawnRefusal, SpawnRequest, Target,
};
use trapline_runtime::{Bound, Cause, Overflow, Priority};
use trapline_term::{Atom, Pid, Ref, atom_from_peer, atoms};

use super::Codec;
use super::auth::unexpected;
use super::encode::calls_in;
use crate::protocol::{Incarnation, violation};
use crate::text::one_line;

/// The signals in a frame that comes after the handshake. A heartbeat has none.
pub fn signals_in(Frame { signals, handshake }: Frame) -> Result<Vec<pb::Signal>, Cause> {
    match handshake.map(|handshake| handshake.step) {
        None => Ok(signals),
        // The node that isn't the arbiter is connected once it confirms, but may yet be rejected.
        Some(Some(step @ Step::Reject(_))) => Err(unexpected(step, "signals")),
        Some(_) => Err(violation("the handshake is over")),
    }
}

/// The calls that [`split_calls`](super::split_calls) has sent ahead of their signal.
#[derive(Debug, Default)]
pub struct PendingCalls(Vec<pb::Ref>);

impl PendingCalls {
    /// Gives `signal` all of its calls. Returns whether it is a signal in its own right, and not just
    /// a list of those for the next.
    #[inline]
    pub fn complete(&mut self, signal: &mut pb::Signal) -> bool {
        if let (Some(Kind::Calls(list)), None) = (&mut signal.kind, &signal.large) {
            self.0.append(&mut list.calls);
            return false;
        }
        if !self.0.is_empty() {
            let ahead = std::mem::take(&mut self.0);
            if let Some(calls) = calls_in(signal) {
                calls.extend(ahead);
            }
        }
        true
    }
}

impl Codec {
    /// Checks a signal's envelope, and gives the piece that it stands for.
    pub fn decode(&self, signal: pb::Signal) -> Result<Piece, Cause> {
        let kind = signal.kind.ok_or_else(|| violation("a signal is of no known kind"))?;
        Ok(match (kind, signal.large) {
            (Kind::Chunk(pb::Chunk { stream, data }), None) => Piece::Chunk { stream, bytes: data },
            (kind, None) => Piece::Whole(self.signal(kind)?),
            (kind, Some(pb::Large { stream, size })) => {
                let size = size.try_into().unwrap_or(usize::MAX);
                Piece::Start { stream, signal: self.signal(kind)?, size }
            }
        })
    }

    fn signal(&self, kind: Kind) -> Result<Signal, Cause> {
        Ok(match kind {
            Kind::Message(pb::Message { to, term, calls, passes_bound, priority }) => {
                Signal::Send {
                    to: self.addressee(to)?,
                    payload: Payload {
                        bytes: term,
                        calls: self.known_calls(calls)?,
                        passes_bound,
                        asks_priority: priority,
                        ..Payload::default()
                    },
                }
            }
            Kind::Call(call) => Signal::Call {
                from: self.sender(call.from)?,
                to: self.addressee(call.to)?,
                reference: self.required_ref(call.reference)?,
                payload: self.payload(call.term, call.calls, call.passes_bound)?,
            },
            Kind::Refuse(refuse) => {
                Signal::Refuse { why: refusal(&refuse), alias: self.required_ref(refuse.alias)? }
            }
            Kind::Guard(alias) => Signal::Guard { alias: self.required_ref(Some(alias))? },
            Kind::Release(alias) => Signal::Release { alias: self.required_ref(Some(alias))? },
            Kind::Link(pb::Link { from, to }) => {
                Signal::Link { from: self.sender(from)?, to: self.receiver(to)? }
            }
            Kind::Unlink(pb::Unlink { from, to, id }) => {
                Signal::Unlink { from: self.sender(from)?, to: self.receiver(to)?, id }
            }
            Kind::UnlinkAck(pb::Unlink { from, to, id }) => {
                Signal::UnlinkAck { from: self.sender(from)?, to: self.receiver(to)?, id }
            }
            Kind::LinkExit(pb::Exit { from, to, reason, .. }) => match self.addressee(to)? {
                Target::Pid(to) => Signal::LinkExit {
                    from: self.sender(from)?,
                    to,
                    reason: ExitReason::Bytes(reason),
                },
                _ => return Err(violation("a link's exit is not addressed to a pid")),
            },
            Kind::Exit(pb::Exit { from, to, reason, priority: asks_priority }) => Signal::Exit {
                from: self.sender(from)?,
                to: self.addressee(to)?,
                reason: ExitReason::Bytes(reason),
                asks_priority,
            },
            Kind::Monitor(pb::Monitor { from, to, reference }) => Signal::Monitor {
                from: self.sender(from)?,
                to: self.addressee(to)?,
                reference: self.required_ref(reference)?,
            },
            Kind::Demonitor(pb::Monitor { from, to, reference }) => Signal::Demonitor {
                from: self.sender(from)?,
                to: self.addressee(to)?,
                reference: self.required_ref(reference)?,
            },
            Kind::Down(pb::Down { to, reference, reason }) => Signal::Down {
                to: self.receiver(to)?,
                reference: self.required_ref(reference)?,
                reason: ExitReason::Bytes(reason),
            },
            Kind::GroupLeader(pb::GroupLeader { leader, to }) => Signal::GroupLeader {
                leader: self.leader(required(leader, "leader")?)?,
                to: self.receiver(to)?,
            },
            Kind::Spawn(spawn) => Signal::Spawn(Box::new(self.spawn_request(*spawn)?)),
            Kind::Spawned(spawned) => Signal::Spawned {
                to: self.receiver(spawned.to)?,
                request: self.required_ref(spawned.request)?,
                link: spawned.link,
                monitor: spawned.monitor,
                result: match required(spawned.result, "result")? {
                    pb::spawned::Result::Child(child) => Ok(self.sender(Some(child))?),
                    pb::spawned::Result::Refusal(why) => Err(spawn_refusal(&why)),
                },
            },
            Kind::Room(pb::Room { of, news }) => {
                let of = match of.as_ref().and_then(|of| of.kind.as_ref()) {
                    Some(pb::target::Kind::Pid(pid)) => {
                        Target::Pid(self.sender(Some(pid.clone()))?)
                    }
                    _ => self.addressee(of)?,
                };
                Signal::Room { of, room: room(news) }
            }
            Kind::Knock(pb::Knock { to }) => Signal::RequestCredit { to: self.addressee(to)? },
            Kind::Preview(pb::Preview { to, ticket, term }) => {
                Signal::Preview { to: self.addressee(to)?, ticket, bytes: term }
            }
            Kind::Calls(_) => return Err(violation("a list of calls is marked as large")),
            Kind::Chunk(_) => return Err(violation("a chunk is marked as large")),
        })
    }

    fn spawn_request(&self, spawn: pb::Spawn) -> Result<SpawnRequest, Cause> {
        let priority = match spawn.priority() {
            pb::Priority::Low => Priority::Low,
            pb::Priority::Normal => Priority::Normal,
            pb::Priority::High => Priority::High,
            pb::Priority::Max => Priority::Max,
        };
        Ok(SpawnRequest {
            from: self.sender(spawn.from)?,
            request: self.required_ref(spawn.request)?,
            module: spawn.module,
            function: spawn.function,
            arity: spawn.arity,
            args: self.payload(spawn.args, spawn.calls, false)?,
            link: spawn.link,
            monitor: spawn.monitor,
            answer: spawn.answer,
            options: SpawnOptions {
                priority,
                memory_limit: spawn.memory_limit,
                bound: spawn.bound.map(bound),
                register: spawn.register,
                group_leader: spawn.group_leader.map(|pid| self.leader(pid)).transpose()?,
            },
            erlang_options: spawn.options,
            unchecked: spawn.unchecked,
        })
    }

    /// A full atom table is no fault of the peer's, so a leader on a third node then just gets no
    /// output.
    fn leader(&self, pid: pb::Pid) -> Result<Pid, Cause> {
        let at = |node: Incarnation| (node.name, pid.creation.unwrap_or(node.creation));
        let (node, creation) = match Home::try_from(pid.home) {
            Ok(Home::Receiver) => at(self.local),
            Ok(Home::Sender) => at(self.remote),
            Ok(Home::Elsewhere) => {
                (atom_from_peer(&pid.node).unwrap_or(atoms::UNDEFINED), pid.creation())
            }
            Err(_) => return Err(violation("a pid has no known home")),
        };
        Ok(Pid::new(node, pid.id, creation))
    }

    fn sender(&self, pid: Option<pb::Pid>) -> Result<Pid, Cause> {
        pid_at(Home::Sender, self.remote, required(pid, "sender")?)
            .ok_or_else(|| violation("a signal claims to come from another node's process"))
    }

    fn receiver(&self, pid: Option<pb::Pid>) -> Result<Pid, Cause> {
        pid_at(Home::Receiver, self.local, required(pid, "receiver")?)
            .ok_or_else(|| violation("a signal is addressed to another node's process"))
    }

    fn addressee(&self, target: Option<pb::Target>) -> Result<Target, Cause> {
        Ok(match required(target.and_then(|target| target.kind), "receiver")? {
            pb::target::Kind::Pid(pid) => Target::Pid(self.receiver(Some(pid))?),
            pb::target::Kind::Name(name) => {
                Target::Name(Atom::existing(&name).unwrap_or(atoms::UNDEFINED))
            }
            pb::target::Kind::Alias(alias) => Target::Alias(self.required_ref(Some(alias))?),
        })
    }

    fn payload(
        &self,
        bytes: Vec<u8>,
        calls: Vec<pb::Ref>,
        passes_bound: bool,
    ) -> Result<Payload, Cause> {
        Ok(Payload { bytes, calls: self.known_calls(calls)?, passes_bound, ..Payload::default() })
    }

    #[inline]
    fn known_calls(&self, calls: Vec<pb::Ref>) -> Result<Vec<Ref>, Cause> {
        let mut known = Vec::new();
        for call in calls {
            // A full atom table is no fault of the peer's. A third node's call then can't be
            // refused.
            known.extend(self.any_ref(call, |node| atom_from_peer(node).ok())?);
        }
        Ok(known)
    }

    /// A monitor, an alias or a request. These belong to one of the two nodes, and one that claims
    /// otherwise matches nothing here, so its node's name isn't worth an atom.
    fn required_ref(&self, reference: Option<pb::Ref>) -> Result<Ref, Cause> {
        let known = |name: &str| Some(Atom::existing(name).unwrap_or(atoms::UNDEFINED));
        required(self.any_ref(required(reference, "reference")?, known)?, "reference")
    }

    /// `None` if the reference is a third node's, and `atom` has no atom for its name.
    fn any_ref(
        &self,
        reference: pb::Ref,
        atom: impl FnOnce(&str) -> Option<Atom>,
    ) -> Result<Option<Ref>, Cause> {
        let at = |node: Incarnation| (Some(node.name), reference.creation.unwrap_or(node.creation));
        let (node, creation) = match Home::try_from(reference.home) {
            Ok(Home::Receiver) => at(self.local),
            Ok(Home::Sender) => at(self.remote),
            Ok(Home::Elsewhere) => (atom(&reference.node), reference.creation()),
            Err(_) => return Err(violation("a reference has no known home")),
        };
        let too_long = || violation("a reference has too many words");
        node.map(|node| Ref::new(node, creation, &reference.id).ok_or_else(too_long)).transpose()
    }
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Cause> {
    field.ok_or_else(|| violation(format!("a signal lacks its {name}")))
}

fn pid_at(home: Home, node: Incarnation, pid: pb::Pid) -> Option<Pid> {
    (pid.home == i32::from(home) && pid.node.is_empty())
        .then(|| Pid::new(node.name, pid.id, pid.creation.unwrap_or(node.creation)))
}

fn room(news: Option<pb::room::News>) -> Room {
    use pb::room::{News, Window};
    match news {
        Some(News::Window(Window { size, reviews })) => Room::Window { size, reviews },
        Some(News::Credit(credit)) => Room::Credit(credit),
        Some(News::Ticket(ticket)) => Room::Ticket(ticket),
        None => Room::Unbounded,
    }
}

fn bound(bound: pb::Bound) -> Bound {
    let overflow = match bound.overflow() {
        pb::bound::Overflow::Wait => Overflow::Wait,
        pb::bound::Overflow::Drop => Overflow::Drop,
        pb::bound::Overflow::Kill => Overflow::Kill,
    };
    Bound::new(bound.limit, overflow).with_hard_cap(bound.hard_cap)
}

fn refusal(refuse: &pb::Refuse) -> Refusal {
    use pb::refuse::Reason;
    match refuse.reason() {
        Reason::Unanswered => Refusal::Unanswered,
        Reason::NoProcess => Refusal::NoProcess,
        Reason::Full => Refusal::Full,
        Reason::Rejected => Refusal::Rejected(one_line(&refuse.detail)),
        Reason::BadAnswer => Refusal::BadAnswer(one_line(&refuse.detail)),
        Reason::Unavailable => Refusal::Unavailable(one_line(&refuse.detail)),
        Reason::Interrupted => Refusal::Interrupted(one_line(&refuse.detail)),
        Reason::Failed => Refusal::Failed(one_line(&refuse.detail)),
    }
}

fn spawn_refusal(refusal: &pb::spawned::Refusal) -> SpawnRefusal {
    use pb::spawned::refusal::Reason;
    let detail = one_line(&refusal.detail);
    match refusal.reason() {
        Reason::Undefined => SpawnRefusal::Undefined(detail),
        Reason::BadArguments | Reason::Unspecified => SpawnRefusal::BadArguments(detail),
        Reason::BadName => SpawnRefusal::BadName(detail),
        Reason::BadOption => SpawnRefusal::BadOption,
        Reason::Stopping => SpawnRefusal::Stopping,
        Reason::SystemLimit => SpawnRefusal::SystemLimit,
    }
}
use trapline_runtime::internal::dist::{ExitReason, SpawnOptions};
