//! The module `unicode`.

use trapline_builtins::bif::unicode;
use trapline_builtins::slices::for_each;
use trapline_term::etf::BYTES_PER_FUEL;
use trapline_term::heap::Raw;
use trapline_term::{TermRef, atom};

use super::support::walk;
use crate::vm::{Context, Result};

/// A binary of so many bytes is checked in one go.
const SHORT: usize = 4096;

bifs! { "unicode":
    "bin_is_7bit" / 1 => computes is_ascii,
    "characters_to_binary" / 2 => builds to_binary,
    "characters_to_list" / 2 => builds to_list,
}

async fn is_ascii(term: TermRef<'_>) -> bool {
    let Some(bytes) = term.as_bytes() else { return false };
    let mut seen = 0;
    let chunks = bytes.chunks(BYTES_PER_FUEL).take_while(|chunk| chunk.is_ascii());
    for_each(&"bin_is_7bit", chunks, |chunk| seen += chunk.len()).await;
    seen == bytes.len()
}

/// The commonest argument by far, which needs no conversion.
fn as_short_utf8<'h>(data: TermRef<'h>, from: TermRef<'h>) -> Option<&'h str> {
    let is_utf8 = from == atom!("unicode") || from == atom!("utf8");
    (is_utf8 && data.as_bits()?.bytes.len() <= SHORT).then(|| data.as_str())?
}

async fn to_binary<'h>(cx: &mut Context<'h>, data: TermRef<'h>, from: TermRef<'h>) -> Result<'h> {
    match as_short_utf8(data, from) {
        Some(_) => Ok(data),
        None => Ok(cx.make(unicode::characters_to_binary_2(data, from).await?)),
    }
}

async fn to_list<'h>(cx: &mut Context<'h>, data: TermRef<'h>, from: TermRef<'h>) -> Result<'h> {
    Ok(match as_short_utf8(data, from) {
        Some(text) => {
            walk::list(&"characters_to_list", cx, text.chars().map(u32::from), TermRef::nil()).await
        }
        None => cx.make(unicode::characters_to_list_2(data, from).await?),
    })
}
