//! The atoms for the operating system's errors.

use std::io;

use rustix::io::Errno;
use trapline_term::heap::Alloc;
use trapline_term::{Atom, TermRef, atom};

use crate::vm::IntoTerm;

macro_rules! names {
    ($errno:expr; $($code:ident $name:literal)*) => {
        match $errno {
            $(Errno::$code => atom!($name),)*
            _ => atom!("unknown"),
        }
    };
}

/// An error as Erlang names it, such as `enoent`.
pub(crate) fn posix(error: &io::Error) -> Atom {
    let Some(errno) = Errno::from_io_error(error) else {
        return match error.kind() {
            io::ErrorKind::InvalidInput => atom!("badarg"),
            io::ErrorKind::OutOfMemory => atom!("enomem"),
            _ => atom!("eio"),
        };
    };
    names! { errno;
        ACCESS "eacces" ADDRINUSE "eaddrinuse" ADDRNOTAVAIL "eaddrnotavail"
        AFNOSUPPORT "eafnosupport" AGAIN "eagain" ALREADY "ealready" BADF "ebadf" BUSY "ebusy"
        CONNABORTED "econnaborted" CONNREFUSED "econnrefused" CONNRESET "econnreset"
        DQUOT "edquot" EXIST "eexist" FAULT "efault" FBIG "efbig" HOSTDOWN "ehostdown"
        HOSTUNREACH "ehostunreach" ILSEQ "eilseq" INTR "eintr" INVAL "einval" IO "eio"
        ISDIR "eisdir" LOOP "eloop" MFILE "emfile" MLINK "emlink" MSGSIZE "emsgsize"
        NAMETOOLONG "enametoolong" NETDOWN "enetdown" NETUNREACH "enetunreach" NFILE "enfile"
        NOBUFS "enobufs" NODEV "enodev" NOENT "enoent" NOMEM "enomem" NOSPC "enospc"
        NOSYS "enosys" NOTCONN "enotconn" NOTDIR "enotdir" NOTEMPTY "enotempty" NOTSUP "enotsup"
        NXIO "enxio" OVERFLOW "eoverflow" PERM "eperm" PIPE "epipe" RANGE "erange" ROFS "erofs"
        SPIPE "espipe" SRCH "esrch" STALE "estale" TIMEDOUT "etimedout" TXTBSY "etxtbsy"
        XDEV "exdev" TOOBIG "e2big" BADMSG "ebadmsg" CANCELED "ecanceled" CHILD "echild"
        DEADLK "edeadlk" DESTADDRREQ "edestaddrreq" DOM "edom" INPROGRESS "einprogress"
        ISCONN "eisconn" NETRESET "enetreset" NOEXEC "enoexec" NOLCK "enolck" NOLINK "enolink"
        NOMSG "enomsg" NOPROTOOPT "enoprotoopt" NOTBLK "enotblk" NOTSOCK "enotsock" NOTTY "enotty"
        PROTO "eproto" PROTONOSUPPORT "eprotonosupport" PROTOTYPE "eprototype" REMOTE "eremote"
        SHUTDOWN "eshutdown" SOCKTNOSUPPORT "esocktnosupport"
    }
}

impl<'h> IntoTerm<'h> for io::Error {
    fn into_term(self, _: &mut Alloc<'h>) -> TermRef<'h> {
        posix(&self).into()
    }
}
