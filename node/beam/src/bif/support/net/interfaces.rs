//! The machine's network interfaces.
#![expect(unsafe_code)]

use std::ffi::CStr;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::{io, ptr};

use socket2::{SockAddr, SockAddrStorage};
use trapline_term::{Term, atom};

use super::Names;
use super::address::{self, record};

pub(crate) const FLAGS: Names = Names(&[
    ("up", libc::IFF_UP),
    ("broadcast", libc::IFF_BROADCAST),
    ("debug", libc::IFF_DEBUG),
    ("loopback", libc::IFF_LOOPBACK),
    ("pointopoint", libc::IFF_POINTOPOINT),
    ("notrailers", libc::IFF_NOTRAILERS),
    ("running", libc::IFF_RUNNING),
    ("noarp", libc::IFF_NOARP),
    ("promisc", libc::IFF_PROMISC),
    ("allmulti", libc::IFF_ALLMULTI),
    ("master", libc::IFF_MASTER),
    ("slave", libc::IFF_SLAVE),
    ("multicast", libc::IFF_MULTICAST),
    ("portsel", libc::IFF_PORTSEL),
    ("automedia", libc::IFF_AUTOMEDIA),
    ("dynamic", libc::IFF_DYNAMIC),
]);

pub(crate) const HARDWARE: Names = Names(&[
    ("ether", libc::ARPHRD_ETHER as i32),
    ("infiniband", libc::ARPHRD_INFINIBAND as i32),
    ("loopback", libc::ARPHRD_LOOPBACK as i32),
    ("none", libc::ARPHRD_NONE as i32),
    ("tunnel", libc::ARPHRD_TUNNEL as i32),
    ("tunnel6", libc::ARPHRD_TUNNEL6 as i32),
    ("void", libc::ARPHRD_VOID as i32),
]);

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

impl Entry {
    pub(crate) fn has(&self, flag: i32) -> bool {
        self.flags & flag != 0
    }

    pub(crate) fn is_ipv4(&self) -> bool {
        self.address.as_ref().and_then(Address::ip).is_some_and(|ip| ip.is_ipv4())
    }

    pub(crate) fn link(&self) -> Option<&libc::sockaddr_ll> {
        if let Some(Address::Link(link)) = &self.address { Some(link) } else { None }
    }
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

    /// `socket`'s form of it.
    pub(crate) fn to_map(&self) -> Term {
        match self {
            Self::Ip(address) => address::to_map(address),
            Self::Link(link) => record([
                (atom!("family"), atom!("packet").into()),
                (atom!("addr"), Term::binary(self.hardware().unwrap_or_default().to_vec())),
                (atom!("hatype"), HARDWARE.term(link.sll_hatype.into())),
                (atom!("ifindex"), link.sll_ifindex.into()),
                (atom!("pkttype"), atom!("host").into()),
                (atom!("protocol"), u16::from_be(link.sll_protocol).into()),
            ]),
        }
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
