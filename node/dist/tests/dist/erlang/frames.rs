//! Signals from one end of a connection to the other.

use bytes::{Buf, Bytes};
use trapline_dist::erlang::protocol::{Bounds, Connection, Flags, Output};
use trapline_dist::protocol::Incarnation;
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{
    ExitReason, Payload, Piece, Refusal, Room, Settings, Signal, Target,
};
use trapline_term::{Atom, DecodeError, Pid, Ref, Term, atom, etf};

const LIMIT: usize = 4 * Piece::CHUNK;
/// What a node written in C has: no fragments, and exit reasons inside their control messages.
const PLAIN: Flags = Flags(Flags::REQUIRED.0 | Flags::MONITOR.0 | Flags::MONITOR_NAME.0);

fn pid(node: Atom) -> Pid {
    Pid::new(node, 7, 4)
}

fn reference(node: Atom) -> Ref {
    Ref::new(node, 4, &[1, 2, 3]).unwrap()
}

/// The ends at `a@h` and at `b@h`.
fn ends(flags: Flags) -> [Connection; 2] {
    let [a, b] = [atom!("a@h"), atom!("b@h")].map(|name| Incarnation { name, creation: 4 });
    let bounds = Bounds { max_message_size: LIMIT, max_reassembly: 2 * LIMIT };
    [Connection::new(a, b, flags, bounds), Connection::new(b, a, flags, bounds)]
}

fn encoded(term: impl Into<Term>) -> Vec<u8> {
    etf::to_vec(&term.into(), etf::Limits::default()).unwrap()
}

fn message(bytes: Vec<u8>) -> Signal {
    Signal::Send {
        to: Target::Pid(pid(atom!("b@h"))),
        payload: Payload { bytes, ..Payload::default() },
    }
}

/// Splits a signal as the runtime's buffer does.
fn pieces(stream: u64, mut signal: Signal) -> Vec<Piece> {
    let Some(body) = signal.body_mut().filter(|body| body.len() > Piece::CHUNK).map(std::mem::take)
    else {
        return vec![Piece::Whole(signal)];
    };
    let chunks = body
        .chunks(Piece::CHUNK)
        .map(|chunk| Piece::Chunk { stream, bytes: Bytes::copy_from_slice(chunk) });
    [Piece::Start { stream, signal, size: body.len() }].into_iter().chain(chunks).collect()
}

/// The bytes that go out, and the answers that stay here.
fn write(end: &mut Connection, pieces: impl IntoIterator<Item = Piece>) -> (Bytes, Vec<Signal>) {
    let (mut out, mut answers) = (Output::default(), Vec::new());
    pieces.into_iter().for_each(|piece| end.handle_piece(piece, &mut out, &mut answers));
    out.tick();
    (out.copy_to_bytes(out.remaining()), answers)
}

/// Has the bytes arrive a few at a time.
fn read(end: &mut Connection, bytes: &[u8]) -> Result<Vec<Signal>, Cause> {
    let (mut input, mut signals) = (Vec::new(), Vec::new());
    for more in bytes.chunks(1 + bytes.len() / 1000) {
        input.extend(more);
        let used = end.handle_input(&input, &mut signals)?;
        input.drain(..used);
        assert!(input.len() <= LIMIT + 2 * Piece::CHUNK);
    }
    Ok(signals)
}

#[test]
fn every_signal_arrives_as_it_was_with_and_without_fragments() {
    let (from, to, reference) = (pid(atom!("a@h")), pid(atom!("b@h")), reference(atom!("a@h")));
    for flags in [Flags::OFFERED, PLAIN] {
        for size in [0, 3000, Piece::CHUNK - 6, Piece::CHUNK - 5, 3 * Piece::CHUNK - 6] {
            let body = || encoded("x".repeat(size));
            let name = Target::Name(atom!("server"));
            let signals = [
                message(body()),
                Signal::Send { to: name, payload: Payload { bytes: body(), ..Payload::default() } },
                Signal::Link { from, to },
                Signal::Unlink { from, to, id: u64::MAX },
                Signal::UnlinkAck { from, to, id: 1 },
                Signal::LinkExit { from, to, reason: ExitReason::Bytes(body()) },
                Signal::Exit {
                    from,
                    to: Target::Pid(to),
                    reason: ExitReason::Bytes(body()),
                    asks_priority: false,
                },
                Signal::Monitor { from, to: name, reference },
                Signal::Demonitor { from, to: name, reference },
                Signal::Down { to, reference, reason: ExitReason::Bytes(body()) },
                Signal::GroupLeader { leader: pid(atom!("c@h")), to },
                Signal::Spawned {
                    to,
                    request: reference,
                    link: true,
                    monitor: false,
                    result: Ok(from),
                },
            ];
            let [mut a, mut b] = ends(flags);
            let (bytes, _) =
                write(&mut a, signals.iter().flat_map(|signal| pieces(1, signal.clone())));
            assert!(read(&mut b, &bytes).unwrap() == signals, "{flags:?}, {size} bytes");
            assert_eq!(b.held(), 0);
        }
    }
}

#[test]
fn n2_a_small_signal_passes_a_large_one() {
    let (small, large) = (message(encoded(1)), message(encoded("x".repeat(LIMIT / 2))));
    for flags in [Flags::OFFERED, PLAIN] {
        let ([mut a, mut b], mut sent) = (ends(flags), pieces(1, large.clone()));
        sent.insert(2, Piece::Whole(small.clone()));
        assert!(read(&mut b, &write(&mut a, sent).0).unwrap() == [small.clone(), large.clone()]);
    }
}

#[test]
fn m5_a_message_past_the_limit_ends_the_connection() {
    let large = message(encoded("x".repeat(5 * LIMIT)));
    for flags in [Flags::OFFERED, PLAIN] {
        let [mut a, mut b] = ends(flags);
        let cause = read(&mut b, &write(&mut a, pieces(1, large.clone())).0).unwrap_err();
        assert!(matches!(cause, Cause::Limit(why) if why.contains("max_message_size")));
    }
}

#[test]
fn n2_a_reason_past_the_limit_is_not_kept_and_fails_to_decode() {
    let (from, to) = (pid(atom!("a@h")), pid(atom!("b@h")));
    let large =
        Signal::LinkExit { from, to, reason: ExitReason::Bytes(encoded("x".repeat(5 * LIMIT))) };
    let small = message(encoded(1));
    for flags in [Flags::OFFERED, PLAIN] {
        let [mut a, mut b] = ends(flags);
        let (bytes, _) =
            write(&mut a, [pieces(1, large.clone()), pieces(2, small.clone())].concat());
        let [mut first, second] = read(&mut b, &bytes).unwrap().try_into().unwrap();
        let decoded = etf::decode(first.body_mut().unwrap(), Settings::default().limits);
        assert!(matches!(decoded, Err(DecodeError::TooLarge { .. })) && second == small);
    }
}

#[test]
fn fragments_that_do_not_fit_together_are_a_violation() {
    let large = pieces(1, message(encoded("x".repeat(3 * Piece::CHUNK - 6))));
    let [mut a, _] = ends(Flags::OFFERED);
    let frames: Vec<_> = large.into_iter().map(|piece| write(&mut a, [piece]).0).collect();
    for order in [&[2][..], &[1, 1], &[1, 3], &[1, 2, 2], &[1, 2, 3, 3]] {
        let [_, mut b] = ends(Flags::OFFERED);
        let bytes: Vec<_> = order.iter().flat_map(|&index| frames[index].to_vec()).collect();
        assert!(matches!(read(&mut b, &bytes), Err(Cause::Protocol(_))), "{order:?}");
    }
}

#[test]
fn a_call_is_a_monitor_and_a_message_and_its_refusal_fires_the_monitor_once() {
    let (from, reference) = (pid(atom!("a@h")), reference(atom!("a@h")));
    let request: Term =
        format!("{{'$gen_call',{{{from},[alias|{reference}]}},hi}}").parse().unwrap();
    let (to, bytes) = (Target::Name(atom!("server")), encoded(request));
    let call =
        Signal::Call { from, to, reference, payload: Payload { bytes, ..Payload::default() } };
    let [mut a, mut b] = ends(Flags::OFFERED);
    let arrived = read(&mut b, &write(&mut a, pieces(1, call.clone())).0).unwrap();
    assert_eq!(arrived, [Signal::Monitor { from, to, reference }, call]);

    let refuse = Piece::Whole(Signal::Refuse { alias: reference, why: Refusal::Unanswered });
    let (bytes, answers) = write(&mut b, [refuse.clone(), refuse]);
    assert_eq!(answers, [Signal::Demonitor { from, to, reference }]);
    let down = Signal::Down {
        to: from,
        reference,
        reason: ExitReason::Bytes(encoded(atom!("unanswered"))),
    };
    assert_eq!(read(&mut a, &bytes).unwrap(), [down]);
}

#[test]
fn what_erlang_has_no_signal_for_is_left_out_or_answered_here() {
    let (from, reference) = (pid(atom!("a@h")), reference(atom!("a@h")));
    let to = Target::Alias(self::reference(atom!("b@h")));
    let signals =
        [Signal::Room { of: to, room: Room::Credit(1) }, Signal::Monitor { from, to, reference }];
    let [mut a, _] = ends(Flags::OFFERED);
    let (bytes, answers) = write(&mut a, signals.map(Piece::Whole));
    assert_eq!(bytes[..], [0; 4]);
    assert_eq!(
        answers,
        [Signal::Down { to: from, reference, reason: ExitReason::Bytes(encoded(atom!("noproc"))) }]
    );
}
