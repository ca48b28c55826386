//! The system's side of sockets, which `prim_inet`, `prim_socket` and `prim_net` share.

pub(crate) mod address;
pub(crate) mod interfaces;
pub(crate) mod message;
pub(crate) mod resolver;
pub(crate) mod sockopt;

use std::io;

use socket2::{Domain, Protocol, Socket, Type};

/// A socket that doesn't block.
pub(crate) fn open(domain: Domain, kind: Type, protocol: i32) -> io::Result<Socket> {
    let socket = Socket::new(domain, kind, Some(Protocol::from(protocol)))?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// A copy of the socket that Erlang has named by its number. Neither blocks from now on.
pub(crate) fn adopt(number: i32) -> io::Result<Socket> {
    let socket = Socket::from(super::descriptors::duplicate(number)?);
    socket.r#type()?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// The machine's name, which may have its domain.
pub(crate) fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
