//! Integers and floats.

use std::ffi::{c_int, c_uint};

use trapline_term::View;
use trapline_term::heap::Raw;

use crate::nif::abi::{AnyEnv, CTerm, NO_TERM, Out};
use crate::nif::env::Env;

fn integer<T: TryFrom<i128>>(term: CTerm) -> Option<T> {
    let value = match term.view() {
        View::Int(value) => value.into(),
        View::BigInt(value) => value.to_i128()?,
        _ => return None,
    };
    value.try_into().ok()
}

pub(super) extern "C" fn enif_is_number(_: AnyEnv, term: CTerm) -> c_int {
    matches!(term.view(), View::Int(_) | View::BigInt(_) | View::Float(_)).into()
}

pub(super) extern "C" fn enif_get_int(_: AnyEnv, term: CTerm, out: Out<c_int>) -> c_int {
    out.offer(integer(term))
}

pub(super) extern "C" fn enif_get_uint(_: AnyEnv, term: CTerm, out: Out<c_uint>) -> c_int {
    out.offer(integer(term))
}

pub(super) extern "C" fn enif_get_long(_: AnyEnv, term: CTerm, out: Out<i64>) -> c_int {
    out.offer(integer(term))
}

pub(super) extern "C" fn enif_get_ulong(_: AnyEnv, term: CTerm, out: Out<u64>) -> c_int {
    out.offer(integer(term))
}

pub(super) extern "C" fn enif_get_double(_: AnyEnv, term: CTerm, out: Out<f64>) -> c_int {
    out.offer(term.as_float())
}

pub(super) extern "C" fn enif_make_int(_: AnyEnv, value: c_int) -> CTerm {
    value.into()
}

pub(super) extern "C" fn enif_make_uint(_: AnyEnv, value: c_uint) -> CTerm {
    value.into()
}

pub(super) extern "C" fn enif_make_long(env: Option<&Env<'_>>, value: i64) -> CTerm {
    CTerm::from_small(value).or_else(|| Some(env?.make(value))).unwrap_or(NO_TERM)
}

pub(super) extern "C" fn enif_make_ulong(env: Option<&Env<'_>>, value: u64) -> CTerm {
    match value.try_into() {
        Ok(value) => enif_make_long(env, value),
        Err(_) => env.map_or(NO_TERM, |env| env.make(value)),
    }
}

pub(super) extern "C" fn enif_make_double(env: &Env<'_>, value: f64) -> CTerm {
    env.heap().float(value).unwrap_or_else(|| env.badarg())
}
