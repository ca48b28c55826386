//! Having the allocator give freed memory back to the system.

/// The program chooses the allocator, so this asks both mimalloc and glibc. The call to the one that
/// is not in use does nothing.
pub(crate) fn release() {
    #[cfg(feature = "mimalloc")]
    mimalloc::collect(true);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature. The function takes no pointer, and is thread-safe.
        #[expect(unsafe_code)]
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
