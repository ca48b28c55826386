//! All that a peer can say on one socket in Erlang's protocol, through the handshake, frames and
//! fragments, and into a running node.
//!
//! An input is one byte that says who dials, then the steps of the handshake and then frames, as on
//! the wire. The node's challenge is always zero, so that an input can hold the proof.

use std::sync::Arc;
use std::task::{Context, Waker};

use bytes::Buf;
use md5::{Digest, Md5};
use tokio::runtime::Builder;
use trapline_dist::Cookie;
use trapline_dist::erlang::protocol::{
    Bounds, Connection, ErlangHandshake, Hello, Identity, Output,
};
use trapline_dist::protocol::{Established, Incarnation};
use trapline_runtime::internal::dist::{Peer, core};
use trapline_runtime::{Cause, Node};

use crate::frames::{Connections, assert_forgotten, named, processes, settle, start};
use crate::{Verdict, refused};

const NAME: &str = "a@fuzz";
/// The name that the node dials, if it does.
const PEER: &str = "m@fuzz";
const COOKIE: &str = "fuzz";
/// Small enough for an input to pass.
const BOUNDS: Bounds = Bounds { max_message_size: 512, max_reassembly: 32 * 1024 };
const UNBOUNDED: Bounds = Bounds { max_message_size: usize::MAX, max_reassembly: usize::MAX };

/// Plays `input` to a node, as one of its Erlang peers.
///
/// Nobody gets in without the cookie, bytes mean the same however they are split, unfinished
/// signals stay within their bound, and the node says nothing that a peer would hang up on.
/// Afterwards it has forgotten the connection.
pub fn erlang(input: &[u8]) -> Verdict {
    let [setup, input @ ..] = input else { return Verdict::Refused };
    let tokio = Builder::new_current_thread().enable_time().build().unwrap();
    tokio.block_on(play(setup & 1 == 1, input)).map_or_else(refused, |()| Verdict::Accepted)
}

async fn play(dials: bool, mut input: &[u8]) -> Result<(), Cause> {
    let (node, mut table) = start(NAME, |_| {});
    let (name, creation, cookie) = (NAME.to_owned(), core(&node).creation(), Cookie::new(COOKIE));
    let local = Arc::new(Identity::new(name, creation, cookie));
    let mut handshake = match dials {
        true => {
            ErlangHandshake::dial(local, [0; 2], &mut table, PEER, core(&node).peer(named(PEER))?)
        }
        false => ErlangHandshake::accept(local, [0; 2]),
    };
    let outcome = match open(&node, &mut handshake, &mut table, &mut input) {
        Ok(established) => {
            assert!(!dials || established.epoch.name().as_str() == PEER);
            carry(&node, established, input).await
        }
        Err(cause) => Err(cause),
    };
    handshake.close(&mut table, Cause::Disconnected);
    assert_forgotten(&node, &table).await;
    outcome
}

fn open(
    node: &Node,
    handshake: &mut ErlangHandshake,
    table: &mut Connections,
    input: &mut &[u8],
) -> Result<Established<Arc<Peer>, Hello>, Cause> {
    let proof = Md5::digest(format!("{COOKIE}0"));
    loop {
        let step =
            input.try_get_u16().ok().and_then(|length| input.split_off(..usize::from(length)));
        let step = step.ok_or_else(|| handshake.handle_hang_up(table))?;
        let outcome = handshake.handle(step, table);
        assert!(step.ends_with(&proof) || node.status().connections == 0);
        if let Some(established) = outcome? {
            return Ok(established);
        }
    }
}

async fn carry(
    node: &Node,
    established: Established<Arc<Peer>, Hello>,
    input: &[u8],
) -> Result<(), Cause> {
    let Established { epoch: peer, peer: Hello { flags, creation, .. } } = established;
    let local = Incarnation { name: node.name().atom(), creation: core(node).creation() };
    let remote = Incarnation { name: peer.name().atom(), creation };
    let [mut ours, mut split, mut joined] =
        [(); 3].map(|()| Connection::new(local, remote, flags, BOUNDS));
    let mut theirs = Connection::new(remote, local, flags, UNBOUNDED);
    processes::spawn(node, remote);

    let (mut used, mut signals) = (0, Vec::new());
    for arrived in 0..=input.len() {
        let more = ours.handle_input(&input[used..arrived], &mut signals)?;
        assert!(ours.held() <= BOUNDS.max_reassembly);
        used += more;
        if more > 0 || arrived == 0 {
            peer.deliver(signals.drain(..));
            answer(node, &peer, &mut ours, &mut theirs).await;
        }
    }

    // `split` and `joined` never see the node's answers, which change what a request means.
    let (mut used, mut again) = (0, Vec::new());
    for arrived in (0..input.len()).step_by(7).chain([input.len()]) {
        used += split.handle_input(&input[used..arrived], &mut signals).expect("the same verdict");
    }
    assert_eq!((joined.handle_input(input, &mut again), again), (Ok(used), signals));
    Ok(())
}

/// Lets the node say all that it has to, to a peer that must take it.
async fn answer(node: &Node, peer: &Arc<Peer>, ours: &mut Connection, theirs: &mut Connection) {
    settle(node).await;
    let (mut pieces, mut output, mut answers) = (Vec::new(), Output::default(), Vec::new());
    while peer.poll_outgoing(&Context::from_waker(Waker::noop()), &mut pieces).is_ready() {}
    pieces.into_iter().for_each(|piece| ours.handle_piece(piece, &mut output, &mut answers));
    let sent = output.copy_to_bytes(output.remaining());
    assert_eq!(theirs.handle_input(&sent, &mut Vec::new()), Ok(sent.len()));
    peer.deliver(answers);
}
