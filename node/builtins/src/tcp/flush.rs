//! What a node's stop does with the output that its sockets have queued.

use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::{Output, Phase, Progress, STALL_TIMEOUT, Stop, core};

use super::Error;
use super::connection::{Connection, State};
use crate::ports::ownership::Device;

/// A node's open connections.
#[derive(Default)]
pub(super) struct Connections {
    by_address: DashMap<usize, Arc<Connection>>,
    /// Set once the node's stop knows of them.
    registered: OnceLock<()>,
}

impl Connections {
    pub(super) fn add(node: &Node, connection: &Arc<Connection>) {
        let all = core(node).extension::<Self>();
        all.registered
            .get_or_init(|| Stop::of(core(node)).outputs.lock().push(Arc::clone(&all) as _));
        all.by_address.insert(Arc::as_ptr(connection).addr(), Arc::clone(connection));
    }

    pub(super) fn remove(node: &Node, connection: &Arc<Connection>) {
        core(node).extension::<Self>().by_address.remove(&Arc::as_ptr(connection).addr());
    }

    fn all(&self) -> Vec<Arc<Connection>> {
        self.by_address.iter().map(|connection| Arc::clone(&connection)).collect()
    }
}

impl Output for Connections {
    fn flush(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()> {
        let all = self.all();
        all.iter().for_each(|connection| connection.close());
        async move { _ = join_all(all.iter().map(|it| it.flush_at_stop(&node))).await }.boxed()
    }

    fn abort(&self) {
        self.all().iter().for_each(|connection| connection.abort());
    }
}

impl Connection {
    async fn flush_at_stop(&self, node: &Node) {
        let (mut progress, mut left, mut is_behind) = (Progress::new(STALL_TIMEOUT), 0, false);
        let is_over = || {
            let mut state = self.state.lock();
            left = 0;
            if let State { stream: Some(stream), output, .. } = &mut *state {
                output.write_now(stream);
                left = output.len();
            }
            is_behind |= left > 0;
            let unread = left + state.unacknowledged();
            // Input that comes once nobody reads it resets the connection, and the kernel then drops
            // what it has yet to send. So a reader that was behind is waited for until it hangs up.
            let is_done = unread == 0 && !(is_behind && state.stream.is_some());
            is_done || progress.has_stalled(unread as u64)
        };
        Stop::of(core(node)).wait_until(Phase::Flush, is_over).await;
        let unacknowledged = self.state.lock().unacknowledged();
        if left > 0 {
            self.abort();
            self.report_unsent(node, left);
        } else if unacknowledged > 0 {
            self.report_unacknowledged(node, unacknowledged);
        }
    }

    /// Resets the connection if output is left, so that its reader can't take a part for the whole.
    fn abort(&self) {
        let mut state = self.state.lock();
        if let bytes @ 1.. = state.output.len()
            && state.stream.is_some()
        {
            state.reset(Error::Unsent { bytes });
        }
    }

    /// Logs that a stop has given up on `bytes` of output.
    pub(super) fn report_unsent(&self, node: &Node, bytes: usize) {
        Stop::of(core(node)).note_cut_short();
        tracing::warn!(to = %self.peer, bytes, "dropped output that a socket had not sent");
    }

    /// Logs that a stop has left `bytes` of output to the kernel. They may yet arrive.
    pub(super) fn report_unacknowledged(&self, node: &Node, bytes: usize) {
        Stop::of(core(node)).note_cut_short();
        tracing::warn!(
            to = %self.peer, bytes,
            "gave up waiting for a socket's reader; it gets the rest only if it sends nothing first"
        );
    }
}
