//! The BIFs of the module `lists`.
//!
//! Most lists are short, and a trap would cost more than the work. So the commonest functions do a short
//! list here, and leave every other case, errors included, to the preemptible one in `trapline_builtins`.

use trapline_builtins::bif::lists;
use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::Raw;
use trapline_term::{TermRef, atoms};

use crate::vm::{Context, Fault, Result};

const SHORT_LIST: usize = 512;
const CELLS_PER_REDUCTION: usize = 16;

bifs! { "lists":
    "keyfind" / 3 => pure keyfind | sliced lists::keyfind,
    "keymember" / 3 => pure keymember | sliced lists::keymember,
    "keysearch" / 3 => computes lists::keysearch,
    "member" / 2 => pure member | sliced lists::member,
    "reverse" / 2 => plain reverse | sliced lists::reverse_2,
}

/// The first item that `is_wanted`, if that or the list's proper end comes soon.
#[inline]
pub(super) fn search<'h>(
    mut list: TermRef<'h>,
    mut is_wanted: impl FnMut(TermRef<'h>) -> bool,
) -> Result<'h, Option<TermRef<'h>>> {
    for seen in 0..SHORT_LIST {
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
