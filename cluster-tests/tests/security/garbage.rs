//! What a node must shrug off: sockets that never prove themselves, and terms that are too much.

use std::io::Write;
use std::iter::repeat_with;

use flate2::Compression;
use flate2::write::ZlibEncoder;

const JOIN: &str = "/trapline.v1.Distribution/Join";
const LOGIN: &str = "/trapline.v1.Admin/Login";
const WATCH: &str = "/grpc.health.v1.Health/Watch";

/// What strangers say before they fall silent.
pub(crate) fn openings() -> Vec<Vec<u8>> {
    // One header goes into the table, and then each byte repeats it.
    let repeated = [&[0x40, 1, b'x', 100][..], &[b'y'; 100], &[0xbe; 25]].concat();
    vec![
        Vec::new(),
        repeat_with(|| fastrand::u8(..)).take(100_000).collect(),
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".into(),
        [&[22, 3, 1, 64, 0, 1, 0, 250, 0][..], &[0; 15_000]].concat(),
        // The header of the longest frame, and a ping after ping.
        [preface(), vec![2, 0, 0, 0, 0, 0, 0, 0, 1, 0]].concat(),
        [preface(), frame(6, 0, 0, &[0; 8]).repeat(2000)].concat(),
        // Messages that are announced at 1 MiB, 4 KiB and 4 GiB.
        calls(JOIN, 1, &[], &[0, 0, 16, 0, 0, 0]),
        calls(LOGIN, 16, &repeated, &[0, 0, 0, 16, 0, 0]),
        calls(LOGIN, 100, &[], &[0, 255, 255, 255, 255]),
        calls(WATCH, 16, &repeated, &[0; 5]),
    ]
}

/// An HTTP/2 connection with `count` requests. Those with a whole, empty message are ended.
pub(crate) fn calls(path: &str, count: u32, more_headers: &[u8], body: &[u8]) -> Vec<u8> {
    let post = [0x83, 0x86, 0x01, 1, b'h', 0x04, path.len() as u8];
    let headers = [&post, path.as_bytes(), b"\x0f\x10\x10application/grpc", more_headers].concat();
    let ends = u8::from(body == [0; 5]);
    let call = |n| [frame(1, 4, 2 * n + 1, &headers), frame(0, ends, 2 * n + 1, body)].concat();
    preface().into_iter().chain((0..count).flat_map(call)).collect()
}

fn preface() -> Vec<u8> {
    [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, &[]), &frame(4, 1, 0, &[])].concat()
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&length(payload.len())[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn length(count: usize) -> [u8; 4] {
    u32::try_from(count).unwrap().to_be_bytes()
}

/// A binary whose encoding has `size` bytes.
pub(crate) fn binary(size: usize) -> Vec<u8> {
    [&[131, b'm'][..], &length(size - 6), &vec![0; size - 6]].concat()
}

/// `{{{...}}}`, two bytes to a level.
pub(crate) fn nested(levels: usize) -> Vec<u8> {
    [&[131][..], &b"h\x01".repeat(levels), b"j"].concat()
}

/// `[[], [], ...]`, a byte to an element.
pub(crate) fn list(elements: usize) -> Vec<u8> {
    [&[131, b'l'][..], &length(elements), &vec![b'j'; elements + 1]].concat()
}

/// `{'$gen_call', From, {put, key, Term}}`, of which a server makes several copies.
pub(crate) fn put(term: &[u8]) -> Vec<u8> {
    let from = b"h\x02Xw\x0dnonode@nohost\0\0\0\x01\0\0\0\0\0\0\0\0j";
    [&b"\x83h\x03w\x09$gen_call"[..], from, b"h\x03w\x03putw\x03key", &term[1..]].concat()
}

pub(crate) fn compressed(plain: &[u8]) -> Vec<u8> {
    let header = [&[131, 80][..], &length(plain.len() - 1)].concat();
    let mut zlib = ZlibEncoder::new(header, Compression::fast());
    zlib.write_all(&plain[1..]).unwrap();
    zlib.finish().unwrap()
}
