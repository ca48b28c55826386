//! The machine's network interfaces.
#![expect(unsafe_code)]

use std::ffi::CStr;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::{io, ptr};

use socket2::{SockAddr, SockAddrStorage};

/// One address of an interface. The interface itself has an entry too, whose address is the link's.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) flags: i32,
    pub(crate) address: Option<Address>,
    pub(crate) netmask: Option<Address>,
    /// The broadcast address, or the far end's, as the flags say.
    pub(crate) other: Option<Address>,
}

pub(crate) enum Address {
    Ip(SockAddr),
    Link(libc::sockaddr_ll),
}

impl Address {
    /// # Safety
    ///
    /// `raw` is null, or points to an address of the size that its family has.
    unsafe fn read(raw: *const libc::sockaddr) -> Option<Self> {
        let mut storage = SockAddrStorage::zeroed();
        // SAFETY: the caller has promised the size, and the storage has room for any address.
        unsafe {
            let size = match raw.as_ref()?.sa_family.into() {
                libc::AF_INET => size_of::<libc::sockaddr_in>(),
                libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
                libc::AF_PACKET => {
                    return Some(Self::Link(raw.cast::<libc::sockaddr_ll>().read_unaligned()));
                }
                _ => return None,
            };
            ptr::copy_nonoverlapping(raw.cast::<u8>(), (&raw mut storage).cast(), size);
            Some(Self::Ip(SockAddr::new(storage, size as _)))
        }
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        if let Self::Ip(address) = self { Some(address.as_socket()?.ip()) } else { None }
    }

    pub(crate) fn hardware(&self) -> Option<&[u8]> {
        if let Self::Link(link) = self { link.sll_addr.get(..link.sll_halen.into()) } else { None }
    }
}

/// This asks the kernel several times, so it is for the blocking pool.
pub(crate) fn all() -> io::Result<Vec<Entry>> {
    let (mut first, mut entries) = (ptr::null_mut(), Vec::new());
    // SAFETY: the list is read only if it was made, and freed once, after that. Each of its entries has
    // a name, and addresses that are whole or null.
    unsafe {
        if libc::getifaddrs(&raw mut first) != 0 {
            return Err(io::Error::last_os_error());
        }
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            entries.push(Entry {
                name: CStr::from_ptr(entry.ifa_name).to_string_lossy().into_owned(),
                flags: entry.ifa_flags.cast_signed(),
                address: Address::read(entry.ifa_addr),
                netmask: Address::read(entry.ifa_netmask),
                other: Address::read(entry.ifa_ifu),
            });
        }
        libc::freeifaddrs(first);
    }
    Ok(entries)
}

/// The most bytes in a packet, which any socket can ask.
pub(crate) fn mtu(socket: impl AsFd, name: &str) -> Option<i32> {
    // SAFETY: all zeroes are a valid request.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    let room = request.ifr_name.get_mut(..name.len()).filter(|_| name.len() < libc::IFNAMSIZ)?;
    room.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the descriptor is open, and this call takes such a request and writes that field.
    unsafe {
        (libc::ioctl(socket, libc::SIOCGIFMTU as _, &raw mut request) == 0)
            .then_some(request.ifr_ifru.ifru_mtu)
    }
}
