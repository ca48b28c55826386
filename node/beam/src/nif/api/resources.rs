//! Resource types and objects.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use super::text::atom_of;
use crate::nif::abi::{Array, CTerm, Out, Pointer, Text};
use crate::nif::env::Env;
use crate::nif::resource::{Callbacks, Object, Resource, ResourceType, object_in};

const CREATE: c_int = 1;
const TAKE_OVER: c_int = 2;

/// The words of an `ErlNifResourceTypeInit`: three callbacks, how many there are in all, and a fourth.
/// An older library's ends after the third.
type Init = Array<*const c_void>;

/// # Safety
/// `init` must have at least `count` callbacks.
unsafe fn callbacks(init: &Init, count: c_int) -> Callbacks {
    // SAFETY: the caller vouches that the word is there, and the header says what type each has.
    unsafe {
        let word =
            |number, at: usize| if number <= count { init.first(at + 1)[at] } else { ptr::null() };
        std::mem::transmute([word(1, 0), word(2, 1), word(3, 2), word(4, 4)])
    }
}

fn open(
    env: &Env<'_>,
    name: &Text,
    callbacks: Callbacks,
    flags: c_int,
    tried: &Out<c_int>,
) -> *const ResourceType {
    tried.set(flags);
    let opened = || {
        let (loading, name) = (env.loading?, atom_of(name.bytes())?);
        let (how, kind) = match loading.inherited(name) {
            Some(old) => (TAKE_OVER, Arc::clone(old)),
            None => (
                CREATE,
                Arc::new(ResourceType::new(name, &env.library?.lease.upgrade()?, callbacks)),
            ),
        };
        (flags & how != 0).then(|| {
            tried.set(how);
            loading.opened.borrow_mut().push((Arc::clone(&kind), callbacks));
            Arc::as_ptr(&kind)
        })
    };
    opened().unwrap_or(ptr::null())
}

pub(super) extern "C" fn enif_open_resource_type(
    env: &Env<'_>,
    _module: Pointer,
    name: Text,
    destroy: Option<unsafe extern "C" fn(&Env<'_>, Object)>,
    flags: c_int,
    tried: Out<c_int>,
) -> *const ResourceType {
    open(env, &name, Callbacks { destroy, ..Callbacks::default() }, flags, &tried)
}

pub(super) extern "C" fn enif_open_resource_type_x(
    env: &Env<'_>,
    name: Text,
    init: Init,
    flags: c_int,
    tried: Out<c_int>,
) -> *const ResourceType {
    // SAFETY: every version has three.
    open(env, &name, unsafe { callbacks(&init, 3) }, flags, &tried)
}

pub(super) extern "C" fn enif_init_resource_type(
    env: &Env<'_>,
    name: Text,
    init: Init,
    flags: c_int,
    tried: Out<c_int>,
) -> *const ResourceType {
    // SAFETY: in the versions that have this function, an `int` in the fourth word counts them.
    let callbacks =
        unsafe { callbacks(&init, init.first(3).as_ptr_range().end.cast::<c_int>().read()) };
    open(env, &name, callbacks, flags, &tried)
}

pub(super) extern "C" fn enif_alloc_resource(kind: *const ResourceType, size: usize) -> Object {
    // SAFETY: the pointer is from `open`, and the library's instance keeps its `Arc`.
    let kind = unsafe {
        Arc::increment_strong_count(kind);
        Arc::from_raw(kind)
    };
    let object = Resource::new(kind, size);
    enif_keep_resource(object.object);
    object.object
}

pub(super) extern "C" fn enif_keep_resource(object: Object) {
    std::mem::forget(object.resource());
}

pub(super) extern "C" fn enif_release_resource(object: Object) {
    if let Some(resource) = object.resource() {
        // SAFETY: by the contract, this gives back a count that `enif_keep_resource` has forgotten.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&resource)) }
    }
}

pub(super) extern "C" fn enif_sizeof_resource(object: Object) -> usize {
    object.header().size
}

pub(super) extern "C" fn enif_make_resource(env: &Env<'_>, object: Object) -> CTerm {
    object.resource().map_or_else(|| env.badarg(), |resource| resource.into_term(env))
}

pub(super) extern "C" fn enif_make_resource_binary(
    env: &Env<'_>,
    object: Object,
    bytes: Array<u8>,
    len: usize,
) -> CTerm {
    let Some(resource) = object.resource() else { return env.badarg() };
    // SAFETY: by the contract, the `len` bytes stay as they are until the destructor runs.
    unsafe { env.heap().resource_binary(resource, bytes.first(len)) }
}

pub(super) extern "C" fn enif_get_resource(
    env: &Env<'_>,
    term: CTerm,
    kind: *const ResourceType,
    out: Out<Object>,
) -> c_int {
    out.offer(object_in(env, term).filter(|object| Arc::as_ptr(&object.header().kind) == kind))
}

/// Gives 0 if the object is of that type, and the type's callback has run.
pub(super) extern "C" fn enif_dynamic_resource_call(
    env: &Env<'_>,
    module: CTerm,
    name: CTerm,
    term: CTerm,
    data: Pointer,
) -> c_int {
    let called = || {
        let object = object_in(env, term).filter(|it| name == it.header().kind.name)?;
        let owner = Some(object.owner()).filter(|owner| module == owner.library.module)?;
        // SAFETY: the owner keeps the code in memory, and the term the object.
        owner.callbacks.call.map(|call| unsafe { call(env, object, data) })
    };
    called().is_none().into()
}
