//! The module `lists`.

use trapline_term::heap::TermBuilder;
use trapline_term::view::List;
use trapline_term::{TermRef, View, atom, atoms};

use super::{BifResult, integer, value};
use crate::error::{Error, Result};
use crate::lists;

/// `member(Wanted, List)`
pub async fn member<'h>(wanted: TermRef<'h>, list: TermRef<'h>) -> BifResult<'h> {
    value(lists::member(wanted, list).await?)
}

/// `keyfind(Key, N, List)`
pub async fn keyfind<'h>(key: TermRef<'h>, n: TermRef<'h>, list: TermRef<'h>) -> BifResult<'h> {
    Ok(lists::keyfind(key, position(n)?, list).await?.unwrap_or(atoms::FALSE.into()).into())
}

/// `keymember(Key, N, List)`
pub async fn keymember<'h>(key: TermRef<'h>, n: TermRef<'h>, list: TermRef<'h>) -> BifResult<'h> {
    value(lists::keymember(key, position(n)?, list).await?)
}

/// `keysearch(Key, N, List)`
pub async fn keysearch<'h>(key: TermRef<'h>, n: TermRef<'h>, list: TermRef<'h>) -> BifResult<'h> {
    let Some(tuple) = lists::keyfind(key, position(n)?, list).await? else { return value(false) };
    let mut found = TermBuilder::from(TermRef::from(atom!("value")));
    found.push(tuple);
    found.tuple(2);
    Ok(found)
}

/// `reverse(List)`
pub async fn reverse_1(list: TermRef<'_>) -> BifResult<'_> {
    // OTP matches the first two cells in Erlang, and leaves the rest to `reverse/2`.
    let starts_well = |mut cells: List<'_>| cells.nth(1).is_some() || cells.rest().is_nil();
    if !matches!(list.view(), View::List(cells) if starts_well(cells.clone())) {
        return Err(Error::function_clause("expected a proper list"));
    }
    lists::reversed(list, TermRef::nil()).await
}

/// `reverse(List, Tail)`
pub async fn reverse_2<'h>(list: TermRef<'h>, tail: TermRef<'h>) -> BifResult<'h> {
    lists::reversed(list, tail).await
}

fn position(n: TermRef<'_>) -> Result<usize> {
    const WHAT: &str = "a position is a small positive integer";
    const MAX_SMALL_INTEGER: usize = (1 << 59) - 1;

    Some(integer(n, WHAT)?).filter(|&n| n <= MAX_SMALL_INTEGER).ok_or(Error::badarg(WHAT))
}
