//! The module `logger`, which is OTP's own but for this.

use trapline_term::{Atom, TermRef, atom};

use crate::services::Service;
use crate::vm::{Context, Result};

bifs! { "logger":
    "allow" / 2 => plain allow,
}

/// Until the logger has started, nothing can have changed its level. So a supervisor's progress
/// reports don't start it.
fn allow<'h>(cx: &mut Context<'h>, level: TermRef<'h>, module: Atom) -> Result<'h, bool> {
    let is_minor = level == atom!("info") || level == atom!("debug");
    if is_minor && !cx.state.beam.kernel().is_up(Service::Logger) {
        return Ok(false);
    }
    Err(cx.apply(atom!("logger_config"), atom!("allow"), [level, module.into()]))
}
