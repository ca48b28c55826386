//! The options that the operating system's kernel keeps. Each is a C `int` there.
#![expect(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::{IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, SOL_SOCKET, socklen_t};
use trapline_term::TermRef;

use super::settings::Value;
use super::{InetResult, errno};
use crate::vm::FromTerm;

const INT: socklen_t = size_of::<c_int>() as socklen_t;

pub(crate) struct SocketOption {
    name: &'static str,
    is_flag: bool,
    level: c_int,
    option: c_int,
}

const fn flag(name: &'static str, level: c_int, option: c_int) -> SocketOption {
    SocketOption { name, is_flag: true, level, option }
}

const fn number(name: &'static str, level: c_int, option: c_int) -> SocketOption {
    SocketOption { name, is_flag: false, level, option }
}

static OPTIONS: &[SocketOption] = &[
    flag("broadcast", SOL_SOCKET, libc::SO_BROADCAST),
    flag("dontroute", SOL_SOCKET, libc::SO_DONTROUTE),
    flag("ipv6_v6only", IPPROTO_IPV6, libc::IPV6_V6ONLY),
    flag("keepalive", SOL_SOCKET, libc::SO_KEEPALIVE),
    number("keepcnt", IPPROTO_TCP, libc::TCP_KEEPCNT),
    #[cfg(not(target_vendor = "apple"))]
    number("keepidle", IPPROTO_TCP, libc::TCP_KEEPIDLE),
    number("keepintvl", IPPROTO_TCP, libc::TCP_KEEPINTVL),
    flag("nodelay", IPPROTO_TCP, libc::TCP_NODELAY),
    #[cfg(target_os = "linux")]
    flag("nopush", IPPROTO_TCP, libc::TCP_CORK),
    #[cfg(target_os = "linux")]
    number("priority", SOL_SOCKET, libc::SO_PRIORITY),
    number("recbuf", SOL_SOCKET, libc::SO_RCVBUF),
    flag("recvtclass", IPPROTO_IPV6, libc::IPV6_RECVTCLASS),
    flag("recvtos", IPPROTO_IP, libc::IP_RECVTOS),
    flag("recvttl", IPPROTO_IP, libc::IP_RECVTTL),
    flag("reuseaddr", SOL_SOCKET, libc::SO_REUSEADDR),
    flag("reuseport", SOL_SOCKET, libc::SO_REUSEPORT),
    flag("reuseport_lb", SOL_SOCKET, libc::SO_REUSEPORT),
    number("sndbuf", SOL_SOCKET, libc::SO_SNDBUF),
    number("tclass", IPPROTO_IPV6, libc::IPV6_TCLASS),
    number("tos", IPPROTO_IP, libc::IP_TOS),
    number("ttl", IPPROTO_IP, libc::IP_TTL),
    #[cfg(target_os = "linux")]
    number("user_timeout", IPPROTO_TCP, libc::TCP_USER_TIMEOUT),
];

pub(super) fn find(name: &str) -> Option<&'static SocketOption> {
    OPTIONS.iter().find(|sockopt| sockopt.name == name)
}

pub(crate) fn set_all(socket: BorrowedFd<'_>, values: &[(&SocketOption, u32)]) -> InetResult {
    values.iter().try_for_each(|&(sockopt, number)| sockopt.set(socket, number)).map_err(errno)
}

impl SocketOption {
    pub(crate) fn read(&self, value: TermRef<'_>) -> Option<u32> {
        if self.is_flag { value.as_bool().map(u32::from) } else { u32::from_term(value) }
    }

    /// `None` if this kind of socket doesn't have the option.
    pub(crate) fn get(&self, socket: BorrowedFd<'_>) -> Option<Value> {
        let (socket, mut number, mut len) = (socket.as_raw_fd(), 0u32, INT);
        // SAFETY: the descriptor is open, and the kernel writes at most `len` bytes, which `number` has.
        let code = unsafe {
            libc::getsockopt(
                socket,
                self.level,
                self.option,
                (&raw mut number).cast(),
                &raw mut len,
            )
        };
        let value = if self.is_flag { Value::Flag(number != 0) } else { Value::Number(number) };
        (code == 0).then_some(value)
    }

    fn set(&self, socket: BorrowedFd<'_>, number: u32) -> io::Result<()> {
        let (socket, number) = (socket.as_raw_fd(), (&raw const number).cast());
        // SAFETY: the descriptor is open, and the kernel reads `INT` bytes, which the number has.
        let code = unsafe { libc::setsockopt(socket, self.level, self.option, number, INT) };
        if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
