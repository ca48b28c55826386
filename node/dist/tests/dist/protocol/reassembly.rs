use bytes::Bytes;
use trapline_dist::grpc::protocol::Reassembly;
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Payload, Piece, Signal, Target};
use trapline_term::{Pid, atoms};

const LIMIT: usize = 64 << 20;

fn message(bytes: &[u8]) -> Signal {
    let payload = Payload { bytes: bytes.to_vec(), ..Payload::default() };
    Signal::Send { to: Target::Name(atoms::UNDEFINED), payload }
}

fn start(stream: u64, size: usize) -> Piece {
    Piece::Start { stream, signal: message(b""), size }
}

fn chunk(stream: u64, bytes: &[u8]) -> Piece {
    Piece::Chunk { stream, bytes: Bytes::copy_from_slice(bytes) }
}

#[test]
fn n2_large_signals_interleave_and_take_effect_with_their_last_chunk() {
    let mut reassembly = Reassembly::new(LIMIT);
    let pieces = [
        start(1, 4),
        start(2, 2),
        chunk(1, b"ab"),
        Piece::Whole(message(b"small")),
        chunk(2, b"xy"),
        chunk(1, b"cd"),
    ];
    let whole: Vec<_> = pieces.into_iter().filter_map(|p| reassembly.handle(p).unwrap()).collect();
    assert_eq!(whole, [message(b"small"), message(b"xy"), message(b"abcd")]);
    assert_eq!(reassembly.held(), 0);
}

#[test]
fn n2_memory_follows_the_bytes_and_not_the_announcement() {
    let mut reassembly = Reassembly::new(LIMIT);
    reassembly.handle(start(1, LIMIT)).unwrap();
    assert_eq!(reassembly.held(), 0);
    reassembly.handle(chunk(1, &[0; 1000])).unwrap();
    assert!((1000..=4000).contains(&reassembly.held()));
}

#[test]
fn n2_bad_chunking_is_a_protocol_error() {
    let pid = Pid::new(atoms::UNDEFINED, 1, 1);
    let cases = [
        vec![chunk(1, b"a")],
        vec![start(1, 0)],
        vec![start(1, LIMIT + 1)],
        vec![start(1, 2), start(1, 2)],
        vec![start(1, 2), chunk(1, b"")],
        vec![start(1, 2), chunk(1, b"a"), chunk(1, b"bc")],
        vec![start(1, LIMIT), chunk(1, &vec![0; Piece::CHUNK + 1])],
        (0..=Piece::STREAMS as u64).map(|stream| start(stream, 2)).collect(),
        vec![Piece::Start { stream: 1, signal: message(b"a"), size: 2 }],
        vec![Piece::Start { stream: 1, signal: Signal::Link { from: pid, to: pid }, size: 2 }],
    ];
    for (case, mut pieces) in cases.into_iter().enumerate() {
        let mut reassembly = Reassembly::new(LIMIT);
        let bad = pieces.pop().unwrap();
        pieces.into_iter().for_each(|piece| assert_eq!(reassembly.handle(piece).unwrap(), None));
        assert!(matches!(reassembly.handle(bad), Err(Cause::Protocol(_))), "case {case}");
    }
}
