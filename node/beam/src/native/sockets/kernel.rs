//! The options that the operating system's kernel keeps.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::io::Result;
use rustix::net::sockopt;
use trapline_term::TermRef;

use super::settings::Value;
use super::{Attempt, errno};
use crate::native::FromTerm;

pub(super) struct Knob {
    name: &'static str,
    is_flag: bool,
    get: fn(BorrowedFd<'_>) -> Result<u32>,
    set: fn(BorrowedFd<'_>, u32) -> Result<()>,
}

/// Each has its type, and the functions that get and set it.
macro_rules! knobs {
    ($($name:literal: $type:ident, $get:ident, $set:ident;)*) => {
        &[$(Knob {
            name: $name,
            is_flag: $type::IS_FLAG,
            get: |socket| sockopt::$get(socket).map($type::into_number),
            set: |socket, number| sockopt::$set(socket, $type::from_number(number)),
        }),*]
    };
}

static KNOBS: &[Knob] = knobs! {
    "broadcast": bool, socket_broadcast, set_socket_broadcast;
    "ipv6_v6only": bool, ipv6_v6only, set_ipv6_v6only;
    "keepalive": bool, socket_keepalive, set_socket_keepalive;
    "keepcnt": u32, tcp_keepcnt, set_tcp_keepcnt;
    "keepidle": Duration, tcp_keepidle, set_tcp_keepidle;
    "keepintvl": Duration, tcp_keepintvl, set_tcp_keepintvl;
    "nodelay": bool, tcp_nodelay, set_tcp_nodelay;
    "recbuf": usize, socket_recv_buffer_size, set_socket_recv_buffer_size;
    "reuseaddr": bool, socket_reuseaddr, set_socket_reuseaddr;
    "reuseport": bool, socket_reuseport, set_socket_reuseport;
    "reuseport_lb": bool, socket_reuseport, set_socket_reuseport;
    "sndbuf": usize, socket_send_buffer_size, set_socket_send_buffer_size;
    "tclass": u32, ipv6_tclass, set_ipv6_tclass;
    "tos": u8, ip_tos, set_ip_tos;
    "ttl": u32, ip_ttl, set_ip_ttl;
};

pub(super) fn find(name: &str) -> Option<&'static Knob> {
    KNOBS.iter().find(|knob| knob.name == name)
}

pub(super) fn set_all(socket: BorrowedFd<'_>, values: &[(&Knob, u32)]) -> Attempt {
    values.iter().try_for_each(|&(knob, number)| (knob.set)(socket, number)).map_err(errno)
}

impl Knob {
    pub(super) fn read(&self, value: TermRef<'_>) -> Option<u32> {
        if self.is_flag { value.as_bool().map(u32::from) } else { u32::from_term(value) }
    }

    /// `None` if this kind of socket doesn't have the option.
    pub(super) fn get(&self, socket: BorrowedFd<'_>) -> Option<Value> {
        let number = (self.get)(socket).ok()?;
        Some(if self.is_flag { Value::Flag(number != 0) } else { Value::Number(number) })
    }
}

trait Numeric {
    const IS_FLAG: bool = false;

    fn from_number(number: u32) -> Self;
    fn into_number(self) -> u32;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Numeric for $type {
            fn from_number(number: u32) -> Self {
                number as Self
            }

            fn into_number(self) -> u32 {
                self as u32
            }
        }
    )*};
}

integers!(u8, u32, usize);

impl Numeric for bool {
    const IS_FLAG: bool = true;

    fn from_number(number: u32) -> Self {
        number != 0
    }

    fn into_number(self) -> u32 {
        self.into()
    }
}

impl Numeric for Duration {
    fn from_number(seconds: u32) -> Self {
        Self::from_secs(seconds.into())
    }

    fn into_number(self) -> u32 {
        self.as_secs() as u32
    }
}
