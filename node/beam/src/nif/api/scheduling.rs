//! Long work: time slices, rescheduling, and the kinds of thread.

use std::ffi::{c_int, c_uint};

use trapline_runtime::internal::beam::reductions;

use super::text::atom_of;
use crate::nif::abi::{Array, CTerm, NO_TERM, NifFn, Text};
use crate::nif::call::{Nif, Scheduled};
use crate::nif::env::Env;
use crate::nif::pool::ThreadType;

pub(super) extern "C" fn enif_thread_type() -> ThreadType {
    ThreadType::current()
}

/// Says whether the NIF should return, so that its process can give way.
pub(super) extern "C" fn enif_consume_timeslice(env: &Env<'_>, percent: c_int) -> c_int {
    // Only the running process has a slice, so a dirty NIF and a `load` callback have none.
    let Some(process) = env.process.filter(|it| it.header.is_current()) else { return 0 };
    let slice = process.core().settings.reductions.get() as usize;
    reductions::spend(slice.div_ceil(100) * percent.clamp(1, 100) as usize);
    (!reductions::remain()).into()
}

pub(super) extern "C" fn enif_schedule_nif(
    env: &Env<'_>,
    name: Text,
    flags: c_uint,
    code: NifFn,
    count: c_int,
    args: Array<CTerm>,
) -> CTerm {
    let (Some(_), Some(nif), Ok(count)) =
        (atom_of(name.bytes()), Nif::new(code, flags), u8::try_from(count))
    else {
        return env.badarg();
    };
    // SAFETY: `count` is that of the arguments.
    let args = unsafe { args.first(count.into()) }.to_vec();
    env.scheduled.set(Some(Box::new(Scheduled { nif, args })));
    NO_TERM
}
