//! Erlang's handshake, from the dialler's name until the socket is the connection.
//!
//! The dialler sends its name, and the acceptor a status and a challenge. The dialler answers that
//! with a challenge of its own, which the acceptor answers in turn.
//!
//! The status settles which socket goes on. If both nodes have dialled, that of the node with the
//! greater name does. If the acceptor is connected already, it asks whether the dialler is: a node
//! that has restarted says no. A name proves nothing, so until the proof it changes nothing here.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use trapline_runtime::Cause;

use super::Flags;
use super::step::{self, Hello, Step, digest, verify};
use crate::cookie::Cookie;
use crate::protocol::{ConnectionTable, Established, NodeTable, SocketKey, hung_up, violation};
use crate::text::one_line;

/// This node, as its handshakes know it.
#[derive(Debug)]
pub struct Identity {
    /// Its name.
    pub name: String,
    /// What tells this run of it from others.
    pub creation: u32,
    /// What peers must know.
    pub cookie: Cookie,
    /// The cookies for the peers that have another.
    pub cookies: HashMap<String, Cookie>,
    /// Whether it is a full member of the cluster, of which `global` expects answers.
    pub is_visible: bool,
    /// The only nodes that it speaks this protocol with, unless any will do.
    pub allowed: Option<HashSet<String>>,
}

impl Identity {
    /// A hidden node that takes any peer with its cookie.
    pub fn new(name: String, creation: u32, cookie: Cookie) -> Self {
        Self { name, creation, cookie, cookies: HashMap::new(), is_visible: false, allowed: None }
    }

    /// Whether it speaks this protocol with `name`.
    pub fn allows(&self, name: &str) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains(name))
    }

    fn cookie_for(&self, peer: &Hello) -> &Cookie {
        self.cookies.get(&peer.name).unwrap_or(&self.cookie)
    }

    fn flags(&self) -> Flags {
        if self.is_visible { Flags::OFFERED | Flags::PUBLISHED } else { Flags::OFFERED }
    }

    fn hello(&self) -> Hello {
        Hello { flags: self.flags(), creation: self.creation, name: self.name.clone() }
    }
}

/// The handshake of one socket.
///
/// Pass each step that arrives to [`handle`](Self::handle), and send whatever
/// [`poll_transmit`](Self::poll_transmit) gives ahead of any signal. When the socket ends, whether
/// or not it became the connection, call [`close`](Self::close).
#[derive(Debug)]
pub struct ErlangHandshake {
    local: Arc<Identity>,
    /// The challenge, and then a creation for a dialler that has no name.
    nonce: [u32; 2],
    /// The name that was dialled, or else the one that the dialler claims.
    remote: Option<String>,
    key: Option<SocketKey>,
    awaiting: Awaiting,
    transmit: Vec<u8>,
}

#[derive(Debug)]
enum Awaiting {
    Name,
    /// Whether the dialler wants this socket in place of the connection that it seems to have.
    Decision(Hello),
    Reply(Hello),
    Status,
    Challenge,
    Ack(Hello),
    Nothing,
}

impl ErlangHandshake {
    /// Begins a dial to the node `name`, on behalf of its pending `epoch`. `nonce` must be random.
    pub fn dial<T: NodeTable>(
        local: Arc<Identity>,
        nonce: [u32; 2],
        table: &mut ConnectionTable<T>,
        name: &str,
        epoch: T::Epoch,
    ) -> Self {
        let mut handshake = Self {
            remote: Some(name.to_owned()),
            key: Some(table.insert(name, Some(epoch))),
            awaiting: Awaiting::Status,
            ..Self::accept(local, nonce)
        };
        handshake.send(Step::Name(&handshake.local.hello()));
        handshake
    }

    /// Begins on an accepted socket.
    pub fn accept(local: Arc<Identity>, nonce: [u32; 2]) -> Self {
        let (awaiting, transmit) = (Awaiting::Name, Vec::new());
        Self { local, nonce, remote: None, key: None, awaiting, transmit }
    }

    /// The name that was dialled or claimed.
    pub fn remote(&self) -> Option<&str> {
        self.remote.as_deref()
    }

    /// The bytes to send next.
    pub fn poll_transmit(&mut self) -> Vec<u8> {
        mem::take(&mut self.transmit)
    }

    /// Takes a step from the other end, without its length. After an error there may be a status
    /// left to send. A dial that fails as [`Cause::Replaced`] has made way for the other node's.
    pub fn handle<T: NodeTable>(
        &mut self,
        step: &[u8],
        table: &mut ConnectionTable<T>,
    ) -> Result<Option<Established<T::Epoch, Hello>>, Cause> {
        self.awaiting = match mem::replace(&mut self.awaiting, Awaiting::Nothing) {
            Awaiting::Name => self.handle_name(step::name(step)?, table)?,
            Awaiting::Decision(peer) if step::status(step)? == b"true" => self.challenge(peer),
            Awaiting::Decision(_) => return Err(Cause::Replaced),
            Awaiting::Reply(peer) => return self.handle_reply(peer, step, table).map(Some),
            Awaiting::Status => self.handle_status(step::status(step)?, table)?,
            Awaiting::Challenge => self.handle_challenge(step, table)?,
            Awaiting::Ack(_) if step == b"snot_allowed" => return Err(not_allowed()),
            Awaiting::Ack(peer) => {
                verify(self.local.cookie_for(&peer), self.nonce[0], step::ack(step)?)?;
                return self.establish(peer, table).map(Some);
            }
            Awaiting::Nothing => return Err(violation("the handshake is over")),
        };
        Ok(None)
    }

    /// What it means that the other end has hung up. An Erlang node does so, and says nothing, when
    /// a proof is wrong.
    pub fn handle_hang_up<T: NodeTable>(&self, table: &ConnectionTable<T>) -> Cause {
        match self.awaiting {
            _ if self.has_lost(table) => Cause::Replaced,
            Awaiting::Ack(_) => Cause::WrongCookie,
            _ => hung_up(),
        }
    }

    /// Gives the socket up. Its epoch goes down, unless another socket can still carry it.
    pub fn close<T: NodeTable>(&mut self, table: &mut ConnectionTable<T>, cause: Cause) {
        self.awaiting = Awaiting::Nothing;
        if let Some(key) = self.key.take() {
            table.remove(key, cause);
        }
    }

    fn handle_name<T: NodeTable>(
        &mut self,
        mut peer: Hello,
        table: &mut ConnectionTable<T>,
    ) -> Result<Awaiting, Cause> {
        let is_nameless = peer.flags.has(Flags::NAME_ME);
        if is_nameless {
            peer.name = self.free_name(&peer.name, table);
            // Erlang keeps the creations below 4 for nodes of an older kind.
            peer.creation = self.nonce[1].max(4);
        }
        self.remote = Some(peer.name.clone());
        let peer = self.validate(peer).inspect_err(|_| self.send(Step::Status("not_allowed")))?;
        let (is_connected, is_dialling) =
            (table.is_connected(&peer.name), table.is_dialling(&peer.name));
        // A name with a port is dialled over gRPC, whose handshake never makes way.
        if is_dialling && (self.local.name > peer.name || has_port(&peer.name)) {
            self.send(Step::Status("nok"));
            return Err(Cause::Replaced);
        }
        self.key = Some(table.insert(&peer.name, None));
        if is_connected {
            self.send(Step::Status("alive"));
            return Ok(Awaiting::Decision(peer));
        }
        self.send(match (is_nameless, is_dialling) {
            (true, _) => Step::Named(&peer),
            (false, true) => Step::Status("ok_simultaneous"),
            (false, false) => Step::Status("ok"),
        });
        Ok(self.challenge(peer))
    }

    /// A name for a dialler that has none. Atoms are never freed, so names are used again. This
    /// run's creation keeps them apart from those that other nodes give.
    fn free_name<T: NodeTable>(&self, host: &str, table: &ConnectionTable<T>) -> String {
        let mut names = (0u64..).map(|n| format!("{:08X}{n:X}@{host}", self.local.creation));
        names.find(|name| !table.contains(name)).expect("the connection table is finite")
    }

    fn challenge(&mut self, peer: Hello) -> Awaiting {
        // From an acceptor, `NAME_ME` says that it gives names.
        let hello = Hello { flags: self.local.flags() | Flags::NAME_ME, ..self.local.hello() };
        self.send(Step::Challenge(&hello, self.nonce[0]));
        Awaiting::Reply(peer)
    }

    fn handle_reply<T: NodeTable>(
        &mut self,
        peer: Hello,
        step: &[u8],
        table: &mut ConnectionTable<T>,
    ) -> Result<Established<T::Epoch, Hello>, Cause> {
        let (challenge, proof) = step::reply(step)?;
        let cookie = self.local.cookie_for(&peer).clone();
        verify(&cookie, self.nonce[0], proof)?;
        let established =
            table.nodes().admit(&peer.name).and_then(|()| self.establish(peer, table));
        self.send(match established {
            Ok(_) => Step::Ack(digest(&cookie, challenge)),
            Err(_) => Step::Status("not_allowed"),
        });
        established
    }

    fn handle_status<T: NodeTable>(
        &mut self,
        status: &[u8],
        table: &ConnectionTable<T>,
    ) -> Result<Awaiting, Cause> {
        match status {
            b"ok" | b"ok_simultaneous" => {}
            b"alive" if self.has_lost(table) => {
                self.send(Step::Status("false"));
                return Err(Cause::Replaced);
            }
            b"alive" => self.send(Step::Status("true")),
            b"nok" => return Err(Cause::Replaced),
            b"not_allowed" => return Err(not_allowed()),
            _ => return Err(violation("a status is of no known kind")),
        }
        Ok(Awaiting::Challenge)
    }

    fn handle_challenge<T: NodeTable>(
        &mut self,
        step: &[u8],
        table: &ConnectionTable<T>,
    ) -> Result<Awaiting, Cause> {
        let (peer, challenge) = step::challenge(step)?;
        if self.remote.as_ref() != Some(&peer.name) {
            return Err(Cause::WrongName(one_line(&peer.name)));
        }
        // The proof would have the other node put this socket in place of the one that has won.
        if self.has_lost(table) {
            return Err(Cause::Replaced);
        }
        let peer = self.validate(peer)?;
        self.send(Step::Reply(self.nonce[0], digest(self.local.cookie_for(&peer), challenge)));
        Ok(Awaiting::Ack(peer))
    }

    /// Checks what a node says of itself, and keeps only the flags that both have.
    fn validate(&self, peer: Hello) -> Result<Hello, Cause> {
        if peer.name == self.local.name {
            return Err(violation("both nodes have the same name"));
        }
        if !self.local.allows(&peer.name) {
            return Err(Cause::Limit(
                "the node is not among erlang_nodes, or those allowed".to_owned(),
            ));
        }
        let flags = peer.flags.negotiate(self.local.flags()).map_err(|missing| {
            violation(format!("the other node lacks the distribution flags {missing:#x}"))
        })?;
        Ok(Hello { flags, ..peer })
    }

    fn establish<T: NodeTable>(
        &self,
        peer: Hello,
        table: &mut ConnectionTable<T>,
    ) -> Result<Established<T::Epoch, Hello>, Cause> {
        let key = self.key.as_ref().ok_or_else(|| violation("expected a name"))?;
        let is_hidden = !peer.flags.has(Flags::PUBLISHED);
        Ok(Established { epoch: table.establish(key, peer.creation, is_hidden)?, peer })
    }

    fn has_lost<T: NodeTable>(&self, table: &ConnectionTable<T>) -> bool {
        self.key.as_ref().is_some_and(|key| !table.is_candidate(key))
    }

    fn send(&mut self, step: Step<'_>) {
        step.write(&mut self.transmit);
    }
}

fn has_port(name: &str) -> bool {
    name.contains(':') && !name.ends_with(']')
}

fn not_allowed() -> Cause {
    Cause::Limit("the other node doesn't allow this one to connect".to_owned())
}
