//! What OTP's kernel does for programs. No kernel is booted.

mod caller;
mod io;

use self::caller::Caller;
pub(crate) use self::io::user;
