//! The shared library in which NIF libraries find the `enif_*` functions.
//!
//! A binary exports no symbols unless it is linked with a flag, which a dependency can't ask for. So
//! the build script compiles the C in this folder, and it is loaded from memory before the first library.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use parking_lot::Mutex;

use super::api;
use super::dylib::Dylib;

const IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

/// Makes the interface visible to the libraries that are opened from now on.
pub(super) fn install() -> Result<(), String> {
    // The linker knows the shim by its descriptor's path, so that number must never be used again.
    static INSTALLED: Mutex<Option<(File, Dylib)>> = Mutex::new(None);

    if cfg!(target_feature = "crt-static") {
        return Err("this binary is linked statically, so it can load no library".into());
    }
    let mut installed = INSTALLED.lock();
    if installed.is_none() {
        let failed = |why| format!("the erl_nif interface can't be set up: {why}");
        let file = in_memory().map_err(|error| failed(error.to_string()))?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let shim = Dylib::open_file(Path::new(&path), libc::RTLD_GLOBAL).map_err(failed)?;
        let link = shim.symbol(c"trapline_link").map_err(failed)?;
        // SAFETY: that is this function's type in `forward.c`, whose list of functions comes from the
        // same run of the build script.
        unsafe {
            let link = std::mem::transmute::<*mut _, unsafe extern "C" fn(*const *const ())>(link);
            link(api::FORWARDED.as_ptr());
        }
        *installed = Some((file, shim));
    }
    Ok(())
}

fn in_memory() -> io::Result<File> {
    let mut file: File = cfg_select! {
        target_os = "linux" => {
            rustix::fs::memfd_create("trapline-erl-nif", rustix::fs::MemfdFlags::CLOEXEC)?.into()
        }
        _ => Err(io::Error::other("NIF libraries load only on Linux"))?,
    };
    file.write_all(IMAGE).map(|()| file)
}
