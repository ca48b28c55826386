//! The module `erlang`.

use flate2::Compression;
use md5::digest::common::hazmat::SerializableState;
use md5::{Digest, Md5};
use trapline_term::{Binary, Term, TermRef, View};

use super::{BifResult, bad_option, integer, tagged, value};
pub use crate::checksum::{adler32_combine, crc32_combine};
use crate::error::{Error, Result};
use crate::external::{self, Atoms};
use crate::iodata::sink::write_iodata;
use crate::lists::ListIter;
use crate::{checksum, iodata, lists};

const NO_CHECKSUM: &str = "a checksum is an unsigned integer of 32 bits";

/// `md5(IoData)`
pub async fn md5(data: TermRef<'_>) -> BifResult<'_> {
    value(Binary::copy_from_slice(&iodata::md5(data).await?))
}

/// `md5_init()`
pub fn md5_init<'h>() -> BifResult<'h> {
    value(Binary::copy_from_slice(&Md5::new().serialize()))
}

/// `md5_update(Context, IoData)`
pub async fn md5_update<'h>(context: TermRef<'h>, data: TermRef<'h>) -> BifResult<'h> {
    let md5 = write_iodata(&"md5", data, md5_context(context)?).await?;
    value(Binary::copy_from_slice(&md5.serialize()))
}

/// `md5_final(Context)`
pub fn md5_final(context: TermRef<'_>) -> BifResult<'_> {
    value(Binary::copy_from_slice(&md5_context(context)?.finalize()))
}

fn md5_context(context: TermRef<'_>) -> Result<Md5> {
    let state = context.as_bytes().and_then(|bytes| Md5::deserialize(bytes.try_into().ok()?).ok());
    state.ok_or(Error::badarg("this is no MD5 context"))
}

/// `crc32(IoData)`
pub async fn crc32_1(data: TermRef<'_>) -> BifResult<'_> {
    value(iodata::crc32(data).await?)
}

/// `crc32(SoFar, IoData)`
pub async fn crc32_2<'h>(so_far: TermRef<'h>, data: TermRef<'h>) -> BifResult<'h> {
    value(checksum::continue_crc32(integer(so_far, NO_CHECKSUM)?, data).await?)
}

/// `adler32(IoData)`
pub async fn adler32_1(data: TermRef<'_>) -> BifResult<'_> {
    value(iodata::adler32(data).await?)
}

/// `adler32(SoFar, IoData)`
pub async fn adler32_2<'h>(so_far: TermRef<'h>, data: TermRef<'h>) -> BifResult<'h> {
    value(checksum::continue_adler32(integer(so_far, NO_CHECKSUM)?, data).await?)
}

/// `length(List)`
pub async fn length(list: TermRef<'_>) -> BifResult<'_> {
    value(lists::length(list).await?)
}

/// `List ++ Tail`
pub async fn append<'h>(list: TermRef<'h>, tail: TermRef<'h>) -> BifResult<'h> {
    lists::appended(list, tail).await
}

/// `List -- Unwanted`
pub async fn subtract<'h>(list: TermRef<'h>, unwanted: TermRef<'h>) -> BifResult<'h> {
    lists::subtracted(list, unwanted).await
}

/// `iolist_size(IoData)`
pub async fn iolist_size(data: TermRef<'_>) -> BifResult<'_> {
    value(iodata::size(data).await?)
}

/// `iolist_to_binary(IoData)`
pub async fn iolist_to_binary(data: TermRef<'_>) -> BifResult<'_> {
    value(iodata::to_binary(data).await?)
}

/// `list_to_binary(IoList)`
pub async fn list_to_binary(list: TermRef<'_>) -> BifResult<'_> {
    let View::List(_) = list.view() else { return Err(Error::badarg("expected a list")) };
    iolist_to_binary(list).await
}

/// `binary_to_list(Binary)`
pub async fn binary_to_list_1(bytes: TermRef<'_>) -> BifResult<'_> {
    value(iodata::byte_list(binary(bytes)?).await)
}

/// `binary_to_list(Binary, First, Last)`, which counts from 1.
pub async fn binary_to_list_3<'h>(
    bytes: TermRef<'h>,
    first: TermRef<'h>,
    last: TermRef<'h>,
) -> BifResult<'h> {
    const OUTSIDE: &str = "the positions are not a range within the binary";

    let (bytes, first, last) = (binary(bytes)?, integer(first, OUTSIDE)?, integer(last, OUTSIDE)?);
    if !(1..=last).contains(&first) || last > bytes.len() {
        return Err(Error::badarg(OUTSIDE));
    }
    value(iodata::byte_list(&bytes[first - 1..last]).await)
}

/// `term_to_binary(Term)`
pub async fn term_to_binary_1(term: TermRef<'_>) -> BifResult<'_> {
    value(external::term_to_binary(term).await?)
}

/// `term_to_binary(Term, Options)`
pub async fn term_to_binary_2<'h>(term: TermRef<'h>, options: TermRef<'h>) -> BifResult<'h> {
    value(EncodeOptions::read(options).await?.apply(term).await?)
}

/// `term_to_iovec(Term)`
pub async fn term_to_iovec_1(term: TermRef<'_>) -> BifResult<'_> {
    term_to_iovec_2(term, TermRef::nil()).await
}

/// `term_to_iovec(Term, Options)`
pub async fn term_to_iovec_2<'h>(term: TermRef<'h>, options: TermRef<'h>) -> BifResult<'h> {
    value(Term::list([EncodeOptions::read(options).await?.apply(term).await?.into()]))
}

/// `external_size(Term)`
pub async fn external_size_1(term: TermRef<'_>) -> BifResult<'_> {
    external_size_2(term, TermRef::nil()).await
}

/// `external_size(Term, Options)`, which takes no account of compression.
pub async fn external_size_2<'h>(term: TermRef<'h>, options: TermRef<'h>) -> BifResult<'h> {
    value(external::size(term, EncodeOptions::read(options).await?.minor_version).await)
}

/// The options of `term_to_binary/2`.
struct EncodeOptions {
    level: Compression,
    minor_version: u8,
}

impl EncodeOptions {
    async fn read(options: TermRef<'_>) -> Result<Self> {
        let (mut level, mut minor_version) = (Compression::none(), external::MINOR_VERSION);
        let (mut is_deterministic, mut is_local) = (false, false);
        let read = |option| {
            let (tag, values) = tagged(option).ok_or_else(|| bad_option(option))?;
            match (tag, values.len(), values.first().and_then(|value| value.as_int())) {
                ("compressed", 0, _) => level = Compression::default(),
                ("compressed", 1, Some(n @ 0..=9)) => level = Compression::new(n as u32),
                ("minor_version", 1, Some(n @ 0..=2)) => minor_version = n as u8,
                // The usual encoding meets both of these.
                ("deterministic", 0, _) => is_deterministic = true,
                ("local", 0, _) => is_local = true,
                _ => return Err(bad_option(option)),
            }
            Ok(())
        };
        ListIter(options).try_for_each(&"term_to_binary", read).await?;
        if is_deterministic && is_local {
            return Err(Error::badarg("`deterministic` and `local` exclude each other"));
        }
        Ok(Self { level, minor_version })
    }

    async fn apply(self, term: TermRef<'_>) -> Result<Binary> {
        let plain = external::encode(term, self.minor_version).await?;
        Ok(match self.level.level() {
            0 => plain,
            _ => external::compress(plain, self.level).await,
        })
    }
}

/// `binary_to_term(Binary)`
pub async fn binary_to_term_1(bytes: TermRef<'_>) -> BifResult<'_> {
    value(external::binary_to_term(binary(bytes)?).await?)
}

/// `binary_to_term(Binary, Options)`
pub async fn binary_to_term_2<'h>(bytes: TermRef<'h>, options: TermRef<'h>) -> BifResult<'h> {
    let (mut atoms, mut wants_used) = (Atoms::Any, false);
    let read = |option| {
        match tagged(option) {
            Some(("safe", [])) => atoms = Atoms::Existing,
            Some(("used", [])) => wants_used = true,
            _ => return Err(bad_option(option)),
        }
        Ok(())
    };
    super::each_option(&"binary_to_term", options, read).await?;
    let (term, used) = external::decode(binary(bytes)?, atoms).await?;
    value(if wants_used { Term::tuple([term, used.into()]) } else { term })
}

fn binary(term: TermRef<'_>) -> Result<Binary> {
    term.to_binary().ok_or(Error::badarg("expected a binary"))
}
