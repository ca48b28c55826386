//! The module `trapline_kernel`, which the node's services call as they start.

use trapline_runtime::Node;
use trapline_term::{Atom, TermRef, atom, atoms};

use super::init::stop_node;
use crate::services::Service;
use crate::vm::{Context, Entries, Fault, FromTerm, Result};

bifs! { "trapline_kernel":
    "init" / 1 => plain supervise_nothing,
    "keep" / 1 => traps keep,
    "step" / 2 => plain step,
}

/// `init` of `kernel_sup` and `kernel_safe_sup`, which start empty. Modules such as `timer` add
/// their own servers.
fn supervise_nothing<'h>(cx: &mut Context<'h>, _: TermRef<'h>) -> TermRef<'h> {
    let flags = Entries([(atom!("intensity"), 4), (atom!("period"), 3600)]);
    cx.make((atoms::OK, (flags, TermRef::nil())))
}

/// Makes a call, unless the one before has returned an error.
fn step<'h>(
    cx: &mut Context<'h>,
    (module, function, args): (Atom, Atom, TermRef<'h>),
    last: TermRef<'h>,
) -> Result<'h> {
    match <(Atom, TermRef<'h>)>::from_term(last) {
        Some((atoms::ERROR, reason)) => Err(Fault::Error(reason)),
        _ => Err(cx.apply(module, function, args)),
    }
}

/// Says that `module`'s service is up. The process then stays, as the parent of those it has started.
async fn keep<'h>(cx: &mut Context<'h>, module: Atom) -> Result<'h> {
    let service = Service::of(module).ok_or(Fault::Badarg)?;
    cx.state.beam.kernel().set_parent(service, cx.process.pid()).ok_or(Fault::Badarg)?;
    let _guard = StopNodeOnDrop(cx.process.node().clone(), module);
    std::future::pending().await
}

/// Stops the node when the parent of a service exits, as OTP's kernel does. The application
/// controller exits when a permanent application has.
struct StopNodeOnDrop(Node, Atom);

impl Drop for StopNodeOnDrop {
    fn drop(&mut self) {
        let Self(node, service) = self;
        if !node.is_stopping() {
            tracing::error!(?service, "a service of Erlang's kernel has ended, so the node stops");
            stop_node(node.clone(), 1);
        }
    }
}
