//! The crate's tests, through its public API.

mod allocation;
mod buffered;
mod calls;
mod deep;
mod external;
mod generate;
mod heaps;
mod hostile;
mod mapping;
mod otp;
mod released;
mod rope;
mod terms;
mod text;
mod values;

use trapline_term::{DecodeError, Term, etf};

#[track_caller]
fn term(text: &str) -> Term {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn encode(term: &Term) -> Vec<u8> {
    let mut bytes = Vec::new();
    etf::encode(term.as_ref(), &mut bytes);
    bytes
}

fn decode(bytes: &[u8]) -> Result<Term, DecodeError> {
    etf::decode(bytes, etf::Limits::default())
}

/// The compressed form of an encoding.
fn compress(plain: &[u8]) -> Vec<u8> {
    use std::io::Write;
    let body = plain.get(1..).unwrap_or_default();
    let header = [&[131, 80][..], &(body.len() as u32).to_be_bytes()].concat();
    let mut zlib = flate2::write::ZlibEncoder::new(header, flate2::Compression::fast());
    zlib.write_all(body).unwrap();
    zlib.finish().unwrap()
}
