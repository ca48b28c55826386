//! Having tokio watch a descriptor.

use std::os::fd::OwnedFd;

use tokio::io::Interest;
use tokio::io::unix::{AsyncFd, AsyncFdRegisterError};

/// Registers a descriptor with the current runtime.
#[expect(unsafe_code)]
pub fn register(
    descriptor: impl Into<OwnedFd>,
    interest: Interest,
) -> Result<AsyncFd<OwnedFd>, AsyncFdRegisterError<OwnedFd>> {
    // SAFETY: an `OwnedFd` is open, and the same, for as long as it lives. No code here replaces it.
    unsafe { AsyncFd::register_with_interest(descriptor.into(), interest) }
}
