//! A socket on its way from one owner to the next.

use std::fmt;
use std::sync::Arc;

use trapline_runtime::Process;
use trapline_runtime::internal::builtins::Pcb;

use super::{Error, Socket};
use crate::ports::Ownership;

/// A [`Socket`] or a [`Listener`](super::Listener) that its owner has released.
///
/// Pass it to the next owner, as an argument or in a local message. The old owner's exit no longer
/// closes the socket, but dropping this unclaimed does.
#[must_use = "the socket closes if this is dropped"]
pub struct Handover<T = Socket> {
    item: T,
    unclaimed: Unclaimed,
}

struct Unclaimed(Option<Arc<Ownership>>);

impl<T> Handover<T> {
    pub(super) fn new(item: T, ownership: Arc<Ownership>, from: &Arc<Pcb>) -> Result<Self, Error> {
        ownership.transfer(Some(from), None)?;
        Ok(Self { item, unclaimed: Unclaimed(Some(ownership)) })
    }

    /// Makes `process` the owner. It must be on the same node.
    pub fn claim<M>(mut self, process: &Process<M>) -> Result<T, Error> {
        if let Some(ownership) = &self.unclaimed.0 {
            ownership.transfer(None, Some(Arc::clone(&process.pcb)))?;
        }
        self.unclaimed.0 = None;
        Ok(self.item)
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let Some(ownership) = &self.0 {
            ownership.close();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Handover<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handover").field(&self.item).finish()
    }
}
