//! Resource objects: memory of a library's own, which terms can keep alive.
//!
//! Terms, selects and C's own count are all strong references to one [`Resource`]. C knows it by the
//! address of its data, and a [`Header`] before that leads back.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::ffi::c_int;
use std::ptr::NonNull;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use dashmap::DashMap;
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use trapline_runtime::internal::beam::{Pcb, defer, reference_by};
use trapline_term::heap::Raw;
use trapline_term::{Atom, Ref, TermRef};

use super::abi::{CPid, CTerm, Pointer};
use super::api::new_reference;
use super::env::Env;
use super::library::{Lease, Library};
use super::pool::CALLBACKS;
use crate::vm::ResourceMonitor;

/// About what an object takes besides its data, counting what C has allocated for it.
const OVERHEAD: usize = 512;

/// A reference that has been encoded and decoded holds no object, and finds it here while it lives.
static BY_REFERENCE: LazyLock<DashMap<Ref, Weak<Resource>>> = LazyLock::new(DashMap::new);

/// In the order of `ErlNifResourceTypeInit`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Callbacks {
    pub(super) destroy: Option<unsafe extern "C" fn(&Env<'_>, Object)>,
    pub(super) stop: Option<unsafe extern "C" fn(&Env<'_>, Object, c_int, c_int)>,
    pub(super) down: Option<unsafe extern "C" fn(&Env<'_>, Object, *mut CPid, *mut Monitor)>,
    pub(super) call: Option<unsafe extern "C" fn(&Env<'_>, Object, Pointer)>,
}

/// `ErlNifResourceType`. It lasts as long as its module's version or any of its objects.
pub(super) struct ResourceType {
    pub(super) name: Atom,
    owner: RwLock<Owner>,
}

/// The library that has made a type, or last taken it over.
#[derive(Clone)]
pub(super) struct Owner {
    pub(super) library: Arc<Library>,
    pub(super) callbacks: Callbacks,
    /// Keeps the callbacks in memory, if there are any.
    _lease: Option<Arc<Lease>>,
}

impl ResourceType {
    pub(super) fn new(name: Atom, lease: &Arc<Lease>, callbacks: Callbacks) -> Self {
        Self { name, owner: RwLock::new(Owner::new(lease, callbacks)) }
    }

    pub(super) fn hand_to(&self, lease: &Arc<Lease>, callbacks: Callbacks) {
        *self.owner.write() = Owner::new(lease, callbacks);
    }
}

impl Owner {
    fn new(lease: &Arc<Lease>, callbacks: Callbacks) -> Self {
        let is_plain =
            matches!(callbacks, Callbacks { destroy: None, stop: None, down: None, call: None });
        let _lease = (!is_plain).then(|| Arc::clone(lease));
        Self { library: Arc::clone(&lease.0), callbacks, _lease }
    }
}

/// The address of an object's data. It is good until the object's destructor has returned.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Object(NonNull<Header>);

// SAFETY: a header never changes, and the data is the library's to guard.
unsafe impl Send for Object {}
// SAFETY: likewise.
unsafe impl Sync for Object {}

/// Its alignment is that of `malloc`, and passes to the data behind it.
#[repr(align(16))]
pub(super) struct Header {
    pub(super) resource: Weak<Resource>,
    pub(super) kind: Arc<ResourceType>,
    pub(super) size: usize,
}

impl Header {
    fn layout_with(size: usize) -> Option<Layout> {
        Layout::from_size_align(size.checked_add(size_of::<Self>())?, align_of::<Self>()).ok()
    }
}

impl Object {
    fn new(header: Header) -> Self {
        let layout = Header::layout_with(header.size).expect("a resource fits in memory");
        // SAFETY: the layout has room for the header, and the data starts right behind that.
        unsafe {
            let start = NonNull::new(alloc(layout)).unwrap_or_else(|| handle_alloc_error(layout));
            start.cast().write(header);
            Self(start.cast().add(1))
        }
    }

    pub(super) fn header(&self) -> &Header {
        // SAFETY: a header lies before the data, and by the contract the object is still there.
        unsafe { self.0.sub(1).as_ref() }
    }

    pub(super) fn owner(self) -> Owner {
        self.header().kind.owner.read().clone()
    }

    /// `None` in the object's destructor.
    pub(super) fn resource(self) -> Option<Arc<Resource>> {
        self.header().resource.upgrade()
    }

    /// # Safety
    /// Its resource must be gone, and this must be the only call.
    unsafe fn destroy(self) {
        let owner = self.owner();
        if let Some(destroy) = owner.callbacks.destroy {
            // SAFETY: the owner keeps the code in memory.
            owner.library.call_back(|env| unsafe { destroy(env, self) });
        }
        // SAFETY: this undoes `Object::new`, and nothing has the address any more.
        unsafe {
            let (start, size) = (self.0.sub(1), self.header().size);
            start.drop_in_place();
            Header::layout_with(size).inspect(|&layout| dealloc(start.as_ptr().cast(), layout));
        }
    }
}

pub(super) struct Resource {
    pub(super) object: Object,
    /// Made when it is first needed.
    reference: OnceLock<Ref>,
    pub(super) monitors: Mutex<HashMap<Ref, Arc<ResourceMonitor>>>,
}

impl Resource {
    pub(super) fn new(kind: Arc<ResourceType>, size: usize) -> Arc<Self> {
        Arc::new_cyclic(|resource| Self {
            object: Object::new(Header { resource: Weak::clone(resource), kind, size }),
            reference: OnceLock::new(),
            monitors: Mutex::default(),
        })
    }

    pub(super) fn reference(self: &Arc<Self>, env: Option<&Env<'_>>) -> Ref {
        *self.reference.get_or_init(|| {
            let reference = new_reference(env);
            BY_REFERENCE.insert(reference, Arc::downgrade(self));
            reference
        })
    }

    pub(super) fn into_term(self: Arc<Self>, env: &Env<'_>) -> CTerm {
        let (reference, bytes) = (self.reference(Some(env)), OVERHEAD + self.object.header().size);
        env.heap().resource(reference, self, bytes)
    }

    /// Whoever takes a monitor out of the table decides whether it fires or is removed.
    pub(super) fn fire(&self, mut monitor: Monitor) -> Option<()> {
        self.monitors.lock().remove(&monitor.reference()?)?;
        let (owner, mut pid) = (self.object.owner(), monitor.target);
        let down = owner.callbacks.down?;
        // SAFETY: the owner keeps the code in memory.
        owner
            .library
            .call_back(|env| unsafe { down(env, self.object, &raw mut pid, &raw mut monitor) });
        Some(())
    }
}

/// The object that a reference or a binary stands for. It lives at least as long as the term does.
pub(super) fn object_in(env: &Env<'_>, term: TermRef<'_>) -> Option<Object> {
    if let Some(held) = term.as_resource() {
        return Some(held.downcast_ref::<Resource>()?.object);
    }
    let Some(reference) = term.as_reference() else {
        return Some(term.bytes_owner()?.downcast_ref::<Resource>()?.object);
    };
    let resource = BY_REFERENCE.get(&reference)?.upgrade()?;
    let object = resource.object;
    env.keep(resource);
    Some(object)
}

/// The last reference may go under a lock of the node's or of the library's, which the destructor may
/// want too. So that runs at the end of the scheduler's turn, or on another thread.
impl Drop for Resource {
    fn drop(&mut self) {
        let (object, reference) = (self.object, self.reference.take());
        let monitors = std::mem::take(self.monitors.get_mut());
        let finish = move || {
            reference.map(|reference| BY_REFERENCE.remove(&reference));
            monitors.values().for_each(|monitor| monitor.cancel());
            // SAFETY: the resource has been dropped, which happens once.
            unsafe { object.destroy() };
        };
        if Pcb::current().is_some() { defer(finish) } else { CALLBACKS.submit(finish) }
    }
}

/// `ErlNifMonitor`. The serial is one of the monitored process's, so the two make a reference.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Monitor {
    pub(super) target: CPid,
    pub(super) serial: u64,
    pub(super) unused: [u64; 2],
}

impl Monitor {
    pub(super) fn reference(&self) -> Option<Ref> {
        Some(reference_by(self.target.get()?, self.serial))
    }
}
