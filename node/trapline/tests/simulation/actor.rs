//! What all of the workload's processes do: number their signals, and record what they see.
//!
//! After each step an actor empties its mailbox, and only then records the step. Nothing else runs
//! in between, so the record shows exactly what it could have known when the step took effect.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Binary, Dest, Down, Exit, Monitor, NodeDown, NodeEvent, NodeName, Pid, Process, Reason,
    Reply, SendError,
};
use trapline_runtime::internal::Piece;

use crate::history::{Event, Fate, Receiver, Tie, node_of, record};

/// A longer message goes in chunks.
pub(crate) const CHUNK: usize = Piece::CHUNK;

#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    Numbered(Numbered),
    #[serde(skip)]
    Node(NodeEvent),
    #[serde(skip)]
    Fired(Tie, NodeName, Option<Pid>, Reason),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Numbered {
    pub(crate) from: Pid,
    number: u32,
    /// Depends on the number, so that a chunk in the wrong message or place shows.
    padding: Binary,
    pub(crate) order: Order,
}

/// What a server is to do with a message.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Nothing,
    /// Send back a message of this size.
    Echo(usize),
    /// Answer with its pid, and the answer's own number.
    Answer(Reply<(Pid, u32)>),
    /// Send back a message of this size, and exit with the exit's own number.
    Finish(usize),
}

/// How long a sender waits for a connection, its buffer or the receiver's bound.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    Endless,
    Until(Duration),
    None,
}

pub(crate) struct Actor {
    pub(crate) p: Process<Note>,
    /// Counts its signals and its monitors.
    counter: u32,
    /// The ties that have fired. A link leaves the list when it is made again.
    fired: Vec<Tie>,
    /// What it has recorded and not yet acted on.
    pub(crate) backlog: VecDeque<Numbered>,
    /// How many messages it has had from the runtime, which pass any bound.
    pub(crate) notices: usize,
}

impl Actor {
    pub(crate) fn new(p: Process<Note>) -> Self {
        p.trap_exit(|Exit { from, reason, .. }| {
            Note::Fired(Tie::Link(from), node_of(from), Some(from), reason)
        });
        p.monitor_nodes(Note::Node);
        p.node().peers().into_iter().for_each(|peer| record(Some(p.pid()), Event::Up(peer)));
        Self { p, counter: 0, fired: Vec::new(), backlog: VecDeque::new(), notices: 0 }
    }

    pub(crate) fn record(&self, event: Event) {
        record(Some(self.p.pid()), event);
    }

    pub(crate) fn next_number(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    /// Waits for one message.
    pub(crate) async fn receive(&mut self) {
        let note = self.p.receive().await;
        self.take(note);
    }

    pub(crate) fn catch_up(&mut self) {
        while let Some(note) = self.p.try_receive() {
            self.take(note);
        }
    }

    fn take(&mut self, note: Note) {
        self.notices += usize::from(!matches!(note, Note::Numbered(_)));
        match note {
            Note::Numbered(message) => {
                let Numbered { from, number, ref padding, .. } = message;
                self.record(Event::Received { from, number });
                if *padding != padding_for(number, padding.len()) {
                    self.record(Event::Wrong("that message is garbled".to_owned()));
                }
                self.backlog.push_back(message);
            }
            Note::Node(NodeEvent::Up(up)) => self.record(Event::Up(up.node)),
            Note::Node(NodeEvent::Down(down)) => self.record(Event::Down(down.node, down.cause)),
            Note::Node(other) => self.record(Event::Wrong(format!("{other:?}"))),
            Note::Fired(tie, node, from, reason) => {
                if let (Some(from), Ok(number)) = (from, reason.term().to()) {
                    self.record(Event::Learned { from, number });
                }
                self.fired.push(tie);
                self.record(Event::Fired(tie, node, reason));
            }
        }
    }

    pub(crate) async fn send(&mut self, to: Receiver, size: usize, order: Order, wait: Patience) {
        let (addr, number) = (self.addr(to), self.next_number());
        let note = self.note(number, size, order);
        let outcome: Result<(), SendError<Note>> = match wait {
            Patience::Endless => addr.send(note).checked().await,
            Patience::Until(limit) => addr.send(note).timeout(limit).await,
            Patience::None => addr.try_send(note),
        };
        self.catch_up();
        let fate = if outcome.is_ok() { Fate::Committed } else { Fate::Refused };
        self.record(Event::Sent { to, number, fate, is_large: size >= CHUNK });
    }

    /// Gives the pid that answered.
    pub(crate) async fn call(&mut self, to: Receiver, size: usize, wait: Patience) -> Option<Pid> {
        let (addr, number) = (self.addr(to), self.next_number());
        let call = addr.call(|reply| self.note(number, size, Order::Answer(reply)));
        let outcome = match wait {
            Patience::Until(limit) => call.timeout(limit).await,
            _ => call.await,
        };
        self.catch_up();
        let fate = match &outcome {
            Ok(_) => Fate::Answered,
            Err(error) if error.may_have_been_handled() => Fate::Unknown,
            Err(_) => Fate::Refused,
        };
        self.record(Event::Sent { to, number, fate, is_large: size >= CHUNK });
        self.record(match outcome.clone() {
            Ok((from, number)) => Event::Learned { from, number },
            Err(error) => Event::CallFailed(error),
        });
        outcome.ok().map(|(from, _)| from)
    }

    pub(crate) async fn monitor(&mut self, target: Receiver) -> (Tie, Monitor) {
        let (tie, node) = (Tie::Monitor(self.next_number()), target.node());
        let fired = move |down: Down| Note::Fired(tie, node, down.source.pid(), down.reason);
        let monitor = self.p.monitor(self.addr(target), fired).await;
        self.tied(tie, node);
        (tie, monitor)
    }

    pub(crate) async fn monitor_node(&mut self, node: NodeName) -> (Tie, Monitor) {
        let tie = Tie::MonitorNode(self.next_number());
        let fired = move |_: NodeDown| Note::Fired(tie, node, None, Reason::NOCONNECTION);
        let monitor = self.p.monitor_node(node, fired).await.unwrap();
        self.tied(tie, node);
        (tie, monitor)
    }

    pub(crate) async fn link(&mut self, to: Pid) {
        self.fired.retain(|tie| *tie != Tie::Link(to));
        self.p.link(to).await.unwrap();
        self.tied(Tie::Link(to), node_of(to));
    }

    /// Records a tie that has just been made, unless it has fired already.
    pub(crate) fn tied(&mut self, tie: Tie, node: NodeName) {
        self.catch_up();
        if !self.has_fired(tie) {
            self.record(Event::Tied(tie, node));
        }
    }

    pub(crate) fn has_fired(&self, tie: Tie) -> bool {
        self.fired.contains(&tie)
    }

    pub(crate) fn demonitor(&mut self, (tie, monitor): (Tie, Monitor), node: NodeName) {
        self.catch_up();
        if self.p.demonitor(monitor) == self.has_fired(tie) {
            self.record(Event::Wrong(format!("{tie:?} is both active and fired, or neither")));
        }
        self.record(Event::Untied(tie, node));
    }

    pub(crate) fn unlink(&mut self, from: Pid) {
        self.catch_up();
        self.p.unlink(from);
        self.record(Event::Untied(Tie::Link(from), node_of(from)));
    }

    fn addr(&self, to: Receiver) -> Addr<Note> {
        self.p.node().addr(match to {
            Receiver::Pid(pid) => pid.into(),
            Receiver::Name(name, node) => Dest::name_on(name, node).unwrap(),
        })
    }

    fn note(&self, number: u32, size: usize, order: Order) -> Note {
        let (from, padding) = (self.p.pid(), padding_for(number, size));
        Note::Numbered(Numbered { from, number, padding, order })
    }
}

fn padding_for(number: u32, size: usize) -> Binary {
    // A chunk's length is no multiple of the pattern's.
    let pattern = [&number.to_be_bytes()[..], b"pad"].concat();
    let mut bytes = pattern.repeat(size.div_ceil(pattern.len()));
    bytes.truncate(size);
    bytes.into()
}
