//! The order in which signals leave a connection's buffer.

use trapline_term::{Pid, atoms};
use trapline_types::{Reason, Target};

use crate::outbox::{Outbox, Piece};
use crate::signal::{ExitReason, Payload, Signal};

fn push(outbox: &mut Outbox, lane: u64, mut signal: Signal) {
    let size = signal.body_size();
    outbox.push(lane, signal, size);
}

fn message(size: usize) -> Signal {
    let payload = Payload { bytes: vec![0; size], ..Payload::default() };
    Signal::Send { to: Target::Name(atoms::OK), payload }
}

/// Each batch, with a word and a size for each piece.
fn batches(outbox: &mut Outbox) -> Vec<Vec<(&'static str, usize)>> {
    let describe = |piece| match piece {
        Piece::Whole(mut signal) => ("whole", signal.body_size()),
        Piece::Start { size, .. } => ("start", size),
        Piece::Chunk { bytes, .. } => ("chunk", bytes.len()),
    };
    let next = || {
        let mut out = Vec::new();
        assert_eq!(outbox.take(&mut out, usize::MAX), None);
        (!out.is_empty()).then(|| out.into_iter().map(describe).collect())
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn n2_only_its_own_sender_waits_behind_a_large_message() {
    let mut outbox = Outbox::new(1000);
    push(&mut outbox, 1, message(1));
    push(&mut outbox, 1, message(Piece::CHUNK + 5));
    push(&mut outbox, 1, message(2));
    assert!(!outbox.has_room(1, 3));
    assert!(outbox.has_room(2, 3));
    push(&mut outbox, 2, message(3));
    let first =
        vec![("whole", 1), ("whole", 3), ("start", Piece::CHUNK + 5), ("chunk", Piece::CHUNK)];
    assert_eq!(batches(&mut outbox), [first, vec![("chunk", 5)], vec![("whole", 2)]]);
    assert!(outbox.is_empty());
}

#[test]
fn n2_few_large_messages_are_under_way_at_once() {
    let mut outbox = Outbox::new(1000);
    (0..30).for_each(|sender| push(&mut outbox, sender, message(2 * Piece::CHUNK + 1)));
    assert!(!outbox.has_room(99, Piece::CHUNK + 1));
    let (mut open, mut most) = (0, 0);
    for piece in batches(&mut outbox).concat() {
        match piece {
            ("start", _) => open += 1,
            ("chunk", 1) => open -= 1,
            _ => {}
        }
        most = most.max(open);
    }
    assert_eq!((open, most), (0, Piece::STREAMS));
}

#[test]
fn past_the_peers_limit_a_message_comes_back_and_an_exit_loses_its_reason() {
    let (mut outbox, mut out) = (Outbox::new(1000), Vec::new());
    let pid = Pid::new(atoms::NONODE_NOHOST, 1, 1);
    let exit = |reason| Signal::LinkExit { from: pid, to: pid, reason: ExitReason::Bytes(reason) };
    push(&mut outbox, 1, exit(vec![0; 100_001]));
    push(&mut outbox, 1, message(100_001));
    assert_eq!(outbox.take(&mut out, 100_000), Some(message(100_001)));
    assert_eq!(out, [Piece::Whole(exit(ExitReason::from(Reason::SYSTEM_LIMIT).into()))]);
    assert!(outbox.is_empty());
}
