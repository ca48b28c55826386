//! The module `logger`, which is OTP's own but for this.

use trapline_term::{Atom, TermRef, atom};

use crate::services::Service;
use crate::vm::{Context, Result};

bifs! { "logger":
    "allow" / 2 => plain allow,
}

/// Until the kernel has booted, nothing can have changed the level. So a supervisor's progress
/// reports don't boot it.
fn allow<'h>(cx: &mut Context<'h>, level: TermRef<'h>, module: Atom) -> Result<'h, bool> {
    let is_minor = level == atom!("info") || level == atom!("debug");
    if is_minor && !cx.state.beam.kernel().is_up(Service::Kernel) {
        return Ok(false);
    }
    Err(cx.apply(atom!("logger_config"), atom!("allow"), [level, module.into()]))
}
