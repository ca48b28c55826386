//! Iodata: a binary, or a list of bytes, binaries and such lists, whose tail may be a binary.
//!
//! Any other term is a `badarg`.

pub(crate) mod iter;
pub(crate) mod sink;

use std::task::{Poll, ready};

use md5::{Digest, Md5};
use trapline_term::{Binary, Term, TermRef};

use self::iter::{IoDataIter, Leaf};
use self::sink::{byte, write_iodata};
use crate::checksum;
use crate::error::{Error, Result};
use crate::slices::{TrapName, detach, in_slices, list_of};

/// The number of bytes: Erlang's `iolist_size/1`.
pub async fn size<'h>(data: impl Into<TermRef<'h>>) -> Result<usize, Error> {
    count(&"iolist_size", data.into()).await
}

/// The bytes in one piece: Erlang's `iolist_to_binary/1` and `list_to_binary/1`.
pub async fn to_binary<'h>(data: impl Into<TermRef<'h>>) -> Result<Binary, Error> {
    const NAME: TrapName = &"iolist_to_binary";

    let data = data.into();
    if let Some(binary) = data.to_binary() {
        return Ok(binary);
    }
    // A small term can name one large binary many times.
    let (size, mut bytes) = (count(NAME, data).await?, Vec::new());
    if bytes.try_reserve_exact(size).is_err() {
        return Err(Error::system_limit(format!("no memory for a binary of {size} bytes")));
    }
    Ok(write_iodata(NAME, data, bytes).await?.into())
}

/// A list with an integer for each byte: Erlang's `binary_to_list/1`.
pub async fn byte_list(bytes: impl AsRef<[u8]>) -> Term {
    detach(list_of(&"binary_to_list", bytes.as_ref().iter().copied(), TermRef::nil()).await).await
}

/// [`md5`](crate::md5) of the bytes, without gathering them.
pub async fn md5<'h>(data: impl Into<TermRef<'h>>) -> Result<[u8; 16], Error> {
    Ok(write_iodata(&"md5", data.into(), Md5::new()).await?.finalize().into())
}

/// [`crc32`](crate::crc32) of the bytes, without gathering them.
pub async fn crc32<'h>(data: impl Into<TermRef<'h>>) -> Result<u32, Error> {
    checksum::continue_crc32(0, data.into()).await
}

/// [`adler32`](crate::adler32) of the bytes, without gathering them.
pub async fn adler32<'h>(data: impl Into<TermRef<'h>>) -> Result<u32, Error> {
    checksum::continue_adler32(1, data.into()).await
}

async fn count(name: TrapName, data: TermRef<'_>) -> Result<usize> {
    let (mut iter, mut size) = (IoDataIter::of(data), 0_usize);
    let step = |fuel: &mut usize| loop {
        size = size.saturating_add(match ready!(iter.next(fuel))? {
            Some(Leaf::Binary(_, bytes)) => bytes.len(),
            Some(Leaf::Integer(integer)) => byte(integer).map(|_| 1)?,
            None => return Poll::Ready(Ok(size)),
        });
    };
    in_slices(name, step).await
}
