//! `sendmsg` and `recvmsg`, with their control messages.
#![expect(unsafe_code)]

use std::io::{self, IoSlice};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd};

use libc::cmsghdr;
use socket2::{MaybeUninitSlice, MsgHdr, SockAddr, SockRef};

use super::sockopt::{self, Key};

/// A header starts with a length of this size, and it and its data are padded to multiples of that.
const WORD: usize = size_of::<usize>();
const HEADER: usize = size_of::<cmsghdr>().next_multiple_of(WORD);

pub(crate) struct Control {
    pub(crate) key: Key,
    pub(crate) data: Vec<u8>,
}

pub(crate) struct Received {
    pub(crate) data: Vec<u8>,
    /// `None` on a stream, or from a Unix socket without a name.
    pub(crate) from: Option<SockAddr>,
    pub(crate) control: Vec<Control>,
    pub(crate) flags: i32,
}

pub(crate) fn send(
    socket: impl AsFd,
    data: &[IoSlice<'_>],
    to: Option<&SockAddr>,
    control: &[Control],
    flags: i32,
) -> io::Result<usize> {
    let mut bytes = Vec::new();
    for Control { key: (level, kind), data } in control {
        bytes.extend((HEADER + data.len()).to_ne_bytes());
        bytes.extend([level, kind].into_iter().flat_map(|number| number.to_ne_bytes()));
        bytes.extend(data);
        bytes.resize(bytes.len().next_multiple_of(WORD), 0);
    }
    let message = MsgHdr::new().with_buffers(data).with_control(&bytes);
    let message = if let Some(to) = to { message.with_addr(to) } else { message };
    SockRef::from(&socket).sendmsg(&message, flags | libc::MSG_NOSIGNAL)
}

/// Takes at most `size` bytes of data, and `control_size` of control messages.
pub(crate) fn receive(
    socket: impl AsFd,
    size: usize,
    control_size: usize,
    flags: i32,
) -> io::Result<Received> {
    let (mut data, mut control) = (Vec::new(), sockopt::room(control_size));
    data.try_reserve_exact(size)?;
    // With this flag the count is no measure of what was written: TCP writes nothing at all.
    if flags & libc::MSG_TRUNC != 0 {
        data.spare_capacity_mut().fill(MaybeUninit::new(0));
    }
    let mut space = MaybeUninitSlice::new(&mut data.spare_capacity_mut()[..size]);
    // SAFETY: all zeroes are a valid `msghdr`. Each pointer in it is to as much room as the length beside
    // it says, and a `MaybeUninitSlice` is laid out as an `iovec`. The kernel says how much of the
    // address it has written.
    let ((count, header), from) = unsafe {
        SockAddr::try_init(|address, len| {
            let mut header: libc::msghdr = MaybeUninit::zeroed().assume_init();
            (header.msg_name, header.msg_namelen) = (address.cast(), *len);
            (header.msg_iov, header.msg_iovlen) = ((&raw mut space).cast(), 1);
            (header.msg_control, header.msg_controllen) =
                (control.as_mut_ptr().cast(), control.len() as _);
            let socket = socket.as_fd().as_raw_fd();
            let count = libc::recvmsg(socket, &raw mut header, flags | libc::MSG_CMSG_CLOEXEC);
            *len = header.msg_namelen;
            Ok((usize::try_from(count).map_err(|_| io::Error::last_os_error())?, header))
        })
    }?;
    // SAFETY: the kernel has written that many bytes, or they were zeroed.
    unsafe { data.set_len(count.min(size)) };
    data.shrink_to_fit();
    control.truncate(header.msg_controllen as _);
    let (from, flags) =
        ((from.len() > 0).then_some(from), header.msg_flags & !libc::MSG_CMSG_CLOEXEC);
    Ok(Received { data, from, control: split(&control), flags })
}

fn split(mut bytes: &[u8]) -> Vec<Control> {
    let next = || {
        let len = usize::from_ne_bytes(*bytes.first_chunk()?);
        let data = bytes.get(HEADER..len.min(bytes.len()))?.to_vec();
        let [level, kind] = [offset_of!(cmsghdr, cmsg_level), offset_of!(cmsghdr, cmsg_type)]
            .map(|offset| sockopt::int(&bytes[offset..]));
        bytes = bytes.get(len.next_multiple_of(WORD)..).unwrap_or_default();
        Some(Control { key: (level, kind), data })
    };
    std::iter::from_fn(next).collect()
}
