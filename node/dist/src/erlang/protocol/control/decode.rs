//! Control messages on their way in. Every error here is a bad envelope, which closes the connection.

use std::borrow::Cow;

use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Payload, Signal, SpawnRequest, Target};
use trapline_term::etf::envelope::{Item, Scanner, Writer};
use trapline_term::{Atom, DecodeError, Pid, Ref, atom_from_peer, atoms};

use super::{ControlCodec, HAS_PRIORITY, IS_EXIT, LINKED, MONITORED, op};
use crate::erlang::protocol::VERSION;
use crate::erlang::protocol::frame::Layout;
use crate::protocol::violation;
use crate::text::one_line;

type Result<T> = std::result::Result<T, Cause>;

impl ControlCodec {
    /// Reads the control message that `bytes` begin with. Gives its signal, with an empty body, and
    /// where that body is: in the bytes that are left.
    pub(in crate::erlang::protocol) fn decode<'a>(
        &self,
        bytes: &'a [u8],
    ) -> Result<(Signal, Layout, &'a [u8])> {
        let mut scanner = Scanner::new(bytes);
        let Item::Tuple(left) = scanner.item().map_err(malformed)? else {
            return Err(violation("a control message is not a tuple"));
        };
        let mut elements = Elements { codec: self, scanner, left };
        let op = elements.count()?;
        let mut signal = elements.signal(op)?;
        let layout = match op {
            op::EXIT | op::EXIT_TRACED | op::EXIT2 | op::EXIT2_TRACED | op::DOWN => Layout::Inside,
            _ if signal.body_mut().is_some() => Layout::After,
            _ => Layout::Bare,
        };
        let reasons = usize::from(layout == Layout::Inside);
        // An extra element is a `seq_trace` token, which this node drops.
        if elements.left == reasons + 1 {
            elements.skip()?;
        }
        if elements.left != reasons || layout == Layout::Bare && !elements.scanner.rest().is_empty()
        {
            return Err(violation(format!("the control message {op} has the wrong length")));
        }
        Ok((signal, layout, elements.scanner.rest()))
    }
}

/// The elements of a control message that are yet to be read.
struct Elements<'a, 'c> {
    codec: &'c ControlCodec,
    scanner: Scanner<'a>,
    left: usize,
}

impl<'a> Elements<'a, '_> {
    /// A struct's fields are evaluated as written, which is their order on the wire.
    fn signal(&mut self, op: u64) -> Result<Signal> {
        let (payload, reason) = (Payload::default(), ExitReason::Bytes(Vec::new()));
        Ok(match op {
            op::SEND | op::SEND_TRACED | op::SENDER_SEND | op::SENDER_SEND_TRACED => {
                Signal::Send { to: Target::Pid(self.skip()?.receiver()?), payload }
            }
            op::NAME_SEND | op::NAME_SEND_TRACED => {
                Signal::Send { to: self.skip()?.skip()?.target()?, payload }
            }
            op::ALIAS_SEND | op::ALIAS_SEND_TRACED => {
                Signal::Send { to: Target::Alias(self.skip()?.reference()?), payload }
            }
            op::ALTACT => {
                let bits = self.count()?;
                let asks_priority = bits & HAS_PRIORITY != 0;
                match bits & IS_EXIT {
                    0 => Signal::Send {
                        to: self.skip()?.target()?,
                        payload: Payload { asks_priority, ..payload },
                    },
                    _ => Signal::Exit {
                        from: self.sender()?,
                        to: self.target()?,
                        reason,
                        asks_priority,
                    },
                }
            }
            op::LINK => Signal::Link { from: self.sender()?, to: self.receiver()? },
            op::UNLINK => {
                Signal::Unlink { id: self.count()?, from: self.sender()?, to: self.receiver()? }
            }
            op::UNLINK_ACK => {
                Signal::UnlinkAck { id: self.count()?, from: self.sender()?, to: self.receiver()? }
            }
            op::EXIT | op::EXIT_TRACED | op::PAYLOAD_EXIT | op::PAYLOAD_EXIT_TRACED => {
                Signal::LinkExit { from: self.sender()?, to: self.receiver()?, reason }
            }
            op::EXIT2 | op::EXIT2_TRACED | op::PAYLOAD_EXIT2 | op::PAYLOAD_EXIT2_TRACED => {
                Signal::Exit {
                    from: self.sender()?,
                    to: Target::Pid(self.receiver()?),
                    reason,
                    asks_priority: false,
                }
            }
            op::MONITOR => Signal::Monitor {
                from: self.sender()?,
                to: self.monitored()?,
                reference: self.reference()?,
            },
            op::DEMONITOR => Signal::Demonitor {
                from: self.sender()?,
                to: self.monitored()?,
                reference: self.reference()?,
            },
            op::DOWN | op::PAYLOAD_DOWN => {
                Signal::Down { to: self.skip()?.receiver()?, reference: self.reference()?, reason }
            }
            op::GROUP_LEADER => {
                Signal::GroupLeader { leader: self.leader()?, to: self.receiver()? }
            }
            op::SPAWN | op::SPAWN_TRACED => Signal::Spawn(Box::new(self.spawn_request()?)),
            op::SPAWNED | op::SPAWNED_TRACED => self.spawn_reply()?,
            _ => return Err(violation(format!("the control message {op} is of no known kind"))),
        })
    }

    fn spawn_request(&mut self) -> Result<SpawnRequest> {
        let (request, from, leader) = (self.reference()?, self.sender()?, self.leader()?);
        if self.item()? != Item::Tuple(3) {
            return Err(expected("a module, a function and an arity"));
        }
        self.left += 3;
        let (module, function) = (self.name()?.into_owned(), self.name()?.into_owned());
        let arity = self.count()?.try_into().map_err(|_| expected("an arity"))?;
        let Options { link, monitor, others } = Options::read(self.term()?).map_err(malformed)?;
        Ok(SpawnRequest {
            from,
            request,
            module,
            function,
            arity,
            args: Payload::default(),
            link,
            monitor,
            answer: false,
            options: SpawnOptions { group_leader: Some(leader), ..SpawnOptions::default() },
            erlang_options: others,
            unchecked: true,
        })
    }

    fn spawn_reply(&mut self) -> Result<Signal> {
        let (request, to, bits) = (self.reference()?, self.receiver()?, self.count()?);
        let result = match self.item()? {
            Item::Pid(child) if child.node() == self.codec.remote.name => Ok(child),
            Item::Atom(reason) => Err(super::refusal_of(&one_line(&reason))),
            _ => return Err(expected("a child or an error")),
        };
        let (link, monitor) = (bits & LINKED != 0, bits & MONITORED != 0);
        Ok(Signal::Spawned { to, request, link, monitor, result })
    }

    fn sender(&mut self) -> Result<Pid> {
        match self.item()? {
            Item::Pid(pid) if pid.node() == self.codec.remote.name => Ok(pid),
            _ => Err(expected("a process on the sending node")),
        }
    }

    fn receiver(&mut self) -> Result<Pid> {
        match self.target()? {
            Target::Pid(pid) => Ok(pid),
            _ => Err(expected("a pid")),
        }
    }

    /// A name gets an atom even if nobody has it, since the `DOWN` message must repeat it.
    fn monitored(&mut self) -> Result<Target> {
        match self.item()? {
            Item::Pid(pid) if pid.node() == self.codec.local.name => Ok(Target::Pid(pid)),
            Item::Atom(name) => Ok(Target::Name(atom_from_peer(&name).unwrap_or(atoms::UNDEFINED))),
            _ => Err(expected("a process on the receiving node")),
        }
    }

    fn target(&mut self) -> Result<Target> {
        match self.item()? {
            Item::Pid(pid) if pid.node() == self.codec.local.name => Ok(Target::Pid(pid)),
            Item::Atom(name) => Ok(Target::Name(Atom::existing(&name).unwrap_or(atoms::UNDEFINED))),
            Item::Ref(alias) => Ok(Target::Alias(alias)),
            _ => Err(expected("a process on the receiving node")),
        }
    }

    /// A leader may be on any node. If the atom table has no room for that name, only output is
    /// lost.
    fn leader(&mut self) -> Result<Pid> {
        let term = self.term()?;
        match Scanner::new(term).foreign_item().or_else(|_| Scanner::new(term).item()) {
            Ok(Item::Pid(leader)) => Ok(leader),
            _ => Err(expected("a group leader")),
        }
    }

    fn reference(&mut self) -> Result<Ref> {
        let Item::Ref(reference) = self.item()? else { return Err(expected("a reference")) };
        Ok(reference)
    }

    fn count(&mut self) -> Result<u64> {
        let Item::Count(count) = self.item()? else { return Err(expected("a number")) };
        Ok(count)
    }

    fn name(&mut self) -> Result<Cow<'a, str>> {
        let Item::Atom(name) = self.item()? else { return Err(expected("an atom")) };
        Ok(name)
    }

    fn skip(&mut self) -> Result<&mut Self> {
        self.term()?;
        Ok(self)
    }

    fn item(&mut self) -> Result<Item<'a>> {
        self.next()?.item().map_err(malformed)
    }

    fn term(&mut self) -> Result<&'a [u8]> {
        self.next()?.term().map_err(malformed)
    }

    fn next(&mut self) -> Result<&mut Scanner<'a>> {
        self.left = self.left.checked_sub(1).ok_or_else(|| expected("another element"))?;
        Ok(&mut self.scanner)
    }
}

/// A spawn's options, with `link` and `monitor` taken out.
#[derive(Default)]
struct Options {
    link: bool,
    monitor: bool,
    /// An encoded list, or else empty.
    others: Vec<u8>,
}

impl Options {
    fn read(list: &[u8]) -> std::result::Result<Self, DecodeError> {
        let (mut options, mut others) = (Self::default(), vec![VERSION]);
        if list.len() > SpawnRequest::LONGEST_OPTIONS {
            // No valid list is this long. What takes its place is refused as `badopt` too.
            Writer(&mut others).list(1).atom("too_many_options").nil();
            return Ok(Self { others, ..options });
        }
        let (mut scanner, mut tail, mut kept) = (Scanner::new(list), list, Vec::new());
        while let Item::List(length) = scanner.item()? {
            for _ in 0..length {
                let option = scanner.term()?;
                match Scanner::new(option).item()? {
                    Item::Atom(name) if name == "link" => options.link = true,
                    Item::Atom(name) if name == "monitor" => options.monitor = true,
                    _ => kept.push(option),
                }
            }
            tail = scanner.rest();
        }
        Writer(&mut others).list(kept.len()).encoded(&kept.concat()).encoded(tail);
        const NONE: &[u8] = &[VERSION, b'j'];
        Ok(if others == NONE { options } else { Self { others, ..options } })
    }
}

#[cold]
fn expected(what: &str) -> Cause {
    violation(format!("a control message lacks {what}"))
}

#[cold]
fn malformed(error: DecodeError) -> Cause {
    violation(format!("a control message is malformed: {error}"))
}

use trapline_runtime::internal::dist::{ExitReason, SpawnOptions};
