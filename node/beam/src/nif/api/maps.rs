//! Maps and their iterators.

use std::ffi::c_int;

use crate::nif::abi::{AnyEnv, Array, CTerm, Out};
use crate::nif::env::Env;

const FIRST: c_int = 1;
const LAST: c_int = 2;

/// The start of an `ErlNifMapIterator`.
#[repr(C)]
pub(super) struct MapIterator {
    map: CTerm,
    len: usize,
    /// Entries count from 1. The head is at 0, and the tail behind the last.
    position: usize,
}

pub(super) extern "C" fn enif_is_map(_: AnyEnv, term: CTerm) -> c_int {
    term.as_map().is_some().into()
}

pub(super) extern "C" fn enif_get_map_size(_: AnyEnv, map: CTerm, out: Out<usize>) -> c_int {
    out.offer(map.as_map().map(|map| map.len()))
}

pub(super) extern "C" fn enif_get_map_value(
    _: AnyEnv,
    map: CTerm,
    key: CTerm,
    out: Out<CTerm>,
) -> c_int {
    out.offer(map.as_map().and_then(|map| map.get(key)))
}

pub(super) extern "C" fn enif_make_new_map(env: &Env<'_>) -> CTerm {
    env.heap().map(&mut [])
}

pub(super) extern "C" fn enif_make_map_from_arrays(
    env: &Env<'_>,
    keys: Array<CTerm>,
    values: Array<CTerm>,
    len: usize,
    out: Out<CTerm>,
) -> c_int {
    // SAFETY: `len` is that of both arrays.
    let pairs = unsafe { keys.first(len).iter().zip(values.first(len)) };
    let map = env.heap().map(&mut Vec::from_iter(pairs.map(|(&key, &value)| [key, value])));
    let has_no_duplicates = map.as_map().is_some_and(|map| map.len() == len);
    out.offer(has_no_duplicates.then_some(map))
}

pub(super) extern "C" fn enif_make_map_put(
    env: &Env<'_>,
    map: CTerm,
    key: CTerm,
    value: CTerm,
    out: Out<CTerm>,
) -> c_int {
    out.offer(map.as_map().map(|map| env.heap().put(map, key, value)))
}

pub(super) extern "C" fn enif_make_map_update(
    env: &Env<'_>,
    map: CTerm,
    key: CTerm,
    value: CTerm,
    out: Out<CTerm>,
) -> c_int {
    let map = map.as_map().filter(|map| map.get(key).is_some());
    out.offer(map.map(|map| env.heap().put(map, key, value)))
}

pub(super) extern "C" fn enif_make_map_remove(
    env: &Env<'_>,
    term: CTerm,
    key: CTerm,
    out: Out<CTerm>,
) -> c_int {
    out.offer(term.as_map().map(|map| env.heap().remove(map, key).map_or(term, |(rest, _)| rest)))
}

pub(super) extern "C" fn enif_map_iterator_create(
    _: AnyEnv,
    map: CTerm,
    out: Out<MapIterator>,
    start: c_int,
) -> c_int {
    let len = map.as_map().map(|map| map.len()).filter(|_| matches!(start, FIRST | LAST));
    out.offer(len.map(|len| MapIterator {
        map,
        len,
        position: if start == LAST { len } else { 1 },
    }))
}

/// An iterator holds no memory.
pub(super) extern "C" fn enif_map_iterator_destroy(_: AnyEnv, _: &MapIterator) {}

pub(super) extern "C" fn enif_map_iterator_is_head(_: AnyEnv, it: &MapIterator) -> c_int {
    (it.len == 0 || it.position == 0).into()
}

pub(super) extern "C" fn enif_map_iterator_is_tail(_: AnyEnv, it: &MapIterator) -> c_int {
    (it.len == 0 || it.position > it.len).into()
}

pub(super) extern "C" fn enif_map_iterator_next(_: AnyEnv, it: &mut MapIterator) -> c_int {
    it.position = it.position.min(it.len) + 1;
    (it.position <= it.len).into()
}

pub(super) extern "C" fn enif_map_iterator_prev(_: AnyEnv, it: &mut MapIterator) -> c_int {
    it.position = it.position.saturating_sub(1);
    (it.position > 0).into()
}

pub(super) extern "C" fn enif_map_iterator_get_pair(
    _: AnyEnv,
    it: &MapIterator,
    key: Out<CTerm>,
    value: Out<CTerm>,
) -> c_int {
    let entry = || it.map.as_map()?.iter().nth(it.position.checked_sub(1)?);
    value.offer(entry().inspect(|entry| key.set(entry.0)).map(|entry| entry.1))
}
