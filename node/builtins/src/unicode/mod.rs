//! Erlang's chardata: a binary, or a list of code points, binaries and such lists, whose tail may
//! be a binary. A character may be split between binaries.

mod encoding;
mod read;

use trapline_term::{Binary, Term, TermRef};

pub use self::encoding::Encoding;
pub(crate) use self::read::End;
use self::read::read;
use crate::error::{Error, Result};
use crate::slices::{TrapName, detach, list_of};

/// Why not all of the data became a `T`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConvertError<T> {
    /// Something is no character in one of the encodings: Erlang's `{error, Converted, Rest}`.
    #[error("an invalid character, at the start of {rest:.60}")]
    #[non_exhaustive]
    Invalid {
        /// The characters before it.
        converted: T,
        /// The chardata from there on.
        rest: Term,
    },
    /// The data ends inside a character: Erlang's `{incomplete, Converted, Rest}`.
    #[error("the data ends in the middle of a character")]
    #[non_exhaustive]
    Incomplete {
        /// The characters before it.
        converted: T,
        /// Its bytes so far, to put in front of the data that comes next.
        rest: Binary,
    },
    /// The term isn't chardata.
    #[error(transparent)]
    Argument(#[from] Error),
}

/// The code points of `data`, whose binaries are in the encoding `from`: Erlang's
/// `unicode:characters_to_list/2`.
pub async fn characters_to_list<'h>(
    data: impl Into<TermRef<'h>>,
    from: Encoding,
) -> Result<Term, ConvertError<Term>> {
    whole(to_list(data.into(), from).await?).await
}

/// `data`, whose binaries are in the encoding `from`, as one binary in the encoding `to`: Erlang's
/// `unicode:characters_to_binary/3`.
pub async fn characters_to_binary<'h>(
    data: impl Into<TermRef<'h>>,
    from: Encoding,
    to: Encoding,
) -> Result<Binary, ConvertError<Binary>> {
    whole(to_binary(data.into(), from, to).await?).await
}

async fn whole<T>((converted, end): (T, End<'_>)) -> Result<T, ConvertError<T>> {
    match end {
        End::Complete => Ok(converted),
        End::Incomplete(rest) => Err(ConvertError::Incomplete { converted, rest }),
        End::Invalid(rest) => Err(ConvertError::Invalid { converted, rest: detach(*rest).await }),
    }
}

pub(crate) async fn to_list(data: TermRef<'_>, from: Encoding) -> Result<(Term, End<'_>)> {
    const NAME: TrapName = &"characters_to_list";

    let mut chars = Vec::new();
    let end = read(NAME, data, (from, Encoding::Utf8), |c| chars.push(u32::from(c))).await?;
    Ok((detach(list_of(NAME, chars.into_iter(), TermRef::nil()).await).await, end))
}

pub(crate) async fn to_binary(
    data: TermRef<'_>,
    from: Encoding,
    to: Encoding,
) -> Result<(Binary, End<'_>)> {
    let mut bytes = Vec::new();
    let end = read(&"characters_to_binary", data, (from, to), |c| to.encode(c, &mut bytes)).await?;
    Ok((bytes.into(), end))
}
