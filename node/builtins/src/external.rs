//! Erlang's external term format.

use std::io::Write;
use std::task::Poll;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use trapline_term::etf::{Decoder, Encoder, Limits};
use trapline_term::{AtomError, Binary, DecodeError, Term, TermRef};

use crate::error::{Error, Result};
use crate::iodata::sink::{Sink, write_bytes};
use crate::slices::{TrapName, in_slices};

const ENCODE: TrapName = &"term_to_binary";
pub(crate) const MINOR_VERSION: u8 = 2;
/// The format's lengths have 32 bits.
const MAX_ENCODING: usize = u32::MAX as usize;
/// The version byte, and the tag of a compressed term.
const COMPRESSED: [u8; 2] = [131, 80];

/// Encodes a term as Erlang's `term_to_binary/1` does. Fails only for an encoding of 4 GiB or more.
pub async fn term_to_binary<'h>(term: impl Into<TermRef<'h>>) -> Result<Binary, Error> {
    encode(term.into(), MINOR_VERSION).await
}

pub(crate) async fn encode(term: TermRef<'_>, minor_version: u8) -> Result<Binary> {
    let (mut encoder, mut bytes) = (Encoder::new(term), Vec::new());
    encoder.set_minor_version(minor_version);
    in_slices(ENCODE, |fuel| match encoder.step(&mut bytes, fuel) {
        _ if bytes.len() > MAX_ENCODING => {
            Poll::Ready(Err(Error::system_limit("the encoding is over 4 GiB")))
        }
        progress => progress.map(Ok),
    })
    .await?;
    Ok(bytes.into())
}

/// The length of what [`encode`] gives, which may be over the format's limit.
pub(crate) async fn size(term: TermRef<'_>, minor_version: u8) -> u64 {
    let (mut encoder, mut size) = (Encoder::new(term), 0);
    encoder.set_minor_version(minor_version);
    in_slices(&"external_size", |fuel| encoder.measure(&mut size, fuel)).await;
    size
}

/// Decodes a term as Erlang's `binary_to_term/1` does, so bytes may follow it.
pub async fn binary_to_term(bytes: impl Into<Binary>) -> Result<Term, Error> {
    Ok(decode(bytes.into(), Atoms::Any).await?.0)
}

/// Which atoms a decoded term may hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Atoms {
    Any,
    Existing,
}

/// The term, and how many bytes it took.
pub(crate) async fn decode(bytes: Binary, atoms: Atoms) -> Result<(Term, usize)> {
    // The term shares nothing with the bytes, which may be a part of something far larger.
    let limits = Limits { max_size: usize::MAX, ..Limits::default() };
    let mut decoder = Decoder::new(&bytes, limits).map_err(refusal)?;
    decoder.allow_rest();
    match atoms {
        Atoms::Any => decoder.own_atoms(),
        Atoms::Existing => decoder.refuse_new_atoms(),
    }
    let term = in_slices(&"binary_to_term", |fuel| decoder.step(fuel)).await.map_err(refusal)?;
    Ok((term, decoder.used()))
}

fn refusal(error: DecodeError) -> Error {
    match error {
        DecodeError::Atom(AtomError::TableFull { .. }) => Error::system_limit(error.to_string()),
        _ => Error::badarg(error.to_string()),
    }
}

impl Sink for ZlibEncoder<Vec<u8>> {
    const BYTES_PER_FUEL: usize = 1;

    fn put(&mut self, bytes: &[u8]) {
        self.write_all(bytes).expect("a Vec takes any bytes");
    }
}

/// The compressed form of what [`term_to_binary`] gave, if that is shorter.
pub(crate) async fn compress(plain: Binary, level: Compression) -> Binary {
    let term = &plain[1..];
    let header = [&COMPRESSED[..], &(term.len() as u32).to_be_bytes()].concat();
    let zlib = write_bytes(ENCODE, term, ZlibEncoder::new(header, level)).await;
    let packed = zlib.finish().expect("a Vec takes any bytes");
    if packed.len() < plain.len() { packed.into() } else { plain }
}
