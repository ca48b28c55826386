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
use trapline_runtime::internal::trapline::Piece;

use crate::history::{Event, Fate, LinkOrMonitor, Receiver, node_of, record};

/// A longer message goes in chunks.
pub(crate) const CHUNK: usize = Piece::CHUNK;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    Numbered(Numbered),
    #[serde(skip)]
    Node(NodeEvent),
    #[serde(skip)]
    Fired(LinkOrMonitor, NodeName, Option<Pid>, Reason),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Numbered {
    pub(crate) from: Pid,
    number: u32,
    /// Depends on the number, so that a chunk in the wrong message or place shows.
    padding: Binary,
    pub(crate) command: Command,
}

/// What a server is to do with a message.
#[derive(Serialize, Deserialize)]
pub(crate) enum Command {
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
pub(crate) enum SendMode {
    Wait,
    Timeout(Duration),
    Try,
}

pub(crate) struct Actor {
    pub(crate) p: Process<Message>,
    /// The last number that this actor gave to a signal or a monitor.
    counter: u32,
    /// The links and monitors that have fired. A link leaves the list when it is made again.
    fired: Vec<LinkOrMonitor>,
    /// The messages that have been recorded and not yet acted on.
    pub(crate) backlog: VecDeque<Numbered>,
    /// How many exits, downs and node events have come. They pass the mailbox's bound.
    pub(crate) runtime_messages: usize,
}

impl Actor {
    pub(crate) fn new(p: Process<Message>) -> Self {
        p.trap_exit(|Exit { from, reason, .. }| {
            Message::Fired(LinkOrMonitor::Link(from), node_of(from), Some(from), reason)
        });
        p.monitor_nodes(Message::Node);
        p.node().peers().into_iter().for_each(|peer| record(Some(p.pid()), Event::Up(peer)));
        Self { p, counter: 0, fired: Vec::new(), backlog: VecDeque::new(), runtime_messages: 0 }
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
        let message = self.p.receive().await;
        self.take(message);
    }

    pub(crate) fn catch_up(&mut self) {
        while let Some(message) = self.p.try_receive() {
            self.take(message);
        }
    }

    fn take(&mut self, message: Message) {
        self.runtime_messages += usize::from(!matches!(message, Message::Numbered(_)));
        match message {
            Message::Numbered(message) => {
                let Numbered { from, number, ref padding, .. } = message;
                self.record(Event::Received { from, number });
                if *padding != padding_for(number, padding.len()) {
                    self.record(Event::Wrong("that message is garbled".to_owned()));
                }
                self.backlog.push_back(message);
            }
            Message::Node(NodeEvent::Up(up)) => self.record(Event::Up(up.node)),
            Message::Node(NodeEvent::Down(down)) => self.record(Event::Down(down.node, down.cause)),
            Message::Node(other) => self.record(Event::Wrong(format!("{other:?}"))),
            Message::Fired(id, node, from, reason) => {
                if let (Some(from), Ok(number)) = (from, reason.term().to()) {
                    self.record(Event::Learned { from, number });
                }
                self.fired.push(id);
                self.record(Event::Fired(id, node, reason));
            }
        }
    }

    pub(crate) async fn send(
        &mut self,
        to: Receiver,
        size: usize,
        command: Command,
        mode: SendMode,
    ) {
        let (addr, number) = (self.addr(to), self.next_number());
        let message = self.message(number, size, command);
        let outcome: Result<(), SendError<Message>> = match mode {
            SendMode::Wait => addr.send(message).checked().await,
            SendMode::Timeout(limit) => addr.send(message).timeout(limit).await,
            SendMode::Try => addr.try_send(message),
        };
        self.catch_up();
        let fate = if outcome.is_ok() { Fate::Committed } else { Fate::Refused };
        self.record(Event::Sent { to, number, fate, is_large: size >= CHUNK });
    }

    /// Calls a server, and returns the pid that answered.
    pub(crate) async fn call(&mut self, to: Receiver, size: usize, mode: SendMode) -> Option<Pid> {
        let (addr, number) = (self.addr(to), self.next_number());
        let call = addr.call(|reply| self.message(number, size, Command::Answer(reply)));
        let outcome = match mode {
            SendMode::Timeout(limit) => call.timeout(limit).await,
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

    pub(crate) async fn monitor(&mut self, target: Receiver) -> (LinkOrMonitor, Monitor) {
        let (id, node) = (LinkOrMonitor::Monitor(self.next_number()), target.node());
        let fired = move |down: Down| Message::Fired(id, node, down.source.pid(), down.reason);
        let monitor = self.p.monitor(self.addr(target), fired).await;
        self.record_active(id, node);
        (id, monitor)
    }

    pub(crate) async fn monitor_node(&mut self, node: NodeName) -> (LinkOrMonitor, Monitor) {
        let id = LinkOrMonitor::MonitorNode(self.next_number());
        let fired = move |_: NodeDown| Message::Fired(id, node, None, Reason::NOCONNECTION);
        let monitor = self.p.monitor_node(node, fired).await.unwrap();
        self.record_active(id, node);
        (id, monitor)
    }

    pub(crate) async fn link(&mut self, to: Pid) {
        self.fired.retain(|id| *id != LinkOrMonitor::Link(to));
        self.p.link(to).await.unwrap();
        self.record_active(LinkOrMonitor::Link(to), node_of(to));
    }

    /// Records a link or a monitor that has just been made, unless it has fired already.
    pub(crate) fn record_active(&mut self, id: LinkOrMonitor, node: NodeName) {
        self.catch_up();
        if !self.has_fired(id) {
            self.record(Event::Activated(id, node));
        }
    }

    pub(crate) fn has_fired(&self, id: LinkOrMonitor) -> bool {
        self.fired.contains(&id)
    }

    pub(crate) fn demonitor(&mut self, (id, monitor): (LinkOrMonitor, Monitor), node: NodeName) {
        self.catch_up();
        if self.p.demonitor(monitor) == self.has_fired(id) {
            self.record(Event::Wrong(format!("{id:?} is both active and fired, or neither")));
        }
        self.record(Event::Removed(id, node));
    }

    pub(crate) fn unlink(&mut self, from: Pid) {
        self.catch_up();
        self.p.unlink(from);
        self.record(Event::Removed(LinkOrMonitor::Link(from), node_of(from)));
    }

    fn addr(&self, to: Receiver) -> Addr<Message> {
        self.p.node().addr(match to {
            Receiver::Pid(pid) => pid.into(),
            Receiver::Name(name, node) => Dest::name_on(name, node).unwrap(),
        })
    }

    fn message(&self, number: u32, size: usize, command: Command) -> Message {
        let (from, padding) = (self.p.pid(), padding_for(number, size));
        Message::Numbered(Numbered { from, number, padding, command })
    }
}

fn padding_for(number: u32, size: usize) -> Binary {
    // The pattern's length doesn't divide a chunk's, so swapped chunks differ.
    let pattern = [&number.to_be_bytes()[..], b"pad"].concat();
    let mut bytes = pattern.repeat(size.div_ceil(pattern.len()));
    bytes.truncate(size);
    bytes.into()
}
