//! The serde mapping: Rust values as the terms that an Erlang programmer would write.
//!
//! There is one serializer and one deserializer, and both work on encoded bytes. A conversion to or
//! from a term goes through those bytes, with large binaries passed beside them, so a value maps
//! the same way whichever form it arrives in.
//!
//! `ser` writes, and `de` with `access` reads a type that says what it expects. All of `retry`, `any*`,
//! `hints`, `session` and `fingerprint` serves the untagged, internally tagged and flattened types,
//! which don't. Start at `retry` for those.

mod access;
mod address;
mod any;
mod any_noted;
mod any_state;
pub(crate) mod call;
mod de;
mod depth;
mod elixir;
mod fingerprint;
mod float;
mod handoff;
mod hints;
mod impls;
mod mismatch;
mod name;
mod option;
mod retry;
mod ser;
mod session;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::elixir::Nilable;
use self::retry::Extent;
use self::ser::{Purpose, Serializer};
use crate::etf::budget::Budget;
use crate::etf::decode::read_term;
use crate::etf::inflate::Inflater;
use crate::etf::read::{MIN_SHARED_BYTES, Reader};
use crate::etf::rope::{Sharing, Splices};
use crate::etf::{Encoder, Limits};
use crate::{Atom, DecodeError, EncodeError, Term, TermRef};

/// Encodes a Rust value, with no term in between and no atoms created. Notes follow the term only
/// where it leaves a doubt.
#[inline]
pub fn to_vec<T: Serialize + ?Sized>(value: &T, limits: Limits) -> Result<Vec<u8>, EncodeError> {
    Serializer::run(value, limits, Purpose::Bytes, &mut Sharing::Nothing)
}

/// As [`to_vec`], but always with notes, as a message has them.
pub fn to_noted<T: Serialize + ?Sized>(value: &T, limits: Limits) -> Result<Vec<u8>, EncodeError> {
    Serializer::run(value, limits, Purpose::Message, &mut Sharing::Nothing)
}

/// As [`to_noted`], but the contents of large binaries in a `Binary` or a `Term` are left out, for a
/// [`Rope`](crate::etf::Rope) to put back. So their size doesn't add to the time that this takes.
#[inline]
pub fn to_spliced<T: Serialize + ?Sized>(
    value: &T,
    limits: Limits,
) -> Result<(Vec<u8>, Splices), EncodeError> {
    let mut sharing = Sharing::Spliced(Splices::default());
    Ok((Serializer::run(value, limits, Purpose::Message, &mut sharing)?, sharing.into_splices()))
}

/// As [`to_spliced`] for a term, which needs no notes and gets none.
#[inline]
pub fn term_to_spliced(
    term: TermRef<'_>,
    limits: Limits,
) -> Result<(Vec<u8>, Splices), EncodeError> {
    let (mut encoder, mut sharing) = (Encoder::new(term), Sharing::Spliced(Splices::default()));
    let mut bytes = Vec::with_capacity(ser::FIRST_CAPACITY);
    loop {
        let progress = encoder.step_sharing(&mut bytes, &mut sharing, &mut { ser::FUEL_PER_CHECK });
        if bytes.len() + sharing.left_out() > limits.max_size {
            return Err(EncodeError::TooLarge { limit: limits.max_size });
        }
        if progress.is_ready() {
            return Ok((bytes, sharing.into_splices()));
        }
    }
}

/// Decodes a Rust value, with no term in between and no atoms created for variants or fields.
#[inline]
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8], limits: Limits) -> Result<T, DecodeError> {
    from_reader(Reader::new(bytes), limits)
}

/// As [`from_slice`], but a `Binary` or a binary in a `Term` shares the buffer if it is a large part
/// of it.
#[inline]
pub fn from_vec<T: DeserializeOwned>(bytes: Vec<u8>, limits: Limits) -> Result<T, DecodeError> {
    if bytes.len() < MIN_SHARED_BYTES {
        from_slice(&bytes, limits)
    } else {
        from_reader(Reader::sharing(&bytes.into(), &[]), limits)
    }
}

/// [`Term::from_value`] under other limits.
pub fn to_term<T: Serialize + ?Sized>(value: &T, limits: Limits) -> Result<Term, EncodeError> {
    let mut sharing = Sharing::Attached(Vec::new());
    let bytes = Bytes::from(Serializer::run(value, limits, Purpose::Term, &mut sharing)?);
    let mut reader = Reader::sharing(&bytes, sharing.attached()).at(1);
    let term = read_term(&mut reader, Atom::new, &mut Budget::new(Limits::default()))
        .and_then(|term| reader.end().map(|()| term));
    term.map_err(|error| match error {
        DecodeError::Atom(error) => error.into(),
        DecodeError::Malformed { cause, .. } => EncodeError::Invalid(cause.into()),
        other => EncodeError::Invalid(other.to_string()),
    })
}

/// [`Term::to`] under another limit on depth.
pub fn from_term<T: DeserializeOwned>(term: TermRef<'_>, limits: Limits) -> Result<T, DecodeError> {
    let mut bytes = Vec::with_capacity(ser::FIRST_CAPACITY);
    let (mut encoder, mut sharing) = (Encoder::new(term), Sharing::Attached(Vec::new()));
    while encoder.step_sharing(&mut bytes, &mut sharing, &mut { usize::MAX }).is_pending() {}
    // The term is in memory already, and its copy is no larger.
    let limits = Limits { max_decoded_size: usize::MAX, ..limits };
    from_buffer(&bytes.into(), sharing.attached(), limits)
}

#[inline(always)]
fn from_reader<T: DeserializeOwned>(reader: Reader<'_>, limits: Limits) -> Result<T, DecodeError> {
    match Inflater::open(reader.rest, limits)? {
        None => retry::deserialize(reader, limits, Extent::Whole),
        Some(mut inflater) => from_buffer(&inflater.finish(reader.rest)?, &[], limits),
    }
}

fn from_buffer<T: DeserializeOwned>(
    plain: &Bytes,
    attached: &[Bytes],
    limits: Limits,
) -> Result<T, DecodeError> {
    retry::deserialize(Reader::sharing(plain, attached), limits, Extent::Whole)
}
