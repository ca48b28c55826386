use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;
use trapline_dist::grpc::protocol::{Codec, PendingCalls, split_calls};
use trapline_dist::protocol::Incarnation;
use trapline_proto::v1::{Frame, MAX_FRAME_SIZE};
use trapline_runtime::internal::dist::{
    ExitReason, Payload, Piece, Refusal, Room, Signal, SpawnOptions, SpawnRefusal, SpawnRequest,
    Target,
};
use trapline_runtime::{Bound, Priority};
use trapline_term::{Pid, Ref, atom};

/// The codecs of the sender and the receiver.
fn codecs() -> (Codec, Codec) {
    let sender = Incarnation { name: atom!("sender@host"), creation: 11 };
    let receiver = Incarnation { name: atom!("receiver@host"), creation: 22 };
    (Codec { local: sender, remote: receiver }, Codec { local: receiver, remote: sender })
}

fn frames(pieces: Vec<Piece>) -> Vec<Vec<u8>> {
    let mut pieces = VecDeque::from(pieces);
    let next = || {
        let mut frame = (!pieces.is_empty()).then(|| codecs().0.encode_frame(&mut pieces))?;
        let rest = split_calls(&mut frame, true);
        Some([frame].into_iter().chain(rest))
    };
    std::iter::from_fn(next).flatten().map(|frame| frame.encode_to_vec()).collect()
}

fn pieces(frames: &[Vec<u8>]) -> Vec<Piece> {
    let signals = frames.iter().flat_map(|frame| Frame::decode(&**frame).unwrap().signals);
    let mut calls = PendingCalls::default();
    let signals = signals.filter_map(|mut signal| calls.complete(&mut signal).then_some(signal));
    signals.map(|signal| codecs().1.decode(signal).unwrap()).collect()
}

fn every_piece() -> Vec<Piece> {
    let from = Pid::new(atom!("sender@host"), u64::MAX, 11);
    let to = Pid::new(atom!("receiver@host"), 7, 22);
    let of_an_earlier_run = Pid::new(atom!("receiver@host"), 7, 0);
    let reference = Ref::new(atom!("sender@host"), 11, &[1, 2, 3]).unwrap();
    let alias = Ref::new(atom!("receiver@host"), 21, &[1, 2, 3, 4, 5]).unwrap();
    let third = Ref::new(atom!("third@host"), 33, &[9]).unwrap();
    let payload = || Payload {
        bytes: vec![131, 106],
        calls: vec![reference, alias, third],
        passes_bound: true,
        ..Payload::default()
    };
    let reason = || b"never looked at".to_vec();
    let text = || "why".to_owned();
    let spawned =
        |result| Signal::Spawned { to, request: alias, link: true, monitor: false, result };
    let signals = [
        Signal::Send { to: Target::Pid(of_an_earlier_run), payload: payload() },
        Signal::Send { to: Target::Alias(alias), payload: Payload::default() },
        Signal::Call { from, to: Target::Name(atom!("server")), reference, payload: payload() },
        Signal::Refuse { alias, why: Refusal::NoProcess },
        Signal::Refuse { alias, why: Refusal::Rejected(text()) },
        Signal::Refuse { alias, why: Refusal::Unanswered },
        Signal::Refuse { alias, why: Refusal::BadAnswer(text()) },
        Signal::Refuse { alias, why: Refusal::Unavailable(text()) },
        Signal::Refuse { alias, why: Refusal::Interrupted(text()) },
        Signal::Refuse { alias, why: Refusal::Failed(text()) },
        Signal::Refuse { alias, why: Refusal::Full },
        Signal::Room { of: Target::Pid(from), room: Room::Window { size: 16, reviews: true } },
        Signal::Room { of: Target::Name(atom!("server")), room: Room::Credit(0) },
        Signal::Room { of: Target::Pid(from), room: Room::Ticket(4) },
        Signal::Room { of: Target::Pid(from), room: Room::Unbounded },
        Signal::RequestCredit { to: Target::Pid(to) },
        Signal::Preview { to: Target::Pid(to), ticket: 4, bytes: reason() },
        Signal::Link { from, to },
        Signal::Unlink { from, to, id: 5 },
        Signal::UnlinkAck { from, to, id: 6 },
        Signal::LinkExit { from, to, reason: ExitReason::Bytes(reason()) },
        Signal::Guard { alias },
        Signal::Release { alias: reference },
        Signal::Exit {
            from,
            to: Target::Pid(to),
            reason: ExitReason::Bytes(reason()),
            asks_priority: true,
        },
        Signal::Monitor { from, to: Target::Pid(to), reference },
        Signal::Demonitor { from, to: Target::Pid(to), reference },
        Signal::Down { to, reference: alias, reason: ExitReason::Bytes(reason()) },
        Signal::Spawn(Box::new(SpawnRequest {
            from,
            request: reference,
            module: "m".to_owned(),
            function: "f".to_owned(),
            arity: 2,
            args: Payload { passes_bound: false, ..payload() },
            link: false,
            monitor: true,
            answer: true,
            options: SpawnOptions {
                priority: Priority::Low,
                memory_limit: Some(0),
                bound: Some(Bound::kill(3).with_hard_cap(9)),
                register: Some(text()),
                group_leader: Some(Pid::new(atom!("third@host"), 4, 33)),
            },
            erlang_options: vec![131, 106],
            unchecked: true,
        })),
        Signal::GroupLeader { leader: from, to },
        Signal::GroupLeader { leader: of_an_earlier_run, to },
        spawned(Err(SpawnRefusal::BadOption)),
        spawned(Ok(from)),
        spawned(Err(SpawnRefusal::Undefined(text()))),
        spawned(Err(SpawnRefusal::BadArguments(text()))),
        spawned(Err(SpawnRefusal::BadName(text()))),
        spawned(Err(SpawnRefusal::Stopping)),
        spawned(Err(SpawnRefusal::SystemLimit)),
    ];
    let signal = Signal::Down { to, reference: alias, reason: ExitReason::Bytes(Vec::new()) };
    let large = [
        Piece::Start { stream: 0, signal, size: 3 },
        Piece::Chunk { stream: 0, bytes: Bytes::from_static(b"abc") },
    ];
    signals.into_iter().map(Piece::Whole).chain(large).collect()
}

#[test]
fn every_signal_survives_the_wire() {
    assert_eq!(pieces(&frames(every_piece())), every_piece());
}

#[test]
fn only_a_third_node_is_named_on_the_wire() {
    let wire = String::from_utf8_lossy(&frames(every_piece()).concat()).into_owned();
    assert!(wire.contains("third@host"));
    assert!(!wire.contains("sender@host") && !wire.contains("receiver@host"));
}

#[test]
fn pitfall_09_no_batch_makes_a_frame_too_large() {
    let alias = Ref::new(atom!("a_third_node@a.rather.long.host.name"), 1, &[1, 2, 3]).unwrap();
    let message = |size, calls| {
        let payload =
            Payload { bytes: vec![0; size], calls: vec![alias; calls], ..Payload::default() };
        Piece::Whole(Signal::Send { to: Target::Alias(alias), payload })
    };
    let mut batch = vec![message(Piece::CHUNK, 0); 40];
    batch.extend(vec![message(1, 0); 2000]);
    batch.push(message(Piece::CHUNK, 30_000));
    batch.push(Piece::Whole(Signal::Refuse {
        alias, why: Refusal::Rejected("€".repeat(1 << 20))
    }));
    let frames = frames(batch);
    assert!(frames.iter().all(|frame| frame.len() <= MAX_FRAME_SIZE));
    let pieces = pieces(&frames);
    assert!(pieces.len() == 2042 && pieces[2040] == message(Piece::CHUNK, 30_000));
}
