//! The system's side of sockets, which `prim_inet`, `prim_socket` and `prim_net` share.

pub(crate) mod address;
pub(crate) mod interfaces;
pub(crate) mod message;
pub(crate) mod resolver;
pub(crate) mod sockopt;

use std::io;

use socket2::{Domain, Protocol, Socket, Type};
use trapline_term::{Term, TermRef, atom_from_literal};

use crate::vm::FromTerm;

/// The atoms for some of the system's constants. One that has no name is given as its number.
pub(crate) struct Names(pub(crate) &'static [(&'static str, i32)]);

impl Names {
    pub(crate) fn read(&self, term: TermRef<'_>) -> Option<i32> {
        let Some(name) = term.as_atom() else { return i32::from_term(term) };
        self.0.iter().find(|it| it.0 == name.as_str()).map(|it| it.1)
    }

    pub(crate) fn term(&self, number: i32) -> Term {
        let known = self.0.iter().find(|it| it.1 == number);
        known.map_or(number.into(), |it| atom_from_literal(it.0).into())
    }

    /// The names of the flags that are set.
    pub(crate) fn all_in(&self, flags: i32) -> Term {
        let set = self.0.iter().filter(|it| flags & it.1 != 0);
        Term::list(set.map(|it| atom_from_literal(it.0).into()))
    }
}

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
