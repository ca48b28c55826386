//! The connection table, which decides which of the sockets between two nodes is their connection.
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
//! Erlang's protocol settles simultaneous dials before its proofs, by asking this table about the
//! other sockets. The socket that gets through is then [established](ConnectionTable::establish)
//! here.

use std::collections::HashMap;

use trapline_proto::v1::{Accept, Offer};
use trapline_runtime::Cause;

use super::{Epoch, NodeTable, Profile};

/// Every socket of one node that leads, or claims to lead, to another node.
#[derive(Debug)]
pub struct ConnectionTable<T: NodeTable> {
    nodes: T,
    /// An entry lives only as long as one of its sockets.
    by_name: HashMap<String, Sockets<T::Epoch>>,
    /// The last number given to a socket, an offer or an accept.
    counter: u64,
}

/// Identifies a socket in the table.
#[derive(Debug)]
pub struct SocketKey {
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
    accepted: Option<Agreement>,
}

#[derive(Debug)]
struct Chosen<E> {
    id: u64,
    epoch: E,
    agreement: Agreement,
}

/// An offer and its acceptance, whichever node made which.
#[derive(Debug, Clone, Copy)]
struct Agreement {
    /// The other node's creation.
    creation: u32,
    offer: u64,
    sequence: u64,
}

impl<T: NodeTable> ConnectionTable<T> {
    /// An empty table.
    pub fn new(nodes: T) -> Self {
        Self { nodes, by_name: HashMap::new(), counter: 0 }
    }

    /// Whether no socket is left.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// The runtime's node table, in which this one brings epochs up.
    pub fn nodes(&self) -> &T {
        &self.nodes
    }

    /// Whether any socket leads, or claims to lead, to `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Whether a socket is the connection to `name`.
    pub fn is_connected(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|sockets| sockets.live().is_some())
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
    pub fn is_candidate(&self, key: &SocketKey) -> bool {
        self.candidates(&key.name).any(|candidate| candidate.id == key.id)
    }

    fn candidates(&self, name: &str) -> impl Iterator<Item = &Candidate<T::Epoch>> + use<'_, T> {
        self.by_name.get(name).into_iter().flat_map(|sockets| &sockets.candidates)
    }

    /// Adds a socket as a candidate. Its claim to `name` may be false, so this changes nothing for
    /// the other sockets, except that a failed dial waits for its outcome.
    pub fn insert(&mut self, name: &str, dialled: Option<T::Epoch>) -> SocketKey {
        self.counter += 1;
        let key = SocketKey { name: name.to_owned(), id: self.counter };
        // A dial can start after an inbound socket has taken its epoch, and has then lost already.
        if !dialled.as_ref().is_some_and(Epoch::is_up) {
            let none = || Sockets { candidates: Vec::new(), chosen: None, failed_dial: None };
            let sockets = self.by_name.entry(key.name.clone()).or_insert_with(none);
            sockets.candidates.push(Candidate { id: key.id, dialled, offer: None, accepted: None });
        }
        key
    }

    /// Makes the offer for a candidate, which lists the earlier offers that still stand.
    pub(crate) fn offer(&mut self, key: &SocketKey) -> Result<Offer, Cause> {
        self.counter += 1;
        let number = self.counter;
        let (sockets, index) = candidate(&mut self.by_name, key)?;
        let unanswered = sockets.candidates.iter().filter_map(|candidate| candidate.offer);
        let open = unanswered.chain(sockets.live().map(|live| live.offer)).collect();
        sockets.candidates[index].offer = Some(number);
        Ok(Offer { number, open })
    }

    /// As the arbiter, accepts a candidate's offer, unless it has lost to another.
    pub(crate) fn accept_offer(
        &mut self,
        key: &SocketKey,
        peer: &Profile,
        offer: &Offer,
    ) -> Result<Accept, Cause> {
        let (sockets, index) = candidate(&mut self.by_name, key)?;
        let stands = |agreement: Agreement| {
            agreement.creation == peer.creation
                && (offer.number <= agreement.offer || offer.open.contains(&agreement.offer))
        };
        if sockets.candidates.iter().filter_map(|it| it.accepted).chain(sockets.live()).any(stands)
        {
            return Err(Cause::Replaced);
        }
        // The other node is connected once it has the `Accept`, so check now what could fail later.
        let candidate = &mut sockets.candidates[index];
        candidate.dialled.as_ref().and_then(Epoch::ended).map_or(Ok(()), Err)?;
        self.nodes.admit(&peer.name)?;
        self.counter += 1;
        let sequence = self.counter;
        candidate.accepted =
            Some(Agreement { creation: peer.creation, offer: offer.number, sequence });
        Ok(Accept { sequence })
    }

    /// As the arbiter, makes a candidate the connection now that the other node has taken its
    /// `Accept`, unless that node has taken a later one first.
    pub(crate) fn confirm(&mut self, key: &SocketKey, peer: &Profile) -> Result<T::Epoch, Cause> {
        let (sockets, index) = candidate(&mut self.by_name, key)?;
        let is_latest = |agreement: &Agreement| {
            sockets
                .chosen
                .as_ref()
                .is_none_or(|chosen| chosen.agreement.sequence < agreement.sequence)
        };
        let agreement =
            sockets.candidates[index].accepted.filter(is_latest).ok_or(Cause::Replaced)?;
        self.choose(key, agreement, |epoch| epoch.up(peer.max_message_size))
    }

    /// Makes a candidate the connection on the arbiter's `Accept`, unless a later one has come
    /// first.
    pub(crate) fn follow_accept(
        &mut self,
        key: &SocketKey,
        peer: &Profile,
        offer: u64,
        Accept { sequence }: Accept,
    ) -> Result<T::Epoch, Cause> {
        let (sockets, _) = candidate(&mut self.by_name, key)?;
        let is_later = |other: Agreement| match other.creation == peer.creation {
            true => other.sequence > sequence,
            // An offer that one run of the arbiter accepted was made before any to its next run.
            false => other.offer > offer,
        };
        if sockets.chosen.as_ref().is_some_and(|chosen| is_later(chosen.agreement)) {
            return Err(Cause::Replaced);
        }
        let agreement = Agreement { creation: peer.creation, offer, sequence };
        self.choose(key, agreement, |epoch| epoch.up(peer.max_message_size))
    }

    /// Makes a candidate that has finished Erlang's handshake the connection. An Erlang node states
    /// no limit on a message's size, and makes no offers.
    pub fn establish(
        &mut self,
        key: &SocketKey,
        creation: u32,
        is_hidden: bool,
    ) -> Result<T::Epoch, Cause> {
        let (sockets, _) = candidate(&mut self.by_name, key)?;
        // A socket older than the connection never got the status `alive`, and may be a dead run's.
        if sockets.chosen.as_ref().is_some_and(|it| it.id > key.id && it.epoch.is_up()) {
            return Err(Cause::Replaced);
        }
        self.choose(key, Agreement { creation, offer: 0, sequence: 0 }, |epoch| {
            epoch.mark_erlang(is_hidden);
            epoch.up(usize::MAX)
        })
    }

    /// Makes a candidate the connection, in place of any other.
    fn choose(
        &mut self,
        key: &SocketKey,
        agreement: Agreement,
        bring_up: impl FnOnce(&T::Epoch) -> Result<(), Cause>,
    ) -> Result<T::Epoch, Cause> {
        let (sockets, index) = candidate(&mut self.by_name, key)?;
        let epoch = match &sockets.candidates[index].dialled {
            // If the dial's epoch is current, every older one is down. If not, `bring_up` fails.
            Some(epoch) => epoch.clone(),
            None => {
                if let Some(old) = sockets.chosen.take() {
                    old.epoch.down(Cause::Replaced);
                }
                self.nodes.current(&key.name)?
            }
        };
        bring_up(&epoch)?;
        // This node's own dial has lost the epoch. If it has made an offer, it may win the next.
        sockets.candidates.retain_mut(|other| {
            let was_rival = other.dialled.take_if(|dialled| dialled.id() == epoch.id()).is_some();
            other.id != key.id && (!was_rival || other.offer.is_some() || other.accepted.is_some())
        });
        sockets.failed_dial.take_if(|(failed, _)| failed.id() == epoch.id());
        sockets.chosen = Some(Chosen { id: key.id, epoch: epoch.clone(), agreement });
        Ok(epoch)
    }

    /// Forgets a socket, and brings down the epoch that depended on it.
    pub fn remove(&mut self, key: SocketKey, cause: Cause) {
        let Some(sockets) = self.by_name.get_mut(&key.name) else { return };
        if let Some(chosen) = sockets.chosen.take_if(|chosen| chosen.id == key.id) {
            chosen.epoch.down(cause);
        } else if let Some(index) = sockets.position(&key)
            && let Some(epoch) = sockets.candidates.swap_remove(index).dialled
        {
            // Keep the failure of the dial for the newer epoch, since the older epoch is down
            // already.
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
            self.by_name.remove(&key.name);
        }
    }
}

impl<E: Epoch> Sockets<E> {
    /// The connection's agreement, unless the runtime has brought its epoch down and its socket has
    /// yet to notice.
    fn live(&self) -> Option<Agreement> {
        self.chosen.as_ref().filter(|chosen| chosen.epoch.is_up()).map(|chosen| chosen.agreement)
    }

    fn position(&self, key: &SocketKey) -> Option<usize> {
        self.candidates.iter().position(|candidate| candidate.id == key.id)
    }
}

/// Finds a socket among its node's candidates. It is missing if it has lost.
fn candidate<'a, E: Epoch>(
    by_name: &'a mut HashMap<String, Sockets<E>>,
    key: &SocketKey,
) -> Result<(&'a mut Sockets<E>, usize), Cause> {
    let sockets = by_name.get_mut(&key.name).ok_or(Cause::Replaced)?;
    let index = sockets.position(key).ok_or(Cause::Replaced)?;
    Ok((sockets, index))
}
