//! Sending what is queued for sockets and for other nodes, once no process runs any more.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::{Either, join, join_all, select};

use super::Core;
use super::timetable::{Phase, Progress};
use crate::Cause;
use crate::remote::Peer;

/// A stop gives up on a reader that has taken nothing for this long.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(15);

/// A socket with a queue of output, which would be lost with the OS process.
pub trait Outlet: Send + Sync {
    /// Takes no more output.
    fn close(&self);

    /// Gives the kernel what it takes at once, and returns how many bytes are left.
    fn flush_some(&self) -> usize;

    /// How many bytes the kernel has taken that the reader has not acknowledged.
    fn unacknowledged(&self) -> usize;

    /// Resets the connection if output is left, so that its reader can't take a part for the whole.
    fn abort(&self);

    /// Whether its input is still being read. Input that comes after that resets the connection,
    /// which drops what the kernel has yet to send.
    fn is_lingering(&self) -> bool;

    /// The address of the other end.
    fn peer_addr(&self) -> SocketAddr;
}

/// A node's outlets, by their addresses in memory.
#[derive(Default)]
pub(super) struct Outlets(DashMap<usize, Arc<dyn Outlet>>);

fn key(outlet: &dyn Outlet) -> usize {
    std::ptr::from_ref(outlet).addr()
}

impl Outlets {
    fn all(&self) -> Vec<Arc<dyn Outlet>> {
        self.0.iter().map(|outlet| Arc::clone(&outlet)).collect()
    }

    pub(super) fn abort(&self) {
        self.all().iter().for_each(|outlet| outlet.abort());
    }
}

impl Core {
    /// Has a stop flush `outlet`.
    pub fn add_outlet(&self, outlet: Arc<dyn Outlet>) {
        self.lifecycle.outlets.0.insert(key(&*outlet), outlet);
    }

    /// Undoes [`Core::add_outlet`].
    pub fn remove_outlet(&self, outlet: &dyn Outlet) {
        self.lifecycle.outlets.0.remove(&key(outlet));
    }

    /// Logs that a stop has given up on `bytes` of an outlet's output.
    pub fn report_unsent(&self, outlet: &dyn Outlet, bytes: usize) {
        self.note_cut_short();
        tracing::warn!(to = %outlet.peer_addr(), bytes, "dropped output that a socket had not sent");
    }

    /// Logs that a stop has left `bytes` of an outlet's output to the kernel. They may yet arrive.
    pub fn report_unacknowledged(&self, outlet: &dyn Outlet, bytes: usize) {
        tracing::warn!(
            to = %outlet.peer_addr(), bytes,
            "gave up waiting for a socket's reader; it gets the rest only if it sends nothing first"
        );
    }
}

pub(super) async fn flush(core: &Core) {
    let (mut peers, outlets) = (core.peers.all(), core.lifecycle.outlets.all());
    // An attempt with nothing to deliver, such as a seed's, is not worth waiting for.
    peers.retain(|peer| peer.is_up() || peer.vitals().buffered > 0);
    outlets.iter().for_each(|outlet| outlet.close());
    let peers = join_all(peers.iter().map(|peer| flush_peer(core, peer)));
    join(peers, join_all(outlets.iter().map(|outlet| flush_outlet(core, &**outlet)))).await;
}

async fn flush_outlet(core: &Core, outlet: &dyn Outlet) {
    let (mut progress, mut left) = (Progress::new(STALL_TIMEOUT), 0);
    let mut is_behind = false;
    let is_over = || {
        left = outlet.flush_some();
        is_behind |= left > 0;
        let unread = left + outlet.unacknowledged();
        let is_done = unread == 0 && !(is_behind && outlet.is_lingering());
        is_done || progress.has_stalled(unread as u64)
    };
    core.lifecycle.timetable.wait_until(Phase::Flush, is_over).await;
    if left > 0 {
        outlet.abort();
        core.report_unsent(outlet, left);
    } else if let bytes @ 1.. = outlet.unacknowledged() {
        core.report_unacknowledged(outlet, bytes);
    }
}

/// The peer hangs up once it has read everything.
async fn flush_peer(core: &Core, peer: &Peer) {
    let hung_up = async {
        let _ = peer.settled().await;
        peer.drain();
        peer.closed().await
    };
    let (mut progress, mut bytes) = (Progress::new(STALL_TIMEOUT), 0);
    let has_stalled = || {
        let vitals = peer.vitals();
        bytes = vitals.buffered;
        progress.has_stalled(vitals.sent.signals + vitals.sent.bytes)
    };
    let stalled = core.lifecycle.timetable.wait_until(Phase::Flush, has_stalled);
    let was_in_time = match select(pin!(hung_up), pin!(stalled)).await {
        Either::Left((Cause::Silent(_), _)) => true,
        Either::Left(_) => return,
        Either::Right((was_in_time, _)) => was_in_time,
    };
    if bytes > 0 || !was_in_time {
        core.note_cut_short();
    }
    tracing::warn!(node = %peer.name(), unsent_bytes = bytes, "gave up on flushing a connection");
}
