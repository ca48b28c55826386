//! How a server tells its supervisor that `init` has finished.
//!
//! The supervisor can't ask: its question could queue behind a message whose handler calls the
//! supervisor. Nor does a server know whether its parent is one. So every server with a parent sends
//! `{started, Pid}` to an alias that follows from the parent's pid, and which only a supervisor has
//! activated. For any other parent the message is dropped.

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_builtins::functions::StartWatcher;
use trapline_runtime::internal::behaviours::{Alias, Codec, Pcb, handle, reference_by};
use trapline_runtime::{Dest, Process};
use trapline_term::atom;

/// The serial of that alias. A process counts its other references from 1.
const STARTS: u64 = 0;

/// Prepares a process to supervise. It hears of its servers' starts, even if it was spawned as
/// local only, and a stop of its node begins with it.
pub(crate) fn supervise_in<M: DeserializeOwned + Send + 'static>(
    process: Process<M>,
) -> Process<M> {
    process.pcb.update(|relations| relations.aliases.insert(STARTS, Alias::default()));
    handle(process.pcb, Some(Codec::reading()))
}

/// Whether a process is a supervisor in Rust.
pub(crate) fn supervises(process: &Pcb) -> bool {
    process.read(|relations| relations.aliases.contains_key(&STARTS))
}

/// Tells the parent of `server`, if that is a supervisor or waits in bytecode, that it has started.
pub(crate) async fn announce_start(server: &Pcb) {
    let parent = server.read(|it| it.parent).and_then(|parent| server.core().process(parent));
    parent.map(|parent| {
        parent.read(|it| it.local::<StartWatcher>()?.0.as_ref()?.send(server.pid()).ok())
    });
    tell_supervisor(server, (atom!("started"), server.pid())).await;
}

/// Sends `news` to the parent of `child`, if that is a supervisor.
pub(super) async fn tell_supervisor(child: &Pcb, news: impl Serialize + Send + 'static) {
    let Some(parent) = child.read(|relations| relations.parent) else { return };
    let alias = child.node().addr(Dest::Alias(reference_by(parent, STARTS)));
    // If the connection has gone, the link says so.
    let _ = alias.send(news).no_connect().await;
}
