//! What the standard library can't do with a file descriptor.
#![expect(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use tokio::io::Interest;

/// A copy of the descriptor that Erlang has named by its number.
pub(crate) fn duplicate(number: i32) -> io::Result<OwnedFd> {
    // SAFETY: this takes no pointer, and fails for a number that isn't open.
    match unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the copy is open, and nothing else knows of it.
        copy => Ok(unsafe { OwnedFd::from_raw_fd(copy) }),
    }
}

/// Whether a read or a write would return at once, if only with an error.
pub(crate) fn is_ready(descriptor: impl AsFd, interest: Interest) -> bool {
    let events = if interest.is_readable() { libc::POLLIN } else { libc::POLLOUT };
    let mut entry = libc::pollfd { fd: descriptor.as_fd().as_raw_fd(), events, revents: 0 };
    // SAFETY: the pointer is to one entry.
    unsafe { libc::poll(&raw mut entry, 1, 0) != 0 }
}
