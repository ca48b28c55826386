//! The module `maps`, and what its iterators rest on. Entries always come in the order of their keys.

mod sort;

use smallvec::SmallVec;
use trapline_builtins::guards::cost;
use trapline_builtins::slices::{TrapName, for_each};
use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::{LARGEST_LEAF, Raw};
use trapline_term::view::Map;
use trapline_term::{TermRef, atom, atoms};

use self::sort::Entry;
use super::support::walk;
use crate::vm::{Context, Fault, FromTerm, IntoTerm, Result};

/// How many entries an iterator is given at a time.
const BATCH: usize = 32;
/// Putting one entry into a map costs about as much as merging so many.
const MERGED_PER_PUT: usize = 32;

bifs! { "maps":
    "find" / 2 => plain find,
    "from_keys" / 2 => builds from_keys,
    "from_list" / 1 => builds from_list,
    "get" / 2 => plain get,
    "is_key" / 2 => plain is_key,
    "keys" / 1 => builds keys,
    "merge" / 2 => builds merge,
    "put" / 3 => plain put,
    "remove" / 2 => plain remove,
    "take" / 2 => plain take,
    "update" / 3 => plain update,
    "values" / 1 => builds values,
}

bifs! { "erts_internal":
    "map_next" / 3 => plain next | traps prepend_all,
}

#[inline]
fn open<'h>(cx: &mut Context<'h>, map: TermRef<'h>) -> Result<'h, Map<'h>> {
    map.as_map().ok_or_else(|| Fault::tagged(cx, atom!("badmap"), map))
}

#[inline]
fn look_up<'h>(
    cx: &mut Context<'h>,
    key: TermRef<'h>,
    map: TermRef<'h>,
) -> Result<'h, Option<TermRef<'h>>> {
    let map = open(cx, map)?;
    Ok(cost::comparing(|| map.get(key)))
}

fn get<'h>(cx: &mut Context<'h>, key: TermRef<'h>, map: TermRef<'h>) -> Result<'h> {
    look_up(cx, key, map)?.ok_or_else(|| Fault::tagged(cx, atom!("badkey"), key))
}

fn find<'h>(cx: &mut Context<'h>, key: TermRef<'h>, map: TermRef<'h>) -> Result<'h> {
    let value = look_up(cx, key, map)?;
    Ok(value.map_or(atoms::ERROR.into(), |value| cx.make((atoms::OK, value))))
}

fn is_key<'h>(cx: &mut Context<'h>, key: TermRef<'h>, map: TermRef<'h>) -> Result<'h, bool> {
    Ok(look_up(cx, key, map)?.is_some())
}

fn put<'h>(
    cx: &mut Context<'h>,
    key: TermRef<'h>,
    value: TermRef<'h>,
    map: TermRef<'h>,
) -> Result<'h> {
    let map = open(cx, map)?;
    Ok(cost::comparing(|| cx.heap.put(map, key, value)))
}

fn update<'h>(
    cx: &mut Context<'h>,
    key: TermRef<'h>,
    value: TermRef<'h>,
    map: TermRef<'h>,
) -> Result<'h> {
    get(cx, key, map)?;
    put(cx, key, value, map)
}

fn remove<'h>(cx: &mut Context<'h>, key: TermRef<'h>, map: TermRef<'h>) -> Result<'h> {
    let opened = open(cx, map)?;
    Ok(cost::comparing(|| cx.heap.remove(opened, key)).map_or(map, |(rest, _)| rest))
}

fn take<'h>(cx: &mut Context<'h>, key: TermRef<'h>, map: TermRef<'h>) -> Result<'h> {
    let map = open(cx, map)?;
    let taken = cost::comparing(|| cx.heap.remove(map, key));
    Ok(taken.map_or(atoms::ERROR.into(), |(rest, value)| cx.make((value, rest))))
}

async fn keys<'h>(cx: &mut Context<'h>, map: TermRef<'h>) -> Result<'h> {
    let keys = open(cx, map)?.iter().map(|(key, _)| key);
    Ok(list(&"keys", cx, keys, TermRef::nil()).await)
}

async fn values<'h>(cx: &mut Context<'h>, map: TermRef<'h>) -> Result<'h> {
    let values = open(cx, map)?.iter().map(|(_, value)| value);
    Ok(list(&"values", cx, values, TermRef::nil()).await)
}

/// A list of what can only be gone through forwards.
async fn list<'h, T: IntoTerm<'h> + Unpin>(
    name: TrapName,
    cx: &mut Context<'h>,
    items: impl Iterator<Item = T> + Unpin,
    tail: TermRef<'h>,
) -> TermRef<'h> {
    let mut all = SmallVec::<[T; 16]>::new();
    for_each(name, items, |item| all.push(item)).await;
    walk::list(name, cx, all.into_iter(), tail).await
}

async fn from_list<'h>(cx: &mut Context<'h>, list: TermRef<'h>) -> Result<'h> {
    collect(&"from_list", cx, list, |item| item.as_tuple()?.try_into().ok()).await
}

async fn from_keys<'h>(cx: &mut Context<'h>, keys: TermRef<'h>, value: TermRef<'h>) -> Result<'h> {
    collect(&"from_keys", cx, keys, |key| Some([key, value])).await
}

async fn collect<'h>(
    name: TrapName,
    cx: &mut Context<'h>,
    list: TermRef<'h>,
    entry: impl Fn(TermRef<'h>) -> Option<Entry<'h>>,
) -> Result<'h> {
    let mut entries = SmallVec::<[_; 16]>::new();
    walk::each(name, list, |item| entry(item).map(|entry| entries.push(entry))).await?;
    if entries.len() <= sort::RUN {
        reductions::spend(entries.len());
        return Ok(cx.heap.map(&mut entries));
    }
    Ok(from_sorted(name, cx, &sort::sorted(name, &entries).await).await)
}

async fn from_sorted<'h>(
    name: TrapName,
    cx: &mut Context<'h>,
    entries: &[Entry<'h>],
) -> TermRef<'h> {
    let mut leaves = SmallVec::<[_; 4]>::new();
    for_each(name, entries.chunks(LARGEST_LEAF), |chunk| {
        reductions::spend(1);
        leaves.push(cx.heap.leaf(chunk));
    })
    .await;
    cx.heap.join(&leaves)
}

fn entries<'h>(map: Map<'h>) -> impl Iterator<Item = Entry<'h>> + Send {
    map.iter().map(Entry::from)
}

async fn merge<'h>(cx: &mut Context<'h>, first: TermRef<'h>, second: TermRef<'h>) -> Result<'h> {
    const NAME: TrapName = &"merge";

    let (first, second) = (open(cx, first)?, open(cx, second)?);
    if first.term().is_same(second.term()) {
        return Ok(first.term());
    }
    let second_is_less = second.len() <= first.len();
    let (less, mut more) = if second_is_less { (second, first) } else { (first, second) };
    if less.len() > 1 + more.len() / MERGED_PER_PUT {
        let [first, second] = [first, second].map(entries);
        return Ok(from_sorted(NAME, cx, &sort::merged(NAME, first, second).await).await);
    }
    for_each(NAME, less.iter(), |(key, value)| {
        reductions::spend(1);
        if second_is_less || more.get(key).is_none() {
            more = cx.heap.put(more, key, value).as_map().expect("this is a map");
        }
    })
    .await;
    Ok(more.term())
}

/// The next entries as `{Key, Value, Next}`, which ends in `none` or in `[Path | Map]`. A path is how
/// many entries have been given, or the keys that haven't.
fn next<'h>(
    cx: &mut Context<'h>,
    path: TermRef<'h>,
    map: Map<'h>,
    mode: TermRef<'h>,
) -> Result<'h> {
    if mode != atom!("iterator") {
        return Err(if walk::is_list(mode) { Fault::Trap } else { Fault::Badarg });
    }
    let mut batch = SmallVec::<[_; BATCH]>::new();
    let rest = match usize::from_term(path) {
        Some(given) if given <= map.len() => {
            batch.extend(map.iter().skip(given).take(BATCH));
            Some(given + BATCH).filter(|&given| given < map.len()).map(|given| cx.make(given))
        }
        _ if path.is_nil() => None,
        _ => {
            let &[key, keys] = path.as_cell().ok_or(Fault::Badarg)?;
            batch.push((key, map.get(key).ok_or(Fault::Badarg)?));
            Some(keys).filter(|keys| !keys.is_nil())
        }
    };
    let end = rest.map_or(atom!("none").into(), |path| cx.heap.cons(path, map.term()));
    Ok(batch.into_iter().rfold(end, |next, (key, value)| cx.make((key, value, next))))
}

/// With a list for its mode, `map_next` puts the entries in front of that.
async fn prepend_all<'h>(
    cx: &mut Context<'h>,
    given: usize,
    map: Map<'h>,
    tail: TermRef<'h>,
) -> TermRef<'h> {
    list(&"to_list", cx, map.iter().skip(given), tail).await
}
