//! Lists and tuples.

use std::ffi::{c_int, c_uint};

use trapline_term::View;
use trapline_term::heap::Raw;

use crate::nif::abi::{AnyEnv, Array, CTerm, Out};
use crate::nif::env::Env;

pub(super) extern "C" fn enif_is_list(_: AnyEnv, term: CTerm) -> c_int {
    (term.is_nil() || term.as_cell().is_some()).into()
}

pub(super) extern "C" fn enif_is_empty_list(_: AnyEnv, term: CTerm) -> c_int {
    term.is_nil().into()
}

pub(super) extern "C" fn enif_get_list_cell(
    _: AnyEnv,
    list: CTerm,
    head: Out<CTerm>,
    tail: Out<CTerm>,
) -> c_int {
    let Some(&[first, rest]) = list.as_cell() else { return 0 };
    head.set(first);
    tail.offer(Some(rest))
}

pub(super) extern "C" fn enif_get_list_length(_: AnyEnv, list: CTerm, out: Out<c_uint>) -> c_int {
    let View::List(mut items) = list.view() else { return 0 };
    out.offer(items.by_ref().count().try_into().ok().filter(|_| items.rest().is_nil()))
}

pub(super) extern "C" fn enif_make_list_cell(env: &Env<'_>, head: CTerm, tail: CTerm) -> CTerm {
    env.heap().cons(head, tail)
}

pub(super) extern "C" fn enif_make_list_from_array(
    env: &Env<'_>,
    items: Array<CTerm>,
    len: c_uint,
) -> CTerm {
    // SAFETY: `len` is the array's.
    env.make(unsafe { items.first(len as usize) })
}

pub(super) extern "C" fn enif_make_reverse_list(
    env: &Env<'_>,
    list: CTerm,
    out: Out<CTerm>,
) -> c_int {
    let prepend = |tail, head| env.heap().cons(head, tail);
    out.offer(list.as_list().map(|items| items.fold(CTerm::nil(), prepend)))
}

pub(super) extern "C" fn enif_is_tuple(_: AnyEnv, term: CTerm) -> c_int {
    term.as_tuple().is_some().into()
}

pub(super) extern "C" fn enif_get_tuple(
    _: AnyEnv,
    term: CTerm,
    size: Out<c_int>,
    items: Out<*const CTerm>,
) -> c_int {
    let Some(elements) = term.as_tuple() else { return 0 };
    size.set(elements.len() as c_int);
    items.offer(Some(elements.as_ptr()))
}

pub(super) extern "C" fn enif_make_tuple_from_array(
    env: &Env<'_>,
    items: Array<CTerm>,
    len: c_uint,
) -> CTerm {
    // SAFETY: `len` is the array's.
    env.heap().tuple(unsafe { items.first(len as usize) })
}
