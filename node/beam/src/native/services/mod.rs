//! What OTP's kernel does for programs. No kernel is booted: the node serves some of this itself, and
//! starts OTP's own modules for the rest when they are first wanted.

mod caller;
mod file;
mod init;
mod io;
mod kernel;
mod logger;
mod os;

use self::caller::Caller;
pub(crate) use self::file::{flatten_name, posix};
pub(crate) use self::io::user;
pub(crate) use self::kernel::{Kernel, Service, admit, service_named, start_named, stop};
