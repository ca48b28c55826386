//! How a server tells its supervisor that `init` has finished.
//!
//! The supervisor can't ask: its question could queue behind a message whose handler calls the
//! supervisor. Nor does a server know whether its parent is one. So every server with a parent sends
//! `{started, Pid}` to an alias that follows from the parent's pid, and which only a supervisor has
//! activated. For any other parent the message is dropped.
//!
//! Bytecode could take that message for one of its own, so it hears through [`Starts`] instead.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use trapline_term::{Pid, Term, atom, atoms};

use super::{Desk, ServerMessage};
use crate::guest::Guest;
use crate::mailbox::reader::{Codec, Reader};
use crate::node::Core;
use crate::process::Pcb;
use crate::process::alias::AliasKind;
use crate::process::ties::Ties;
use crate::{Dest, Process, Reason};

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
        let parent = parent_of(&p.pcb).and_then(|parent| p.pcb.core().process(parent));
        if let Some(starts) = parent.and_then(|parent| parent.ties()?.peek()?.starts.clone()) {
            let _ = starts.send(p.pid());
        }
        tell_supervisor(&p.pcb, (atom!("started"), p.pid())).await;
    }
}

/// Sends `news` to the parent of `child`, if that is a supervisor.
pub(super) async fn tell_supervisor(child: &Pcb, news: impl Serialize + Send + 'static) {
    let Some(parent) = parent_of(child) else { return };
    let alias = child.node.addr(Dest::Alias(Core::reference_by(parent, STARTS)));
    // If the connection has gone, the link says so.
    let _ = alias.send(news).no_connect().await;
}

fn parent_of(child: &Pcb) -> Option<Pid> {
    child.ties()?.peek()?.parent
}

/// Hears when the servers that a bytecode process spawns with a link have finished their `init`.
#[derive(Debug)]
pub struct Starts(UnboundedReceiver<Pid>);

impl Starts {
    /// This must come before the spawn, since a server may start and end before that has returned.
    pub fn watch(parent: &Guest) -> Self {
        let (sender, receiver) = unbounded_channel();
        parent.pcb.ties().map(|mut ties| ties.get().starts.replace(sender));
        Self(receiver)
    }

    /// Waits for `child` to start. If it exits first, this takes the link's message, as
    /// `proc_lib:start_link` does, and gives the reason.
    pub async fn wait(mut self, parent: &Guest, child: Pid) -> Result<(), Reason> {
        let gone = parent.make_ref();
        let monitor = parent.monitor(Dest::Pid(child), move |_| Term::from(gone)).await;
        let has_started = loop {
            tokio::select! {
                biased;
                Some(started) = self.0.recv() => if started == child { break true },
                _ = parent.receive_if(|message: &Term| message.as_reference() == Some(gone)) => {
                    break std::iter::from_fn(|| self.0.try_recv().ok()).any(|pid| pid == child);
                }
            }
        };
        parent.demonitor(monitor);
        parent.pcb.ties().map(|mut ties| ties.get().starts.take());
        if has_started {
            return Ok(());
        }
        let reason_in = |message: &Term| match message.as_tuple()? {
            &[tag, from, reason] if tag == atoms::EXIT && from.as_pid() == Some(child) => {
                Some(Reason::from(reason.to_term()))
            }
            _ => None,
        };
        // A monitor fires at once for a child that has yet to tell its links, so this may have to wait.
        let is_linked = |ties: &Ties| ties.linked().any(|pid| pid == child);
        let is_due = parent.pcb.ties().is_some_and(|ties| ties.peek().is_some_and(is_linked));
        let time = if is_due && parent.pcb.traps_exits() { Duration::MAX } else { Duration::ZERO };
        let exit = parent.receive_if(|message: &Term| reason_in(message).is_some());
        Err(exit.timeout(time).await.ok().as_ref().and_then(reason_in).unwrap_or(Reason::NORMAL))
    }
}
