//! The built-ins whose work grows with their input, which Rust processes have too.
//!
//! Most lists are short, and a trap would cost more than the work. So the commonest functions do a
//! short list themselves, and leave every other case, errors included, to the built-in.

use smallvec::SmallVec;
use trapline_builtins::bif::{self, erlang, lists, re};
use trapline_runtime::internal::reductions;
use trapline_term::heap::Raw;
use trapline_term::{TermRef, atoms};

use crate::native::{Context, Fault, Result};

const SHORT: usize = 512;
const CELLS_PER_REDUCTION: usize = 16;

natives! { "erlang":
    "++" / 2 => plain append | sliced erlang::append,
    "--" / 2 => computes erlang::subtract,
    "adler32" / 1 => computes erlang::adler32_1,
    "adler32" / 2 => computes erlang::adler32_2,
    "adler32_combine" / 3 => pure erlang::adler32_combine,
    "append" / 2 => plain append | sliced erlang::append,
    "binary_to_list" / 3 => computes erlang::binary_to_list_3,
    "binary_to_term" / 1 => computes erlang::binary_to_term_1,
    "binary_to_term" / 2 => computes erlang::binary_to_term_2,
    "crc32" / 1 => computes erlang::crc32_1,
    "crc32" / 2 => computes erlang::crc32_2,
    "crc32_combine" / 3 => pure erlang::crc32_combine,
    "external_size" / 1 => computes erlang::external_size_1,
    "external_size" / 2 => computes erlang::external_size_2,
    "length" / 1 => sliced erlang::length,
    "md5" / 1 => computes erlang::md5,
    "md5_final" / 1 => pure erlang::md5_final,
    "md5_init" / 0 => pure erlang::md5_init,
    "md5_update" / 2 => computes erlang::md5_update,
    "subtract" / 2 => computes erlang::subtract,
    "term_to_binary" / 1 => computes erlang::term_to_binary_1,
    "term_to_binary" / 2 => computes erlang::term_to_binary_2,
    "term_to_iovec" / 1 => computes erlang::term_to_iovec_1,
    "term_to_iovec" / 2 => computes erlang::term_to_iovec_2,
}

natives! { "lists":
    "keyfind" / 3 => pure keyfind | sliced lists::keyfind,
    "keymember" / 3 => pure keymember | sliced lists::keymember,
    "keysearch" / 3 => computes lists::keysearch,
    "member" / 2 => pure member | sliced lists::member,
    "reverse" / 2 => plain reverse | sliced lists::reverse_2,
}

natives! { "re":
    "compile" / 1 => sliced re::compile_1,
    "compile" / 2 => sliced re::compile_2,
    "import" / 1 => sliced re::import,
    "inspect" / 2 => sliced re::inspect,
    "internal_run" / 4 => sliced run_again,
    "run" / 2 => sliced re::run_2,
    "run" / 3 => sliced re::run_3,
    "version" / 0 => pure re::version,
}

/// The first item that `is_wanted`, if that or the list's proper end comes soon.
#[inline]
fn search<'h>(
    mut list: TermRef<'h>,
    mut is_wanted: impl FnMut(TermRef<'h>) -> bool,
) -> Result<'h, Option<TermRef<'h>>> {
    for seen in 0..SHORT {
        let found = match list.as_cell() {
            Some(&[head, _]) if is_wanted(head) => Some(head),
            Some(&[_, tail]) => {
                list = tail;
                continue;
            }
            None if list.is_nil() => None,
            None => break,
        };
        reductions::spend(seen / CELLS_PER_REDUCTION);
        return Ok(found);
    }
    Err(Fault::Trap)
}

/// Whether comparing with it takes next to no time.
fn is_tiny(term: TermRef<'_>) -> bool {
    let is_flat =
        |parts: &[TermRef<'_>]| parts.len() <= 8 && parts.iter().all(|part| part.is_simple());
    term.is_simple() || term.is_pid() || term.as_tuple().is_some_and(is_flat)
}

fn append<'h>(cx: &mut Context<'h>, list: TermRef<'h>, tail: TermRef<'h>) -> Result<'h> {
    let mut items = SmallVec::<[_; 32]>::new();
    search(list, |item| {
        items.push(item);
        false
    })?;
    Ok(cx.heap.list(items, tail))
}

fn reverse<'h>(cx: &mut Context<'h>, list: TermRef<'h>, mut tail: TermRef<'h>) -> Result<'h> {
    search(list, |item| {
        tail = cx.heap.cons(item, tail);
        false
    })?;
    Ok(tail)
}

fn member<'h>(wanted: TermRef<'h>, list: TermRef<'h>) -> Result<'h, bool> {
    if is_tiny(wanted) {
        Ok(search(list, |item| item == wanted)?.is_some())
    } else {
        Err(Fault::Trap)
    }
}

fn keyfind<'h>(key: TermRef<'h>, position: TermRef<'h>, list: TermRef<'h>) -> Result<'h> {
    let Some(position @ 1..) = position.as_small().filter(|_| is_tiny(key)) else {
        return Err(Fault::Trap);
    };
    let is_key = |other: &TermRef<'h>| {
        other.is_same(key) || key.as_atom().is_none() && other.compare(key).is_eq()
    };
    let has_key = |item: TermRef<'h>| {
        item.as_tuple().and_then(|all| all.get(position as usize - 1)).is_some_and(is_key)
    };
    Ok(search(list, has_key)?.unwrap_or(atoms::FALSE.into()))
}

fn keymember<'h>(key: TermRef<'h>, position: TermRef<'h>, list: TermRef<'h>) -> Result<'h, bool> {
    Ok(keyfind(key, position, list)? != atoms::FALSE)
}

/// OTP skips the check of the subject's encoding unless `_is_first`. Here, safety rests on it.
async fn run_again<'h>(
    subject: TermRef<'h>,
    pattern: TermRef<'h>,
    options: TermRef<'h>,
    _is_first: bool,
) -> bif::BifResult<'h> {
    re::run_3(subject, pattern, options).await
}
