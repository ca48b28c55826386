//! Clocks, environment variables, facts about the node, and other shared libraries.

use std::any::Any;
use std::ffi::{CString, OsStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::{Arc, OnceLock};

use rustix::time::{ClockId, clock_gettime};
use trapline_builtins::functions::interpreter;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::core;

use crate::bif::shared::{Environment, offset_at, split, unique_timestamp, versions};
use crate::nif::abi::{CTerm, Out, Pointer, Text, VERSION};
use crate::nif::dylib::Dylib;
use crate::nif::env::{Env, node_of};
use crate::vm::Beam;

/// `ERL_NIF_TIME_ERROR`.
const NO_TIME: i64 = i64::MIN;
/// By `ErlNifTimeUnit`.
const PER_SECOND: [i64; 4] = [1, 1_000, 1_000_000, 1_000_000_000];
const NANOSECONDS: c_int = 3;

/// `ErlNifSysInfo`.
#[repr(C)]
struct SystemInfo {
    driver_version: [c_int; 2],
    erts_version: *const c_char,
    otp_release: *const c_char,
    has_threads: c_int,
    has_smp: c_int,
    async_threads: c_int,
    schedulers: c_int,
    nif_version: [c_int; 2],
    has_dirty_schedulers: c_int,
}

type ErrorHandler = Option<unsafe extern "C" fn(Pointer, *const c_char)>;

fn beam_of(node: &Node) -> Option<Arc<Beam>> {
    (interpreter(node)? as Arc<dyn Any + Send + Sync>).downcast().ok()
}

fn monotonic_time(node: &Node) -> i64 {
    core(node).started.elapsed().as_nanos() as i64
}

fn time_offset(node: &Node) -> Option<i64> {
    Some(offset_at(&*beam_of(node)?, monotonic_time(node)))
}

fn convert(time: i64, from: c_int, to: c_int) -> Option<i64> {
    let parts = |unit| PER_SECOND.get(unit as usize).copied().map(i128::from);
    (i128::from(time) * parts(to)?).div_euclid(parts(from)?).try_into().ok()
}

pub(super) extern "C" fn enif_convert_time_unit(time: i64, from: c_int, to: c_int) -> i64 {
    convert(time, from, to).unwrap_or(NO_TIME)
}

pub(super) extern "C" fn enif_monotonic_time(unit: c_int) -> i64 {
    node_of(None)
        .and_then(|node| convert(monotonic_time(&node), NANOSECONDS, unit))
        .unwrap_or(NO_TIME)
}

pub(super) extern "C" fn enif_time_offset(unit: c_int) -> i64 {
    node_of(None)
        .and_then(|node| convert(time_offset(&node)?, NANOSECONDS, unit))
        .unwrap_or(NO_TIME)
}

pub(super) extern "C" fn enif_now_time(env: &Env<'_>) -> CTerm {
    let now = node_of(Some(env)).and_then(|node| Some(monotonic_time(&node) + time_offset(&node)?));
    now.map_or_else(|| env.badarg(), |now| env.make(unique_timestamp(now)))
}

pub(super) extern "C" fn enif_cpu_time(env: &Env<'_>) -> CTerm {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    env.make(split(time.tv_sec * 1_000_000 + time.tv_nsec / 1000))
}

/// Gives 0 and the value's length, or 1 and the size that it needs, or -1 if there is no such variable.
pub(super) extern "C" fn enif_getenv(name: Text, buffer: Out<u8>, size: &mut usize) -> c_int {
    let variables =
        node_of(None).map_or_else(Arc::default, |node| core(&node).extension::<Environment>());
    let variables = variables.0.read();
    let Some(value) = variables.get(OsStr::from_bytes(name.bytes())) else { return -1 };
    if value.len() >= *size {
        *size = value.len() + 1;
        return 1;
    }
    // SAFETY: the value and its NUL fit in `size`.
    unsafe { buffer.set_text(0, value.as_bytes()) };
    *size = value.len();
    0
}

/// `size` is that of the struct in the library's version of the header.
pub(super) extern "C" fn enif_system_info(out: *mut u8, size: usize) {
    // C keeps these pointers.
    static VERSIONS: OnceLock<[CString; 2]> = OnceLock::new();

    let node = node_of(None);
    let [erts, release] = VERSIONS.get_or_init(|| {
        let (erts, release) =
            node.as_ref().and_then(beam_of).map(|it| versions(&it.code)).unwrap_or_default();
        [erts, release.to_string()].map(|text| CString::new(text).unwrap_or_default())
    });
    let info = SystemInfo {
        driver_version: [3, 3],
        erts_version: erts.as_ptr(),
        otp_release: release.as_ptr(),
        has_threads: 1,
        has_smp: 1,
        async_threads: 0,
        schedulers: node.map_or(1, |node| core(&node).settings.schedulers.get() as c_int),
        nif_version: VERSION.into(),
        has_dirty_schedulers: 1,
    };
    // SAFETY: C has given room for `size` bytes.
    unsafe { out.copy_from((&raw const info).cast(), size.min(size_of_val(&info))) }
}

fn or_report(result: Result<Pointer, String>, handler: ErrorHandler, argument: Pointer) -> Pointer {
    result.unwrap_or_else(|why| {
        let why = CString::new(why).unwrap_or_default();
        // SAFETY: the handler is C's own, with its own argument.
        handler.inspect(|handler| unsafe { handler(argument, why.as_ptr()) });
        ptr::null_mut()
    })
}

/// The interface has no way to close what this opens.
pub(super) extern "C" fn enif_dlopen(
    stem: Text,
    handler: ErrorHandler,
    argument: Pointer,
) -> Pointer {
    let dylib = Dylib::open(OsStr::from_bytes(stem.bytes()).as_ref());
    or_report(dylib.map(Dylib::leak), handler, argument)
}

pub(super) extern "C" fn enif_dlsym(
    dylib: ManuallyDrop<Dylib>,
    name: Text,
    handler: ErrorHandler,
    argument: Pointer,
) -> Pointer {
    or_report(dylib.symbol(name.get()), handler, argument)
}
