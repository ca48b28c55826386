//! The handshake between two Trapline nodes, from the first hello until the socket is the
//! connection.

use std::collections::VecDeque;
use std::mem;

use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{self as pb, Confirm, Feature, Frame, Signal};
use trapline_runtime::Cause;

use super::auth::unexpected;
use super::{Challenge, Greeting, Role, Service, rejection};
use crate::cookie::Cookie;
use crate::protocol::{ConnectionTable, Established, NodeTable, Profile, SocketKey, violation};
use crate::text::one_line;

/// The handshake of one socket between two nodes.
///
/// Pass each step that arrives to [`handle`](Self::handle), and send whatever
/// [`poll_transmit`](Self::poll_transmit) gives ahead of any signal. When the socket ends, whether
/// or not it became the connection, call [`close`](Self::close).
#[derive(Debug)]
pub struct GrpcHandshake {
    role: Role,
    local: String,
    /// The name that was dialled, or else the one that the dialler claims.
    remote: Option<String>,
    key: Option<SocketKey>,
    awaiting: Awaiting,
    transmit: VecDeque<Step>,
}

#[derive(Debug)]
enum Awaiting {
    Hello(Greeting),
    /// With the number of the offer that this end has made, if it dialled and isn't the arbiter.
    Proof(Challenge, Option<u64>),
    Accept(Profile, u64),
    Confirm(Profile),
    Nothing,
}

impl GrpcHandshake {
    /// Begins a dial to the node `name`, on behalf of its pending `epoch`.
    pub fn dial<T: NodeTable>(
        cookie: Cookie,
        local: &Profile,
        nonce: [u8; 32],
        table: &mut ConnectionTable<T>,
        name: &str,
        epoch: T::Epoch,
    ) -> Self {
        let mut handshake = Self::new(Role::Dialler, cookie, local, nonce);
        handshake.remote = Some(name.to_owned());
        handshake.key = Some(table.insert(name, Some(epoch)));
        handshake
    }

    /// Begins on an accepted socket.
    pub fn accept(cookie: Cookie, local: &Profile, nonce: [u8; 32]) -> Self {
        Self::new(Role::Acceptor, cookie, local, nonce)
    }

    fn new(role: Role, cookie: Cookie, local: &Profile, nonce: [u8; 32]) -> Self {
        let greeting = Greeting::new(cookie, Service::Distribution, role, local, nonce);
        let transmit = (role == Role::Dialler).then(|| greeting.hello()).into_iter().collect();
        let (local, awaiting) = (local.name.clone(), Awaiting::Hello(greeting));
        Self { role, local, remote: None, key: None, awaiting, transmit }
    }

    /// [Binds](Greeting::bind) the proofs to a TLS session. Call it before the first step.
    pub fn bind(&mut self, binding: Option<[u8; 32]>) {
        if let Awaiting::Hello(greeting) = &mut self.awaiting {
            greeting.bind(binding);
        }
    }

    /// The name that was dialled or claimed.
    pub fn remote(&self) -> Option<&str> {
        self.remote.as_deref()
    }

    /// Whether the other end has proved the cookie. Signals may then follow right after its next
    /// step.
    pub fn is_authenticated(&self) -> bool {
        matches!(self.awaiting, Awaiting::Accept(..) | Awaiting::Confirm(_))
    }

    /// The other node, if this end is the arbiter and has yet to hear that its `Accept` was taken.
    pub fn awaits_confirm(&self) -> Option<&Profile> {
        match &self.awaiting {
            Awaiting::Confirm(peer) => Some(peer),
            _ => None,
        }
    }

    /// The next step to send.
    pub fn poll_transmit(&mut self) -> Option<Step> {
        self.transmit.pop_front()
    }

    /// Takes a step from the other end. After an error there may be a rejection left to send.
    pub fn handle<T: NodeTable>(
        &mut self,
        step: Step,
        table: &mut ConnectionTable<T>,
    ) -> Result<Option<Established<T::Epoch>>, Cause> {
        let rejected = matches!(step, Step::Reject(_));
        let outcome = match mem::replace(&mut self.awaiting, Awaiting::Nothing) {
            Awaiting::Hello(greeting) => self.handle_hello(greeting, step, table).map(|()| None),
            Awaiting::Proof(challenge, offer) => {
                self.handle_proof(challenge, offer, step, table).map(|()| None)
            }
            Awaiting::Confirm(peer) => self.handle_confirm(peer, step, table).map(Some),
            Awaiting::Accept(peer, offer) => self.handle_accept(peer, offer, step, table).map(Some),
            Awaiting::Nothing => Err(violation("the handshake is over")),
        };
        outcome.inspect_err(|cause| self.transmit.extend((!rejected).then(|| rejection(cause))))
    }

    /// Gives the socket up. Its epoch goes down, unless another socket can still carry it.
    pub fn close<T: NodeTable>(&mut self, table: &mut ConnectionTable<T>, cause: Cause) {
        self.awaiting = Awaiting::Nothing;
        if let Some(key) = self.key.take() {
            table.remove(key, cause);
        }
    }

    fn handle_hello<T: NodeTable>(
        &mut self,
        greeting: Greeting,
        step: Step,
        table: &mut ConnectionTable<T>,
    ) -> Result<(), Cause> {
        let hello = greeting.hello();
        let challenge = greeting.handle_hello(step)?;
        let name = &challenge.claimed().name;
        let offer = match self.role {
            Role::Dialler if self.remote.as_ref() != Some(name) => {
                return Err(Cause::WrongName(one_line(name)));
            }
            Role::Dialler => self.prove(&challenge, table)?,
            Role::Acceptor => {
                self.remote = Some(name.clone());
                self.key = Some(table.insert(name, None));
                self.transmit.push_back(hello);
                None
            }
        };
        self.awaiting = Awaiting::Proof(challenge, offer);
        Ok(())
    }

    fn handle_proof<T: NodeTable>(
        &mut self,
        challenge: Challenge,
        mut our_offer: Option<u64>,
        step: Step,
        table: &mut ConnectionTable<T>,
    ) -> Result<(), Cause> {
        let their_offer = challenge.handle_proof(step)?.offer;
        let peer = challenge.claimed().clone();
        if peer.name == self.local {
            return Err(violation("both nodes have the same name"));
        }
        if self.role == Role::Acceptor {
            table.nodes().admit(&peer.name)?;
            our_offer = self.prove(&challenge, table)?;
        }
        if let Some(offer) = our_offer {
            self.awaiting = Awaiting::Accept(peer, offer);
            return Ok(());
        }
        let offer = their_offer.ok_or_else(|| violation("a proof lacks its offer"))?;
        let accept = table.accept_offer(self.key()?, &peer, &offer)?;
        self.transmit.push_back(Step::Accept(accept));
        self.awaiting = Awaiting::Confirm(peer);
        Ok(())
    }

    fn handle_confirm<T: NodeTable>(
        &self,
        peer: Profile,
        step: Step,
        table: &mut ConnectionTable<T>,
    ) -> Result<Established<T::Epoch>, Cause> {
        let Step::Confirm(_) = step else { return Err(unexpected(step, "a confirmation")) };
        Ok(Established { epoch: table.confirm(self.key()?, &peer)?, peer })
    }

    fn handle_accept<T: NodeTable>(
        &mut self,
        peer: Profile,
        offer: u64,
        step: Step,
        table: &mut ConnectionTable<T>,
    ) -> Result<Established<T::Epoch>, Cause> {
        let Step::Accept(accept) = step else {
            return Err(unexpected(step, "the arbiter's answer"));
        };
        let epoch = table.follow_accept(self.key()?, &peer, offer, accept)?;
        self.transmit.extend(peer.has(Feature::Confirm).then_some(Step::Confirm(Confirm {})));
        Ok(Established { epoch, peer })
    }

    /// Sends this end's proof, with an offer unless this end is the arbiter. Gives its number.
    fn prove<T: NodeTable>(
        &mut self,
        challenge: &Challenge,
        table: &mut ConnectionTable<T>,
    ) -> Result<Option<u64>, Cause> {
        let is_arbiter = self.local < challenge.claimed().name;
        let offer = if is_arbiter { None } else { Some(table.offer(self.key()?)?) };
        let number = offer.as_ref().map(|offer| offer.number);
        self.transmit.push_back(Step::Proof(challenge.proof(offer)));
        Ok(number)
    }

    fn key(&self) -> Result<&SocketKey, Cause> {
        self.key.as_ref().ok_or_else(|| violation("expected a hello"))
    }
}

/// The step in a frame that comes during the handshake.
pub fn step_in(Frame { signals, handshake }: Frame) -> Result<Step, Cause> {
    step_of(handshake.filter(|_| signals.is_empty()))
}

/// The step in a message that must have one.
pub(crate) fn step_of(message: Option<pb::Handshake>) -> Result<Step, Cause> {
    message.and_then(|it| it.step).ok_or_else(|| violation("expected a step of the handshake"))
}

/// A frame that a connected node answers at once, and that has no other effect. The answer confirms
/// the handshake of a node without the feature `Confirm`.
pub fn probe() -> Frame {
    let nobody = pb::Target { kind: Some(pb::target::Kind::Pid(pb::Pid::default())) };
    let knock = pb::signal::Kind::Knock(pb::Knock { to: Some(nobody) });
    Frame { signals: vec![Signal { kind: Some(knock), large: None }], handshake: None }
}
