//! Erlang's lists.
//!
//! An argument is a `&Term`, a [`TermRef`], an atom or a small integer. A list that doesn't end in
//! `[]` is a `badarg` once a function gets to its end. A function that makes a list copies the
//! elements into it.

mod iter;
mod multiset;

use std::ops::ControlFlow::{self, Break, Continue};
use std::task::{Poll, ready};

use trapline_term::heap::TermBuilder;
use trapline_term::{Equality, Term, TermRef};

pub(crate) use self::iter::ListIter;
use self::multiset::{Lookup, Multiset};
use crate::error::{Error, Result};
use crate::slices::{TrapName, detach, in_slices, list_of};

/// The number of elements: Erlang's `length/1`.
pub async fn length<'h>(list: impl Into<TermRef<'h>>) -> Result<usize, Error> {
    ListIter(list.into()).count(&"length").await
}

/// Whether an element is exactly `wanted`, so that `1` is not `1.0`: Erlang's `lists:member/2`.
pub async fn member<'h>(
    wanted: impl Into<TermRef<'h>>,
    list: impl Into<TermRef<'h>>,
) -> Result<bool, Error> {
    let wanted = wanted.into();
    Ok(find(&"member", list.into(), |item| Some(Equality::exact(item, wanted))).await?.is_some())
}

/// The first tuple whose element at `position` compares equal to `key`, so that `1` is `1.0`:
/// Erlang's `lists:keyfind/3` and `lists:keysearch/3`. Positions count from 1, as they do there.
pub async fn keyfind<'h: 'k, 'k>(
    key: impl Into<TermRef<'k>>,
    position: usize,
    list: impl Into<TermRef<'h>>,
) -> Result<Option<TermRef<'h>>, Error> {
    let index = position.checked_sub(1).ok_or(Error::badarg("positions count from 1"))?;
    let key = key.into();
    let test = |item: TermRef<'h>| Some(Equality::arithmetic(*item.as_tuple()?.get(index)?, key));
    find(&"keyfind", list.into(), test).await
}

/// Whether [`keyfind`] finds a tuple: Erlang's `lists:keymember/3`.
pub async fn keymember<'h>(
    key: impl Into<TermRef<'h>>,
    position: usize,
    list: impl Into<TermRef<'h>>,
) -> Result<bool, Error> {
    Ok(keyfind(key.into(), position, list.into()).await?.is_some())
}

/// The elements from last to first: Erlang's `lists:reverse/1`.
pub async fn reverse<'h>(list: impl Into<TermRef<'h>>) -> Result<Term, Error> {
    Ok(detach(reversed(list.into(), TermRef::nil()).await?).await)
}

/// The elements of `list`, followed by `tail`: Erlang's `++`.
pub async fn append<'h>(
    list: impl Into<TermRef<'h>>,
    tail: impl Into<TermRef<'h>>,
) -> Result<Term, Error> {
    Ok(detach(appended(list.into(), tail.into()).await?).await)
}

/// `list` without the first occurrence of each element of `unwanted`: Erlang's `--`. The cost is
/// linear in the size of both.
pub async fn subtract<'h>(
    list: impl Into<TermRef<'h>>,
    unwanted: impl Into<TermRef<'h>>,
) -> Result<Term, Error> {
    Ok(detach(subtracted(list.into(), unwanted.into()).await?).await)
}

/// The first item that passes the test which `test` makes for it.
async fn find<'h, 'k>(
    name: TrapName,
    list: TermRef<'h>,
    test: impl Fn(TermRef<'h>) -> Option<Equality<'k>>,
) -> Result<Option<TermRef<'h>>> {
    let (mut items, mut candidate) = (ListIter(list), None::<(_, Equality<'k>)>);
    let step = move |fuel: &mut usize| loop {
        if let Some((item, equality)) = &mut candidate
            && ready!(equality.step(fuel))
        {
            return Poll::Ready(Ok(Some(*item)));
        }
        candidate = None;
        let Some(item) = ready!(items.next(fuel))? else { return Poll::Ready(Ok(None)) };
        candidate = test(item).map(|equality| (item, equality));
    };
    in_slices(name, step).await
}

pub(crate) async fn reversed<'h>(list: TermRef<'h>, tail: TermRef<'h>) -> Result<TermBuilder<'h>> {
    let mut result = TermBuilder::from(tail);
    let prepend = |item| {
        result.push(item);
        result.prepend();
    };
    ListIter(list).for_each(&"reverse", prepend).await?;
    Ok(result)
}

pub(crate) async fn appended<'h>(list: TermRef<'h>, tail: TermRef<'h>) -> Result<TermBuilder<'h>> {
    const NAME: TrapName = &"append";

    let mut items = Vec::new();
    ListIter(list).for_each(NAME, |item| items.push(item)).await?;
    Ok(list_of(NAME, items.into_iter(), tail).await)
}

pub(crate) async fn subtracted<'h>(
    list: TermRef<'h>,
    unwanted: TermRef<'h>,
) -> Result<TermBuilder<'h>> {
    const NAME: TrapName = &"subtract";

    /// Looks each item up in the set, and calls `visit` until it is done with that item. Returns the
    /// rest of the list as soon as `visit` has said that it wants no more.
    async fn look_up<'h>(
        list: TermRef<'h>,
        set: &mut Multiset<'h>,
        mut visit: impl FnMut(&mut Multiset<'h>, &mut Lookup<'h>, &mut usize) -> Poll<ControlFlow<()>>,
    ) -> Result<TermRef<'h>> {
        let (mut items, mut current) = (ListIter(list), None);
        let step = |fuel: &mut usize| loop {
            if let Some(lookup) = &mut current {
                if ready!(visit(set, lookup, fuel)).is_break() {
                    return Poll::Ready(Ok(items.0));
                }
                current = None;
            }
            let Some(item) = ready!(items.next(fuel))? else { return Poll::Ready(Ok(items.0)) };
            current = Some(set.look_up(item));
        };
        in_slices(NAME, step).await
    }

    let mut left = ListIter(unwanted).count(NAME).await?;
    let (mut set, mut kept) = (Multiset::with_capacity(left), Vec::new());
    look_up(unwanted, &mut set, |set, lookup, fuel| set.add(lookup, fuel).map(Continue)).await?;
    let rest = look_up(list, &mut set, |set, lookup, fuel| {
        match ready!(set.take(lookup, fuel)) {
            true => left -= 1,
            false => kept.push(lookup.term),
        }
        Poll::Ready(if left == 0 { Break(()) } else { Continue(()) })
    })
    .await?;
    // What follows the last unwanted item is shared, and needs only to be a proper list.
    ListIter(rest).count(NAME).await?;
    Ok(list_of(NAME, kept.into_iter(), rest).await)
}
