//! Which of the sockets between two nodes is their connection.
//!
//! Two nodes that each decided would disagree, so only one does: the arbiter. The other offers
//! every socket on which it proves itself, and uses none until the arbiter accepts it. The arbiter
//! accepts the first offer to reach it, whoever dialled. So no signal enters a socket that may yet
//! lose, and nobody waits for a dial that can't get through.
//!
//! An offer that reaches a connected arbiter has either lost the race or comes from a node whose
//! end of the connection is gone. No timing tells the two apart, so the offer does: it lists the
//! earlier offers that its maker still stands by. If it leaves out the one in use, or the maker has
//! restarted, the connection is dead and is replaced.
//!
//! The arbiter acts on its `Accept` only when the other node has confirmed it. So a node that is
//! stopping causes no `nodeup`, and the late offer of a run that has died replaces nothing.
//!
//! An arbiter whose connection has ended accepts the next offer, even one that was made before. So
//! the other node stands by each offer until it is answered, and follows the latest `Accept`.
//!
//! A socket that has lost learns so at its next step, so sockets never have to signal each other.
//!
//! Erlang's protocol settles simultaneous dials before its proofs, by what the roster says of the
//! other sockets. The one that gets through is then [seated](Roster::seat) here like any other.

use std::collections::HashMap;

use trapline_proto::v1::{Accept, Offer};
use trapline_runtime::Cause;

use super::Profile;

/// One epoch of a connection, as the runtime keeps it: pending, then perhaps up, then down for
/// good.
pub trait Epoch: Clone {
    /// Greater than that of every earlier epoch of the same node.
    fn id(&self) -> u64;
    /// Whether it has gone up and not yet down.
    fn is_up(&self) -> bool;
    /// Why it has gone down, if it has.
    fn ended(&self) -> Option<Cause>;
    /// Notes, before it goes up, that Erlang's protocol will carry it.
    fn mark_erlang(&self) {}
    /// Lets signals flow. Fails if the epoch is already down.
    fn up(&self, max_message_size: usize) -> Result<(), Cause>;
    /// Ends the epoch, unless it has ended. Links and monitors have fired when this returns.
    fn down(&self, cause: Cause);
}

/// The runtime's table of nodes. It hears only of names whose owners have proved themselves.
pub trait NodeTable {
    /// What the table holds for a node.
    type Epoch: Epoch;
    /// Checks that a node of this name may connect.
    fn admit(&self, name: &str) -> Result<(), Cause>;
    /// The node's current epoch, or else a new pending one for which nobody dials.
    fn current(&self, name: &str) -> Result<Self::Epoch, Cause>;
}

/// Every socket of one node that leads, or claims to lead, to another node.
#[derive(Debug)]
pub struct Roster<T: NodeTable> {
    table: T,
    /// An entry lives only as long as one of its sockets.
    nodes: HashMap<String, Sockets<T::Epoch>>,
    /// The last number given to a ticket, an offer or an accept.
    counter: u64,
}

/// A socket's place in the roster.
#[derive(Debug)]
pub struct Ticket {
    name: String,
    id: u64,
}

#[derive(Debug)]
struct Sockets<E> {
    candidates: Vec<Candidate<E>>,
    chosen: Option<Chosen<E>>,
    /// A dial that has failed, but whose epoch an inbound candidate may still bring up.
    failed_dial: Option<(E, Cause)>,
}

#[derive(Debug)]
struct Candidate<E> {
    id: u64,
    /// The epoch that it was dialled for, unless it is inbound or another socket has taken that.
    dialled: Option<E>,
    /// The number of the offer that this node made on it.
    offer: Option<u64>,
    /// What this node has accepted on it, as the arbiter.
    accepted: Option<Deal>,
}

#[derive(Debug)]
struct Chosen<E> {
    id: u64,
    epoch: E,
    deal: Deal,
}

/// An offer and its acceptance, whichever node made which.
#[derive(Debug, Clone, Copy)]
struct Deal {
    /// Of the other node.
    creation: u32,
    offer: u64,
    sequence: u64,
}

impl<T: NodeTable> Roster<T> {
    /// An empty roster.
    pub fn new(table: T) -> Self {
        Self { table, nodes: HashMap::new(), counter: 0 }
    }

    /// Whether no socket is left.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The table that it brings epochs up in.
    pub fn table(&self) -> &T {
        &self.table
    }

    /// Whether any socket leads, or claims to lead, to `name`.
    pub fn knows(&self, name: &str) -> bool {
        self.nodes.contains_key(name)
    }

    /// Whether a socket is the connection to `name`.
    pub fn is_connected(&self, name: &str) -> bool {
        self.nodes.get(name).is_some_and(|sockets| sockets.live().is_some())
    }

    /// Whether this node's own dial to `name` is a candidate.
    pub fn is_dialling(&self, name: &str) -> bool {
        self.candidates(name).any(|candidate| candidate.dialled.is_some())
    }

    /// Whether a candidate claims to come from `name`.
    pub fn is_dialled_by(&self, name: &str) -> bool {
        self.candidates(name).any(|candidate| candidate.dialled.is_none())
    }

    /// Whether a socket may yet become the connection.
    pub fn is_candidate(&self, ticket: &Ticket) -> bool {
        self.candidates(&ticket.name).any(|candidate| candidate.id == ticket.id)
    }

    fn candidates(&self, name: &str) -> impl Iterator<Item = &Candidate<T::Epoch>> + use<'_, T> {
        self.nodes.get(name).into_iter().flat_map(|sockets| &sockets.candidates)
    }

    /// Enters a socket as a candidate. Its claim to `name` may be false, so this changes nothing
    /// for the others, except that a failed dial waits for its outcome.
    pub fn enter(&mut self, name: &str, dialled: Option<T::Epoch>) -> Ticket {
        self.counter += 1;
        let ticket = Ticket { name: name.to_owned(), id: self.counter };
        // A dial can start after an inbound socket has taken its epoch, and has then lost already.
        if !dialled.as_ref().is_some_and(Epoch::is_up) {
            let none = || Sockets { candidates: Vec::new(), chosen: None, failed_dial: None };
            let sockets = self.nodes.entry(ticket.name.clone()).or_insert_with(none);
            sockets.candidates.push(Candidate {
                id: ticket.id,
                dialled,
                offer: None,
                accepted: None,
            });
        }
        ticket
    }

    /// Puts a candidate forward to the arbiter.
    pub(super) fn offer(&mut self, ticket: &Ticket) -> Result<Offer, Cause> {
        self.counter += 1;
        let number = self.counter;
        let (sockets, index) = candidate(&mut self.nodes, ticket)?;
        let unanswered = sockets.candidates.iter().filter_map(|candidate| candidate.offer);
        let open = unanswered.chain(sockets.live().map(|live| live.offer)).collect();
        sockets.candidates[index].offer = Some(number);
        Ok(Offer { number, open })
    }

    /// As the arbiter, accepts a candidate's offer, unless it has lost to another.
    pub(super) fn judge(
        &mut self,
        ticket: &Ticket,
        peer: &Profile,
        offer: &Offer,
    ) -> Result<Accept, Cause> {
        let (sockets, index) = candidate(&mut self.nodes, ticket)?;
        let stands = |deal: Deal| {
            deal.creation == peer.creation
                && (offer.number <= deal.offer || offer.open.contains(&deal.offer))
        };
        if sockets.candidates.iter().filter_map(|it| it.accepted).chain(sockets.live()).any(stands)
        {
            return Err(Cause::Replaced);
        }
        // The other node is connected as soon as it has the answer, so what would fail later fails now.
        let candidate = &mut sockets.candidates[index];
        candidate.dialled.as_ref().and_then(Epoch::ended).map_or(Ok(()), Err)?;
        self.table.admit(&peer.name)?;
        self.counter += 1;
        let sequence = self.counter;
        candidate.accepted = Some(Deal { creation: peer.creation, offer: offer.number, sequence });
        Ok(Accept { sequence })
    }

    /// As the arbiter, makes a candidate the connection now that the other node has taken its
    /// `Accept`, unless that node has taken a later one first.
    pub(super) fn confirm(&mut self, ticket: &Ticket, peer: &Profile) -> Result<T::Epoch, Cause> {
        let (sockets, index) = candidate(&mut self.nodes, ticket)?;
        let is_latest = |deal: &Deal| {
            sockets.chosen.as_ref().is_none_or(|chosen| chosen.deal.sequence < deal.sequence)
        };
        let deal = sockets.candidates[index].accepted.filter(is_latest).ok_or(Cause::Replaced)?;
        self.choose(ticket, deal, |epoch| epoch.up(peer.max_message_size))
    }

    /// Makes a candidate the connection on the arbiter's word, unless a later word has come first.
    pub(super) fn follow(
        &mut self,
        ticket: &Ticket,
        peer: &Profile,
        offer: u64,
        Accept { sequence }: Accept,
    ) -> Result<T::Epoch, Cause> {
        let (sockets, _) = candidate(&mut self.nodes, ticket)?;
        let is_later = |other: Deal| match other.creation == peer.creation {
            true => other.sequence > sequence,
            // An offer that one run of the arbiter accepted was made before any to its next run.
            false => other.offer > offer,
        };
        if sockets.chosen.as_ref().is_some_and(|chosen| is_later(chosen.deal)) {
            return Err(Cause::Replaced);
        }
        let deal = Deal { creation: peer.creation, offer, sequence };
        self.choose(ticket, deal, |epoch| epoch.up(peer.max_message_size))
    }

    /// Makes a candidate that has finished Erlang's handshake the connection. An Erlang node states
    /// no limit on a message's size, and makes no offers.
    pub fn seat(&mut self, ticket: &Ticket, creation: u32) -> Result<T::Epoch, Cause> {
        let (sockets, _) = candidate(&mut self.nodes, ticket)?;
        // A socket that is older than the connection was not told of it, and may be a dead run's.
        if sockets.chosen.as_ref().is_some_and(|it| it.id > ticket.id && it.epoch.is_up()) {
            return Err(Cause::Replaced);
        }
        self.choose(ticket, Deal { creation, offer: 0, sequence: 0 }, |epoch| {
            epoch.mark_erlang();
            epoch.up(usize::MAX)
        })
    }

    /// Makes a candidate the connection, in place of any other.
    fn choose(
        &mut self,
        ticket: &Ticket,
        deal: Deal,
        bring_up: impl FnOnce(&T::Epoch) -> Result<(), Cause>,
    ) -> Result<T::Epoch, Cause> {
        let (sockets, index) = candidate(&mut self.nodes, ticket)?;
        let epoch = match &sockets.candidates[index].dialled {
            // Either it is the current epoch, so that any older one is down, or `up` fails.
            Some(epoch) => epoch.clone(),
            None => {
                if let Some(old) = sockets.chosen.take() {
                    old.epoch.down(Cause::Replaced);
                }
                self.table.current(&ticket.name)?
            }
        };
        bring_up(&epoch)?;
        // This node's own dial has lost the epoch. If it has made an offer, it may win the next.
        sockets.candidates.retain_mut(|other| {
            let was_rival = other.dialled.take_if(|dialled| dialled.id() == epoch.id()).is_some();
            other.id != ticket.id
                && (!was_rival || other.offer.is_some() || other.accepted.is_some())
        });
        sockets.failed_dial.take_if(|(failed, _)| failed.id() == epoch.id());
        sockets.chosen = Some(Chosen { id: ticket.id, epoch: epoch.clone(), deal });
        Ok(epoch)
    }

    /// Forgets a socket, and brings down the epoch that depended on it.
    pub fn leave(&mut self, ticket: Ticket, cause: Cause) {
        let Some(sockets) = self.nodes.get_mut(&ticket.name) else { return };
        if let Some(chosen) = sockets.chosen.take_if(|chosen| chosen.id == ticket.id) {
            chosen.epoch.down(cause);
        } else if let Some(index) = sockets.position(&ticket)
            && let Some(epoch) = sockets.candidates.swap_remove(index).dialled
        {
            // Of two dials, the one for the older epoch has nothing left to bring down.
            let newer = |(other, _): &(T::Epoch, Cause)| other.id() > epoch.id();
            if !sockets.failed_dial.as_ref().is_some_and(newer) {
                sockets.failed_dial = Some((epoch, cause));
            }
        }
        if sockets.candidates.iter().all(|candidate| candidate.dialled.is_some())
            && let Some((epoch, cause)) = sockets.failed_dial.take()
        {
            epoch.down(cause);
        }
        if sockets.candidates.is_empty() && sockets.chosen.is_none() {
            self.nodes.remove(&ticket.name);
        }
    }
}

impl<E: Epoch> Sockets<E> {
    /// The connection's deal, unless the runtime has brought it down and its socket has yet to
    /// notice.
    fn live(&self) -> Option<Deal> {
        self.chosen.as_ref().filter(|chosen| chosen.epoch.is_up()).map(|chosen| chosen.deal)
    }

    fn position(&self, ticket: &Ticket) -> Option<usize> {
        self.candidates.iter().position(|candidate| candidate.id == ticket.id)
    }
}

/// Finds a socket among its node's candidates. It is missing if it has lost.
fn candidate<'a, E: Epoch>(
    nodes: &'a mut HashMap<String, Sockets<E>>,
    ticket: &Ticket,
) -> Result<(&'a mut Sockets<E>, usize), Cause> {
    let sockets = nodes.get_mut(&ticket.name).ok_or(Cause::Replaced)?;
    let index = sockets.position(ticket).ok_or(Cause::Replaced)?;
    Ok((sockets, index))
}
