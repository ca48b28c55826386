//! The dynamic linker.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// An open shared library. Two that were opened from one file are equal, and share their statics.
#[derive(PartialEq)]
#[repr(transparent)]
pub(super) struct Dylib(*mut c_void);

// SAFETY: the linker takes a handle from any thread.
unsafe impl Send for Dylib {}
// SAFETY: likewise.
unsafe impl Sync for Dylib {}

impl Dylib {
    /// Opens a library that is named as Erlang names one: without its extension.
    pub(super) fn open(stem: &Path) -> Result<Self, String> {
        Self::open_file(&stem.with_added_extension("so"), libc::RTLD_LOCAL)
    }

    /// Every symbol is bound at once, so that a missing one is an error here and not a crash later.
    pub(super) fn open_file(file: &Path, scope: c_int) -> Result<Self, String> {
        let name = CString::new(file.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name ends in a NUL, and the library's initialisers are trusted.
        checked(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | scope) }).map(Self)
    }

    pub(super) fn symbol(&self, name: &CStr) -> Result<*mut c_void, String> {
        // SAFETY: the handle is open, and the name ends in a NUL.
        checked(unsafe { libc::dlsym(self.0, name.as_ptr()) })
    }

    /// Leaves the library in memory for good.
    pub(super) fn leak(self) -> *mut c_void {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Dylib {
    fn drop(&mut self) {
        // SAFETY: the handle is open. Whoever uses the library's code or data keeps a `Dylib`.
        unsafe { libc::dlclose(self.0) };
    }
}

fn checked(result: *mut c_void) -> Result<*mut c_void, String> {
    if !result.is_null() {
        return Ok(result);
    }
    // SAFETY: the text is null or ends in a NUL, and lasts until this thread calls the linker again.
    let text = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
    Err(text.unwrap_or(c"the symbol is null").to_string_lossy().into_owned())
}
