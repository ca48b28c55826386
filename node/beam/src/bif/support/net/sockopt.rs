//! The options that the operating system's kernel keeps, as bytes.
#![expect(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use libc::socklen_t;

/// No option is longer.
const LONGEST: usize = 64 << 10;

/// An option's level, and its number there.
pub(crate) type Key = (i32, i32);

/// The kernel gets `value` as it is, and overwrites as much of it as the option has.
pub(crate) fn get(
    socket: impl AsFd,
    (level, number): Key,
    mut value: Vec<u8>,
) -> io::Result<Vec<u8>> {
    let (socket, mut len) = (socket.as_fd().as_raw_fd(), value.len().min(LONGEST) as socklen_t);
    // SAFETY: the descriptor is open, and the kernel writes at most `len` bytes, which `value` has.
    if unsafe { libc::getsockopt(socket, level, number, value.as_mut_ptr().cast(), &raw mut len) }
        != 0
    {
        return Err(io::Error::last_os_error());
    }
    value.truncate(len as usize);
    Ok(value)
}

/// Room for a value of `size` bytes.
pub(crate) fn room(size: usize) -> Vec<u8> {
    vec![0; size.min(LONGEST)]
}

pub(crate) fn set(socket: impl AsFd, (level, number): Key, value: &[u8]) -> io::Result<()> {
    let (socket, len) = (socket.as_fd().as_raw_fd(), value.len().min(LONGEST) as socklen_t);
    // SAFETY: the descriptor is open, and the kernel reads at most `len` bytes, which `value` has.
    let code = unsafe { libc::setsockopt(socket, level, number, value.as_ptr().cast(), len) };
    if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The C `int` that `bytes` start with. The kernel gives some in a single byte.
pub(crate) fn int(bytes: &[u8]) -> i32 {
    let byte = || bytes.first().map_or(0, |&byte| byte.into());
    bytes.first_chunk().map_or_else(byte, |&int| i32::from_ne_bytes(int))
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
