//! Links. One fires in [`Pcb::link_exited`].
//!
//! A local link changes under both ends' locks. A remote one can't, so a link and an unlink may
//! cross on the wire. An unlink therefore carries an id, and its sender keeps the link as a
//! tombstone, deaf to links and exits, until that id is acknowledged.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use trapline_term::Pid;
use trapline_types::{Epoch, Reason};

use super::{Exit, Gone, Pcb, Relations, RelationsGuard};

/// One end of a link.
#[derive(Default)]
pub struct Link {
    /// The connection that it crosses.
    pub(crate) epoch: Option<Epoch>,
    /// The id of the unlink that has not been acknowledged yet.
    pub(crate) unlinking: Option<u64>,
    /// Whether this end gets the other's exit as a priority message.
    pub has_priority: bool,
}

impl Relations {
    /// The processes that it is linked to, in order.
    pub fn linked(&self) -> Vec<Pid> {
        let active = self.links.iter().filter(|(_, link)| link.unlinking.is_none());
        let mut linked: Vec<_> = active.map(|(pid, _)| *pid).collect();
        linked.sort_unstable();
        linked
    }

    /// Records a link over `epoch`, and returns whether it is new. Only the process that has
    /// unlinked `revives` a tombstone.
    pub(crate) fn add_remote_link(&mut self, other: Pid, epoch: Epoch, revives: bool) -> bool {
        let stands =
            |link: &Link| link.epoch >= Some(epoch) && !(revives && link.unlinking.is_some());
        let is_new = !self.links.get(&other).is_some_and(stands);
        if is_new {
            self.links.insert(other, Link { epoch: Some(epoch), ..Link::default() });
        }
        is_new
    }

    /// Removes the link, but `only` if it is the one that is meant.
    pub(crate) fn remove_link(&mut self, to: Pid, only: impl Fn(&Link) -> bool) -> Option<Link> {
        match self.links.entry(to) {
            Entry::Occupied(link) if only(link.get()) => Some(link.remove()),
            _ => None,
        }
    }
}

impl Pcb {
    /// Locks two different processes, lower id first.
    fn both<'a>(&'a self, other: &'a Self) -> [Option<RelationsGuard<'a>>; 2] {
        if self.header.id < other.header.id {
            [self.relations(), other.relations()]
        } else {
            let theirs = other.relations();
            [self.relations(), theirs]
        }
    }

    /// Links to a process on this node, which is `None` if it is gone. A process that traps exits
    /// then gets `noproc` from `pid`, if that is known, instead of an error.
    pub fn link_local(self: &Arc<Self>, to: Option<&Self>, pid: Option<Pid>) -> Result<(), Gone> {
        to.ok_or(Gone).and_then(|other| self.add_local_link(other)).or_else(|Gone| {
            let from = pid.filter(|_| self.traps_exits()).ok_or(Gone)?;
            self.link_failed(from, Reason::NOPROC);
            Ok(())
        })
    }

    pub(super) fn add_local_link(&self, other: &Self) -> Result<(), Gone> {
        if self != other {
            let [own, theirs] = self.both(other);
            let mut theirs = theirs.ok_or(Gone)?;
            if let Some(mut own) = own {
                own.links.entry(other.pid()).or_default();
                theirs.links.entry(self.pid()).or_default();
            }
        }
        Ok(())
    }

    pub(crate) fn remove_local_link(&self, other: &Self) {
        let [own, theirs] = self.both(other);
        own.map(|mut own| own.links.remove(&other.pid()));
        theirs.map(|mut theirs| theirs.links.remove(&self.pid()));
    }

    /// Acts as if a link to `from` had broken at once.
    pub(crate) fn link_failed(self: &Arc<Self>, from: Pid, reason: Reason) {
        if let Some(relations) = self.relations() {
            self.take_exit(relations, Exit { from, reason }, false);
        }
    }

    /// Fires the link to `from`, which has exited, if the two are still linked.
    pub(crate) fn link_exited(self: &Arc<Self>, from: Pid, reason: Reason) {
        self.break_link(Exit { from, reason }, |link| link.unlinking.is_none());
    }

    /// Removes a link that `is_meant`, and fires it unless it is a tombstone.
    pub(crate) fn break_link(self: &Arc<Self>, exit: Exit, is_meant: impl Fn(&Link) -> bool) {
        if let Some(mut relations) = self.relations()
            && let Some(Link { unlinking: None, has_priority, .. }) =
                relations.remove_link(exit.from, is_meant)
        {
            self.take_exit(relations, exit, has_priority);
        }
    }
}
