//! A loaded library, and what keeps it loaded.
//!
//! A [`Library`] is only data. Its code stays in memory for as long as there is a [`Lease`] on it: that
//! of its module until a purge, of a dirty call, or of a resource type with callbacks.

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use trapline_term::Atom;
use trapline_term::heap::Heap;

use super::abi::Pointer;
use super::dylib::Dylib;
use super::env::Env;
use super::pool::{CALLBACKS, ThreadType};

/// Callbacks that the node starts by itself hold this for reading.
static NOT_EXITING: RwLock<()> = RwLock::new(());

pub(super) type Hook = unsafe extern "C" fn(Pointer);

pub(super) struct Library {
    pub(super) module: Atom,
    pub(super) private_data: AtomicPtr<c_void>,
    /// Whether it is past its `load` callback and before its `unload`. A call on a scheduler holds
    /// this for reading, which keeps the code in memory too. An upgrade holds it for writing.
    pub(super) is_open: RwLock<bool>,
    pub(super) lease: Weak<Lease>,
    pub(super) delays_halt: AtomicBool,
    pub(super) on_halt: OnceLock<Hook>,
    pub(super) on_unload_thread: OnceLock<Hook>,
    pub(super) has_halted: AtomicBool,
    unload: Option<unsafe extern "C" fn(&Env<'_>, Pointer)>,
    dylib: Mutex<Option<Dylib>>,
}

/// Unloads its library when it is dropped.
pub(super) struct Lease(pub(super) Arc<Library>);

impl Lease {
    pub(super) fn new(
        module: Atom,
        dylib: Dylib,
        unload: Option<unsafe extern "C" fn(&Env<'_>, Pointer)>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|lease| {
            Self(Arc::new(Library {
                module,
                private_data: AtomicPtr::default(),
                is_open: RwLock::new(false),
                lease: Weak::clone(lease),
                delays_halt: false.into(),
                on_halt: OnceLock::new(),
                on_unload_thread: OnceLock::new(),
                has_halted: false.into(),
                unload,
                dylib: Mutex::new(Some(dylib)),
            }))
        })
    }

    /// Tells the library that the last node which uses it is halting.
    pub(super) fn halt(&self) {
        if let Some(on_halt) = self.on_halt.get() {
            self.has_halted.store(true, Relaxed);
            // SAFETY: the lease keeps the code in memory.
            unsafe { on_halt(self.private_data.load(Relaxed)) };
        }
    }
}

impl Deref for Lease {
    type Target = Library;

    fn deref(&self) -> &Library {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let library = Arc::clone(&self.0);
        CALLBACKS.submit(move || library.close());
    }
}

impl Library {
    pub(super) fn is_from(&self, dylib: &Dylib) -> bool {
        self.dylib.lock().as_ref() == Some(dylib)
    }

    /// Runs a callback that belongs to no process, in an environment of its own. OTP runs those on
    /// schedulers, and libraries check that.
    pub(super) fn call_back(&self, callback: impl FnOnce(&Env<'_>)) {
        let (_not_exiting, mut heap) = (NOT_EXITING.read(), Heap::default());
        ThreadType::Scheduler.during(|| callback(&Env::new(&mut heap, None, Some(self))));
    }

    fn close(&self) {
        let was_open = std::mem::take(&mut *self.is_open.write());
        let (dylib, data) = (self.dylib.lock().take(), self.private_data.load(Relaxed));
        if was_open {
            // SAFETY: `dylib` keeps the code in memory.
            self.call_back(|env| unsafe {
                self.on_unload_thread.get().inspect(|callback| callback(data));
                self.unload.inspect(|callback| callback(env, data));
            });
        }
        // Such a library has left destructors with threads, which can't all be told here. They find
        // their code when those threads end.
        if self.on_unload_thread.get().is_some() {
            dylib.map(Dylib::leak);
        }
    }
}

/// Has the OS process's exit stop callbacks, before it runs the exit handlers of the libraries that
/// are loaded so far. A stopped node's last destructors would otherwise use what those have freed.
pub(super) fn stop_callbacks_at_exit() {
    extern "C" fn stop() {
        if !NOT_EXITING.is_locked_exclusive() {
            std::mem::forget(NOT_EXITING.try_write_for(Duration::from_millis(100)));
        }
    }

    // SAFETY: the handler is sound to run at any time.
    unsafe { libc::atexit(stop) };
}
