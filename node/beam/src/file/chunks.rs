//! The container: chunks with names of four letters.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::{GzDecoder, ZlibDecoder};
use md5::{Digest, Md5};

use super::reader::Reader;
use crate::error::{LoadError, Result, malformed};

/// The chunks that a module's identity is made from, in the order that OTP hashes them.
const SIGNIFICANT: [&str; 10] =
    ["AtU8", "Code", "StrT", "ImpT", "ExpT", "FunT", "LitT", "Meta", "Recs", "DbgB"];

pub(super) struct Chunks<'a>(Vec<([u8; 4], &'a [u8])>);

/// `erlc +compressed` gzips the whole file.
pub(super) fn uncompressed(file: &[u8]) -> Result<Cow<'_, [u8]>> {
    match file {
        [0x1f, 0x8b, ..] => inflate(GzDecoder::new(file), "the file").map(Cow::Owned),
        _ => Ok(Cow::Borrowed(file)),
    }
}

pub(super) fn inflate_literals(bytes: &[u8]) -> Result<Vec<u8>> {
    inflate(ZlibDecoder::new(bytes), "the literals")
}

fn inflate(mut source: impl Read, what: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.read_to_end(&mut bytes) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(malformed(format!("cannot inflate {what}: {error}"))),
    }
}

impl<'a> Chunks<'a> {
    pub(super) fn split(file: &'a [u8]) -> Result<Self> {
        let form = file.strip_prefix(b"FOR1").ok_or(LoadError::NotBeam)?;
        let body = Reader::new(form, "its chunks").sized()?;
        let mut reader =
            Reader::new(body.strip_prefix(b"BEAM").ok_or(LoadError::NotBeam)?, "its chunks");
        let mut chunks = Vec::new();
        while !reader.rest.is_empty() {
            let (name, bytes) = (reader.array()?, reader.sized()?);
            reader.bytes((bytes.len().wrapping_neg() % 4).min(reader.rest.len()))?;
            chunks.push((name, bytes));
        }
        Ok(Self(chunks))
    }

    pub(super) fn named(&self, name: &[u8]) -> Option<&'a [u8]> {
        self.0.iter().find(|(other, _)| other == name).map(|(_, bytes)| *bytes)
    }

    pub(super) fn optional(&self, name: &'static str) -> Option<Reader<'a>> {
        Some(Reader::new(self.named(name.as_bytes())?, name))
    }

    pub(super) fn required(&self, name: &'static str) -> Result<Reader<'a>> {
        self.optional(name).ok_or_else(|| malformed(format!("it has no {name} chunk")))
    }

    /// What `Module:module_info(md5)` gives, and the module's funs are known by on other nodes.
    pub(super) fn md5(&self) -> [u8; 16] {
        const FUN_ENTRY: usize = 24;

        let mut hash = Md5::new();
        for name in SIGNIFICANT {
            let Some(Reader { rest: bytes, .. }) = self.optional(name) else { continue };
            let mut bytes = Cow::Borrowed(bytes);
            // The last word of each fun's entry is itself made from the hash.
            if name == "FunT" && bytes.len() > 4 {
                let entries = bytes.to_mut()[4..].chunks_exact_mut(FUN_ENTRY);
                entries.for_each(|entry| entry[FUN_ENTRY - 4..].fill(0));
            }
            hash.update(bytes);
        }
        hash.finalize().into()
    }
}
