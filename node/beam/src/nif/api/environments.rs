//! Environments, exceptions, and the library that a call belongs to.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use trapline_term::heap::Raw;

use crate::nif::abi::{AnyEnv, CTerm, NO_TERM, Out, Pointer};
use crate::nif::env::Env;
use crate::nif::library::Hook;

const DELAY_HALT: c_int = 1;
const ON_HALT: c_int = 2;
const ON_UNLOAD_THREAD: c_int = 3;

pub(super) extern "C" fn enif_alloc_env() -> Box<Env<'static>> {
    Env::independent()
}

pub(super) extern "C" fn enif_free_env(env: Box<Env<'static>>) {
    // SAFETY: by the contract it is from `enif_alloc_env`.
    unsafe { env.free() }
}

pub(super) extern "C" fn enif_clear_env(env: &Env<'_>) {
    env.clear();
}

pub(super) extern "C" fn enif_make_copy(env: &Env<'_>, term: CTerm) -> CTerm {
    env.heap().copy(term).0
}

pub(super) extern "C" fn enif_make_badarg(env: &Env<'_>) -> CTerm {
    env.badarg()
}

pub(super) extern "C" fn enif_raise_exception(env: &Env<'_>, reason: CTerm) -> CTerm {
    env.raise(reason)
}

pub(super) extern "C" fn enif_is_exception(_: AnyEnv, term: CTerm) -> c_int {
    term.is_same(NO_TERM).into()
}

pub(super) extern "C" fn enif_has_pending_exception(env: &Env<'_>, reason: Out<CTerm>) -> c_int {
    reason.offer(env.exception.get())
}

pub(super) extern "C" fn enif_priv_data(env: &Env<'_>) -> Pointer {
    env.library.map_or(ptr::null_mut(), |library| library.private_data.load(Relaxed))
}

/// Each option can be set once, while the library loads.
pub(super) extern "C" fn trapline_set_option(
    env: Option<&Env<'_>>,
    option: c_int,
    hook: Option<Hook>,
) -> c_int {
    let is_set = match (env.and_then(|env| env.loading.and(env.library)), option, hook) {
        (Some(library), DELAY_HALT, _) => !library.delays_halt.swap(true, Relaxed),
        (Some(library), ON_HALT, Some(hook)) => library.on_halt.set(hook).is_ok(),
        (Some(library), ON_UNLOAD_THREAD, Some(hook)) => library.on_unload_thread.set(hook).is_ok(),
        _ => false,
    };
    if is_set { 0 } else { libc::EINVAL }
}
