//! What `init` needs of the node. The module is OTP's own, but a stop is the node's to lead, since
//! its Rust processes stop first.

use trapline_term::view::List;
use trapline_term::{Pid, Term, TermRef, atom};

use crate::services::{Emulator, stop_node};
use crate::vm::{Context, Fault, FromTerm, Result};

bifs! { "init":
    "restart" / 1 => plain restart,
    "stop" / 0 => plain stop(.., 0_u8.into()),
    "stop" / 1 => plain stop,
}

bifs! { "erts_internal":
    "is_system_process" / 1 => plain is_spared,
}

impl Context<'_> {
    /// `None` unless the node runs as `erl`.
    pub(super) fn emulator(&self) -> Option<&Emulator> {
        self.state.beam.kernel().emulator.get()
    }
}

/// This returns at once, as on OTP.
fn stop<'h>(cx: &mut Context<'h>, status: TermRef<'h>) -> Option<()> {
    let is_text = |mut list: List<'h>| list.all(|item| u8::from_term(item).is_some());
    (usize::from_term(status).is_some() || status.as_list().is_some_and(is_text))
        .then(|| stop_node(&cx.state.beam, cx.process.node(), status.to_term()))
}

/// A program that the kernel has booted beside would not be started again.
fn restart<'h>(cx: &mut Context<'h>, options: List<'h>) -> Result<'h, ()> {
    cx.emulator().ok_or(atom!("notsup"))?;
    let how = match *Vec::from_iter(options.map(<(TermRef<'_>, TermRef<'_>)>::from_term)) {
        [] => atom!("restart").into(),
        [Some((key, mode))]
            if key == atom!("mode")
                && (mode == atom!("embedded") || mode == atom!("interactive")) =>
        {
            Term::tuple([atom!("restart").into(), mode.to_term()])
        }
        _ => return Err(Fault::Badarg),
    };
    let _ =
        cx.process.node().addr(atom!("init")).try_send(Term::tuple([atom!("stop").into(), how]));
    Ok(())
}

/// `init` kills every other process when the applications have ended. A node that stops sees to that
/// itself, and a restart leaves Rust processes alone.
fn is_spared(cx: &mut Context<'_>, pid: Pid) -> bool {
    cx.process.node().is_stopping() || cx.process.find(pid).is_none_or(|it| !it.is_interpreted())
}
