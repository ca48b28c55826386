//! The module `unicode`.

use trapline_term::{Term, TermRef, atom, atoms};

use super::{BifResult, tagged, value};
use crate::error::{Error, Result};
use crate::unicode::{self, Encoding, End};

/// `characters_to_list(CharData)`
pub async fn characters_to_list_1(data: TermRef<'_>) -> BifResult<'_> {
    characters_to_list_2(data, atom!("unicode").into()).await
}

/// `characters_to_list(CharData, From)`
pub async fn characters_to_list_2<'h>(data: TermRef<'h>, from: TermRef<'h>) -> BifResult<'h> {
    to_result(unicode::to_list(data, encoding(from)?).await?)
}

/// `characters_to_binary(CharData)`
pub async fn characters_to_binary_1(data: TermRef<'_>) -> BifResult<'_> {
    characters_to_binary_2(data, atom!("unicode").into()).await
}

/// `characters_to_binary(CharData, From)`
pub async fn characters_to_binary_2<'h>(data: TermRef<'h>, from: TermRef<'h>) -> BifResult<'h> {
    characters_to_binary_3(data, from, atom!("unicode").into()).await
}

/// `characters_to_binary(CharData, From, To)`
pub async fn characters_to_binary_3<'h>(
    data: TermRef<'h>,
    from: TermRef<'h>,
    to: TermRef<'h>,
) -> BifResult<'h> {
    to_result(unicode::to_binary(data, encoding(from)?, encoding(to)?).await?)
}

/// What was converted, in an `error` or `incomplete` tuple if that is not all.
pub(super) fn to_result((converted, end): (impl Into<Term>, End<'_>)) -> BifResult<'_> {
    match end {
        End::Complete => value(converted),
        End::Incomplete(rest) => {
            value(Term::tuple([atom!("incomplete").into(), converted.into(), rest.into()]))
        }
        End::Invalid(mut result) => {
            result.push(atoms::ERROR.into());
            result.swap();
            result.push_new(converted);
            result.swap();
            result.tuple(3);
            Ok(*result)
        }
    }
}

fn encoding(term: TermRef<'_>) -> Result<Encoding> {
    let name = match tagged(term) {
        Some((name, [])) => Some((name, None)),
        Some((name, &[order])) => order.as_atom().map(|order| (name, Some(order.as_str()))),
        _ => None,
    };
    Ok(match name {
        Some(("unicode" | "utf8", None)) => Encoding::Utf8,
        Some(("latin1", None)) => Encoding::Latin1,
        Some(("utf16", None | Some("big"))) => Encoding::Utf16Big,
        Some(("utf16", Some("little"))) => Encoding::Utf16Little,
        Some(("utf32", None | Some("big"))) => Encoding::Utf32Big,
        Some(("utf32", Some("little"))) => Encoding::Utf32Little,
        _ => return Err(Error::badarg(format!("{term:.60} is not an encoding"))),
    })
}
