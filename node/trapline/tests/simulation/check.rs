//! The rules that every history must keep, whatever the faults.

use std::collections::{BTreeMap, BTreeSet};

use trapline::{CallError, Cause, NodeName, Pid, Reason, SendFailure};

use crate::faults::Fault;
use crate::history::{Entry, Event, Fate, LinkOrMonitor, Receiver, node_of};

/// An entry that breaks a rule, and the rule.
#[derive(Debug, PartialEq)]
pub(crate) struct Violation {
    pub(crate) index: usize,
    pub(crate) rule: &'static str,
}

/// What one process knows of its node's connection to another.
#[derive(Debug, Clone, Default)]
struct View {
    is_up: bool,
    /// How many connections the process has seen come up.
    epoch: u32,
    /// Changes whenever the process is told of a lost connection, or stops monitoring one that is
    /// down.
    losses: u32,
    active: BTreeSet<LinkOrMonitor>,
    /// A link or a monitor has fired `noconnection`, and `nodedown` is still to come.
    is_going_down: bool,
}

/// A signal, and what its sender knew.
struct Sent {
    index: usize,
    to: Receiver,
    fate: Fate,
    view: View,
}

/// A signal's arrival, and the receiver's epoch at the time.
#[derive(Clone, Copy)]
struct Arrival {
    index: usize,
    by: Pid,
    epoch: u32,
    /// The signal was an answer or an exit, and so no message in the mailbox.
    skips_mailbox: bool,
}

/// Signals by their sender and their number.
type Signals<T> = BTreeMap<(Pid, u32), T>;

pub(crate) fn check(history: &[Entry]) -> Result<(), Violation> {
    let (sent, arrived) = follow(history)?;
    check_fates(&sent, &arrived)?;
    check_gaps(history, &sent, &arrived)?;
    check_epochs(&sent, &arrived)?;
    check_windows(history)?;
    // Unexpected errors are checked last, since a broken rule is often their cause.
    history.iter().enumerate().try_for_each(|(index, Entry { event, .. })| {
        require(!blames_the_peer(event), index, "no fault is taken for a peer's mistake")?;
        require(!matches!(event, Event::Wrong(_)), index, "nothing else goes wrong")
    })
}

fn require(holds: bool, index: usize, rule: &'static str) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { index, rule }) }
}

/// Checks what each process can tell by itself, and collects the signals.
fn follow(history: &[Entry]) -> Result<(Signals<Sent>, Signals<Arrival>), Violation> {
    let (mut sent, mut arrived) = (Signals::new(), Signals::new());
    let mut views = BTreeMap::<(Pid, NodeName), View>::new();
    let mut latest = BTreeMap::new();
    for (index, Entry { who, event, .. }) in history.iter().enumerate() {
        let require = |holds, rule| require(holds, index, rule);
        let (Some(who), Some(node)) = (*who, node_in(event)) else { continue };
        let view = views.entry((who, node)).or_default();
        view.follow(event).or_else(|rule| require(false, rule))?;
        match *event {
            Event::Sent { to, number, fate, .. } => {
                sent.insert((who, number), Sent { index, to, fate, view: view.clone() });
            }
            Event::Received { from, number } | Event::Learned { from, number } => {
                let skips_mailbox = matches!(event, Event::Learned { .. });
                let arrival = Arrival { index, by: who, epoch: view.epoch, skips_mailbox };
                let is_new = arrived.insert((from, number), arrival).is_none();
                let latest = latest.entry((from, who)).or_default();
                require(skips_mailbox || is_new, "M8: a signal arrives at most once")?;
                require(skips_mailbox || number > *latest, "M8: signals arrive in the order sent")?;
                *latest = number.max(*latest);
            }
            _ => {}
        }
    }
    Ok((sent, arrived))
}

impl View {
    fn follow(&mut self, event: &Event) -> Result<(), &'static str> {
        match event {
            Event::Up(_) if self.is_up => return Err("N1: nodedown comes before the next nodeup"),
            Event::Up(_) => (self.is_up, self.epoch) = (true, self.epoch + 1),
            Event::Down(..) if !self.is_up => return Err("N1: nodedown comes once, after nodeup"),
            Event::Down(..) if !self.active.is_empty() => {
                return Err("N1: links and monitors fire before nodedown");
            }
            Event::Down(..) => {
                (self.is_up, self.is_going_down, self.losses) = (false, false, self.losses + 1);
            }
            Event::Received { .. } if !self.is_up || self.is_going_down => {
                return Err("N1: a message comes after nodeup, and before noconnection");
            }
            Event::Activated(id, _) => _ = self.active.insert(*id),
            Event::Removed(id, _) | Event::Fired(id, ..) => {
                let was_active = self.active.remove(id);
                let is_lost =
                    matches!(event, Event::Fired(.., why) if *why == Reason::NOCONNECTION);
                self.is_going_down |= was_active && is_lost && self.is_up;
                self.losses += u32::from(is_lost || !self.is_up);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the process would be told if a signal that it sent now were lost.
    fn is_watching(&self) -> bool {
        self.is_up || !self.active.is_empty()
    }
}

fn node_in(event: &Event) -> Option<NodeName> {
    match *event {
        Event::Sent { to, .. } => Some(to.node()),
        Event::Received { from, .. } | Event::Learned { from, .. } => Some(node_of(from)),
        Event::Up(node) | Event::Down(node, _) => Some(node),
        Event::Activated(_, node) | Event::Removed(_, node) | Event::Fired(_, node, _) => {
            Some(node)
        }
        _ => None,
    }
}

fn blames_the_peer(event: &Event) -> bool {
    match event {
        Event::Down(_, cause)
        | Event::CallFailed(CallError::NotDelivered(SendFailure::Unreachable { cause, .. })) => {
            matches!(cause, Cause::Protocol(_) | Cause::WrongCookie | Cause::WrongName(_))
        }
        Event::CallFailed(error) => {
            matches!(error, CallError::Rejected(_) | CallError::BadAnswer(_))
        }
        _ => false,
    }
}

fn check_fates(sent: &Signals<Sent>, arrived: &Signals<Arrival>) -> Result<(), Violation> {
    sent.iter().try_for_each(|(id, &Sent { index, to, fate, .. })| {
        let by = arrived.get(id).map(|arrival| arrival.by);
        require(
            fate != Fate::Refused || by.is_none(),
            index,
            "R2: a refused signal never arrives",
        )?;
        require(fate != Fate::Answered || by.is_some(), index, "R2: an answered call has arrived")?;
        let is_meant = |by| match to {
            Receiver::Pid(pid) => by == pid,
            Receiver::Name(_, node) => node_of(by) == node,
        };
        require(by.is_none_or(is_meant), index, "M8: a signal reaches only its receiver")
    })
}

/// If a signal has arrived, so have those before it, unless their sender was told of a loss.
fn check_gaps(
    history: &[Entry],
    sent: &Signals<Sent>,
    arrived: &Signals<Arrival>,
) -> Result<(), Violation> {
    // Going back in time: the next signal to have arrived, for each sender and receiver.
    let mut next = BTreeMap::new();
    for (id @ (from, _), signal) in sent.iter().rev() {
        if let Some(&(later, &Arrival { index, .. })) = next.get(&(from, signal.to))
            && signal.fate == Fate::Committed
            && signal.view.is_watching()
            && signal.view.losses == later
        {
            let is_there = arrived.get(id).is_some_and(|arrival| arrival.index < index);
            let died = || has_changed_hands(signal.to, &history[signal.index.min(index)..index]);
            require(is_there || died(), signal.index, "M8: no gap without a noconnection")?;
        }
        if let Some(arrival) = arrived.get(id) {
            next.insert((from, signal.to), (signal.view.losses, arrival));
        }
    }
    Ok(())
}

fn has_changed_hands(receiver: Receiver, meanwhile: &[Entry]) -> bool {
    let Receiver::Name(name, node) = receiver else { return false };
    meanwhile.iter().any(|entry| entry.event == Event::Fault(Fault::KillServer(name, node)))
}

/// Both ends agree on which messages shared a connection.
fn check_epochs(sent: &Signals<Sent>, arrived: &Signals<Arrival>) -> Result<(), Violation> {
    let mut last = BTreeMap::new();
    for (id @ (from, _), arrival) in arrived.iter().filter(|(_, arrival)| !arrival.skips_mailbox) {
        if let Some(Sent { fate: Fate::Committed, view, .. }) = sent.get(id) {
            // What is sent while a node is connecting goes over its next connection.
            let epochs = (view.epoch + u32::from(!view.is_up), arrival.epoch);
            let before = last.insert((from, arrival.by), epochs).unwrap_or(epochs);
            let agree = (before.0 == epochs.0) == (before.1 == epochs.1);
            require(agree, arrival.index, "N1: both ends see a connection end")?;
        }
    }
    Ok(())
}

fn check_windows(history: &[Entry]) -> Result<(), Violation> {
    for (index, entry) in history.iter().enumerate() {
        let has_excess = matches!(entry.event, Event::Ended { excess: 1.. });
        require(!has_excess, index, "M7: a mailbox keeps to its bound and its window")?;
    }
    Ok(())
}
