//! How a server tells its supervisor that `init` has finished.
//!
//! The supervisor can't ask: its question could queue behind a message whose handler calls the
//! supervisor. Nor does a server know whether its parent is one. So every server with a parent sends
//! `{started, Pid}` to an alias that follows from the parent's pid, and which only a supervisor has
//! activated. For any other parent the message is dropped.

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::atom;

use super::{Desk, ServerMessage};
use crate::mailbox::reader::{Codec, Reader};
use crate::node::Core;
use crate::process::Pcb;
use crate::process::alias::AliasKind;
use crate::{Dest, Process};

/// The serial of that alias. A process counts its other references from 1.
const STARTS: u64 = 0;

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Desk<C, K, I> {
    /// Prepares a process to supervise. It hears of its servers' starts, even if it was spawned as
    /// local only, and a stop of its node begins with it.
    pub fn supervise_in(process: &mut Process<ServerMessage<C, K, I>>)
    where
        ServerMessage<C, K, I>: DeserializeOwned,
    {
        process.reader = Reader::Decoding(Codec::reading().decoder);
        if let Some(mut ties) = process.pcb.ties() {
            ties.get().supervises = true;
            ties.get().aliases.insert(STARTS, AliasKind::UntilRemoved);
        }
    }

    /// Tells the parent, if that is a supervisor, that this server has started.
    pub async fn announce_start(&self) {
        let p = self.process();
        tell_supervisor(&p.pcb, (atom!("started"), p.pid())).await;
    }
}

/// Sends `news` to the parent of `child`, if that is a supervisor.
pub(super) async fn tell_supervisor(child: &Pcb, news: impl Serialize + Send + 'static) {
    let Some(parent) = child.ties().and_then(|ties| ties.peek()?.parent) else { return };
    let alias = child.node.addr(Dest::Alias(Core::reference_by(parent, STARTS)));
    // If the connection has gone, the link says so.
    let _ = alias.send(news).no_connect().await;
}
