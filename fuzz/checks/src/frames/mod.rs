//! All that a peer can say on one socket, through the handshake, the codec and reassembly, and into
//! a running node.
//!
//! An input is one byte that picks the [`Setup`], and then frames, each after its length as a
//! varint.

pub(crate) mod processes;

mod signer;

use std::collections::{HashMap, VecDeque};
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use prost::Message;
use tokio::runtime::{Builder, Handle};
use tokio::task::yield_now;
use trapline_dist::Cookie;
use trapline_dist::grpc::protocol::{Codec, GrpcHandshake, Reassembly, Role, signals_in, step_in};
use trapline_dist::protocol::{ConnectionTable, Established, Incarnation, Profile, RuntimeNodes};
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{Confirm, FEATURES, Frame, MAX_FRAME_SIZE};
use trapline_runtime::internal::dist::{self as internal, Peer, Piece, Settings, Signal, core};
use trapline_runtime::{Cause, Node, NodeName};

use self::signer::{COOKIE, Signer};
use crate::{Verdict, refused};

/// The name that the node dials, if it does.
const PEER: &str = "m@fuzz";
const MAX_MESSAGE_SIZE: usize = 4 * Piece::CHUNK;

pub(crate) type Connections = ConnectionTable<RuntimeNodes>;

/// The node's part in the handshake.
struct Setup {
    role: Role,
    /// It sorts before [`PEER`] if the node is the arbiter, and else after.
    name: &'static str,
}

/// Plays `input` to a node, as one of its peers.
///
/// Nobody gets in without the cookie, each signal means the same when it is encoded again, a body is
/// its chunks, and the node says nothing that a peer would hang up on. Afterwards it has forgotten
/// the connection.
pub fn frames(input: &[u8]) -> Verdict {
    let [setup, frames @ ..] = input else { return Verdict::Refused };
    let setup = Setup {
        role: if setup & 1 == 0 { Role::Acceptor } else { Role::Dialler },
        name: if setup & 2 == 0 { "a@fuzz" } else { "z@fuzz" },
    };
    let tokio = Builder::new_current_thread().enable_time().build().unwrap();
    tokio.block_on(play(setup, frames)).map_or_else(refused, |()| Verdict::Accepted)
}

async fn play(Setup { role, name }: Setup, mut input: &[u8]) -> Result<(), Cause> {
    let (node, mut table) = start(name, |settings| settings.limits.max_size = MAX_MESSAGE_SIZE);
    let local = Profile {
        name: name.to_owned(),
        creation: core(&node).creation(),
        silence_timeout: Duration::from_secs(15),
        max_message_size: MAX_MESSAGE_SIZE,
        features: FEATURES,
    };
    let cookie = Cookie::new(COOKIE);
    let mut handshake = match role {
        Role::Acceptor => GrpcHandshake::accept(cookie, &local, [0; 32]),
        Role::Dialler => {
            let epoch = core(&node).peer(named(PEER)).unwrap();
            GrpcHandshake::dial(cookie, &local, [0; 32], &mut table, PEER, epoch)
        }
    };
    let outcome = match open(&node, role, &mut handshake, &mut table, &mut input) {
        Ok(established) => carry(&node, established, input).await,
        Err(cause) => Err(cause),
    };

    handshake.close(&mut table, Cause::Disconnected);
    assert_forgotten(&node, &table).await;
    outcome
}

/// Starts a node on the current runtime, with an empty connection table.
pub(crate) fn start(name: &str, adjust: impl FnOnce(&mut Settings)) -> (Node, Connections) {
    let mut settings = Settings { schedulers: NonZeroUsize::MIN, ..Settings::default() };
    // The clock is real, and an input must replay however slow the machine is.
    (settings.connect_trap, settings.connect_timeout) = (Duration::MAX, Duration::MAX);
    adjust(&mut settings);
    let (name, tokio) = (named(name), Handle::current());
    let node = internal::start_simulated(name, NonZeroU32::MIN, settings, tokio, &|task| task);
    (node.clone(), ConnectionTable::new(RuntimeNodes { node, max_peers: usize::MAX }))
}

/// Checks that nothing is left of a connection that has ended.
pub(crate) async fn assert_forgotten(node: &Node, table: &Connections) {
    settle(node).await;
    let status = node.status();
    assert!(table.is_empty() && status.peers.is_empty() && status.connecting.is_empty());
    for process in node.processes() {
        let mut related = process.links.iter().chain(&process.monitored_by);
        assert!(related.all(|pid| pid.node() == node.name().atom()), "{process:?}");
    }
}

fn open(
    node: &Node,
    role: Role,
    handshake: &mut GrpcHandshake,
    table: &mut Connections,
    input: &mut &[u8],
) -> Result<Established<Arc<Peer>>, Cause> {
    let mut signer = Signer::new(role);
    loop {
        std::iter::from_fn(|| handshake.poll_transmit()).for_each(|step| signer.hear(step));
        let step = match handshake.awaits_confirm() {
            Some(_) => Step::Confirm(Confirm {}),
            None => signer.sign(step_in(next_frame(input)?)?),
        };
        let outcome = handshake.handle(step, table);
        assert!(signer.has_signed() || node.status().connections == 0);
        if let Some(established) = outcome? {
            assert_eq!(established.epoch.name().as_str(), established.peer.name);
            assert!(role == Role::Acceptor || established.peer.name == PEER);
            return Ok(established);
        }
    }
}

async fn carry(
    node: &Node,
    Established { epoch: peer, peer: profile }: Established<Arc<Peer>>,
    mut input: &[u8],
) -> Result<(), Cause> {
    let local = Incarnation { name: node.name().atom(), creation: core(node).creation() };
    let remote = Incarnation { name: peer.name().atom(), creation: profile.creation };
    let (ours, theirs) = (Codec { local, remote }, Codec { local: remote, remote: local });
    let (mut inbound, mut outbound) = (Bodies::new(), Bodies::new());
    processes::spawn(node, remote);
    loop {
        settle(node).await;
        let mut sent = Vec::new();
        while peer.poll_outgoing(&Context::from_waker(Waker::noop()), &mut sent).is_ready() {}
        for piece in over_the_wire(ours, theirs, sent) {
            outbound.handle(piece).expect("the node's own pieces fit together");
        }
        if input.is_empty() {
            return Ok(());
        }
        for signal in signals_in(next_frame(&mut input)?)? {
            let piece = ours.decode(signal)?;
            // Text is escaped and cut on its way in, so a second trip may cut it further.
            let again = over_the_wire(theirs, ours, vec![piece.clone()]);
            assert!(again == [piece.clone()] || format!("{piece:?}").len() > 1000, "{piece:?}");
            peer.deliver(inbound.handle(piece)?);
        }
    }
}

fn over_the_wire(sender: Codec, receiver: Codec, pieces: Vec<Piece>) -> Vec<Piece> {
    let (mut pieces, mut arrived) = (VecDeque::from(pieces), Vec::new());
    while !pieces.is_empty() {
        let bytes = sender.encode_frame(&mut pieces).encode_to_vec();
        assert!(bytes.len() <= MAX_FRAME_SIZE);
        let signals = Frame::decode(&*bytes).unwrap().signals.into_iter();
        arrived.extend(signals.map(|signal| receiver.decode(signal).expect("a good envelope")));
    }
    arrived
}

/// A [`Reassembly`], checked against a plain record of the chunks that it has taken.
struct Bodies {
    reassembly: Reassembly,
    /// The announced size and the bytes so far, by stream.
    partial: HashMap<u64, (usize, Vec<u8>)>,
}

impl Bodies {
    fn new() -> Self {
        Self { reassembly: Reassembly::new(MAX_MESSAGE_SIZE), partial: HashMap::new() }
    }

    fn handle(&mut self, piece: Piece) -> Result<Option<Signal>, Cause> {
        let mut whole = self.reassembly.handle(piece.clone())?;
        match piece {
            Piece::Whole(signal) => assert_eq!(whole, Some(signal)),
            Piece::Start { stream, size, .. } => {
                assert!(self.partial.insert(stream, (size, Vec::new())).is_none());
                assert!(whole.is_none() && size <= MAX_MESSAGE_SIZE);
            }
            Piece::Chunk { stream, bytes } => {
                let (size, body) = self.partial.get_mut(&stream).expect("an announced stream");
                body.extend(bytes);
                let complete = (body.len() == *size).then_some(body);
                assert_eq!(whole.as_mut().and_then(Signal::body_mut), complete);
                self.partial.retain(|_, (size, body)| body.len() != *size);
            }
        }
        let received: usize = self.partial.values().map(|(_, body)| body.len()).sum();
        assert!(
            self.partial.len() <= Piece::STREAMS
                && self.reassembly.held() <= 4 * (received + self.partial.len())
        );
        Ok(whole)
    }
}

fn next_frame(input: &mut &[u8]) -> Result<Frame, Cause> {
    Frame::decode_length_delimited(input).map_err(|error| Cause::Protocol(error.to_string()))
}

/// Lets the node's processes run until they all wait.
pub(crate) async fn settle(node: &Node) {
    loop {
        yield_now().await;
        if node.status().run_queue == 0 {
            return;
        }
    }
}

pub(crate) fn named(name: &str) -> NodeName {
    name.parse().unwrap()
}
