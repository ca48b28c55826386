//! Links.
//!
//! A local link changes under both ends' locks. A remote one can't, so a link and an unlink may
//! cross on the wire. An unlink therefore carries an id, and its sender keeps the link as a
//! tombstone, deaf to links and exits, until that id is acknowledged.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use trapline_term::Pid;

use super::ties::TiesGuard;
use super::{Exit, Pcb};
use crate::Reason;
use crate::remote::Peer;
use crate::remote::signal::Signal;

pub(crate) struct Link {
    /// The connection that it crosses.
    pub(crate) peer: Option<Arc<Peer>>,
    /// The unlink that has not been acknowledged yet.
    pub(crate) unlinking: Option<u64>,
    /// Whether this end gets the other's exit as a priority message.
    pub(crate) has_priority: bool,
}

impl Link {
    const LOCAL: Self = Self { peer: None, unlinking: None, has_priority: false };

    fn over(peer: &Arc<Peer>) -> Self {
        Self { peer: Some(Arc::clone(peer)), ..Self::LOCAL }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.unlinking.is_none()
    }
}

/// The other end of a link or a monitor has exited.
pub(crate) struct Gone;

impl Pcb {
    /// Locks two different processes, lower id first.
    fn both<'a>(&'a self, other: &'a Self) -> (Option<TiesGuard<'a>>, Option<TiesGuard<'a>>) {
        if self.id < other.id {
            (self.ties(), other.ties())
        } else {
            let theirs = other.ties();
            (self.ties(), theirs)
        }
    }

    pub(crate) fn link_local(&self, other: &Self) -> Result<(), Gone> {
        if self.id == other.id {
            return Ok(());
        }
        let (own, theirs) = self.both(other);
        let mut theirs = theirs.ok_or(Gone)?;
        if let Some(mut own) = own {
            own.get().links.entry(other.pid()).or_insert(Link::LOCAL);
            theirs.get().links.entry(self.pid()).or_insert(Link::LOCAL);
        }
        Ok(())
    }

    pub(crate) fn link_remote(self: &Arc<Self>, peer: &Arc<Peer>, to: Pid) {
        let Some(mut ties) = self.ties() else { return };
        if ties.get().links.get(&to).is_some_and(Link::is_active) {
            return;
        }
        if peer.add_dependent(self, ties.get()).is_err() {
            return self.take_exit(ties, Exit { from: to, reason: Reason::NOCONNECTION });
        }
        ties.get().links.insert(to, Link::over(peer));
        peer.post(self.lane(), Signal::Link { from: self.pid(), to });
    }

    pub(crate) fn set_link_priority(&self, other: Pid, has_priority: bool) {
        if let Some(link) = self.ties().as_mut().and_then(|ties| ties.get().links.get_mut(&other)) {
            link.has_priority = has_priority;
        }
    }

    /// Acts as if a link to `other` had broken at once. Only a process that traps exits survives.
    pub(crate) fn link_failed(self: &Arc<Self>, other: Pid, reason: Reason) {
        if let Some(ties) = self.ties() {
            self.take_exit(ties, Exit { from: other, reason });
        }
    }

    pub(crate) fn unlink(&self, to: Pid) {
        if let Some(other) = self.core().process(to).filter(|other| other.id != self.id) {
            let (own, theirs) = self.both(&other);
            own.map(|mut ties| ties.get().links.remove(&to));
            theirs.map(|mut ties| ties.get().links.remove(&self.pid()));
            return;
        }
        let Some(mut ties) = self.ties() else { return };
        let links = &mut ties.get().links;
        match links.get_mut(&to) {
            Some(Link { peer: Some(peer), unlinking: unlinking @ None, .. }) => {
                let id = *unlinking.insert(self.next_serial());
                peer.post(self.lane(), Signal::Unlink { from: self.pid(), to, id });
            }
            // It is exiting, and its signal must find no link.
            Some(Link { peer: None, .. }) => drop(links.remove(&to)),
            Some(_) | None => {}
        }
    }

    /// Records a link that a process on `peer` has made. If the connection has ended, that is news
    /// for this process at once.
    pub(crate) fn accept_link(self: &Arc<Self>, peer: &Arc<Peer>, from: Pid) -> Result<(), Gone> {
        let mut ties = self.ties().ok_or(Gone)?;
        if peer.add_dependent(self, ties.get()).is_ok() {
            ties.get().links.entry(from).or_insert_with(|| Link::over(peer));
        } else {
            self.take_exit(ties, Exit { from, reason: Reason::NOCONNECTION });
        }
        Ok(())
    }

    /// The acknowledgement is posted under the lock, or a new link could overtake it.
    pub(crate) fn accept_unlink(&self, peer: &Peer, from: Pid, id: u64) {
        let mut ties = self.ties();
        if let Some(links) = ties.as_mut().map(|ties| &mut ties.get().links)
            && links.get(&from).is_some_and(Link::is_active)
        {
            links.remove(&from);
        }
        peer.post(self.lane(), Signal::UnlinkAck { from: self.pid(), to: from, id });
    }

    pub(crate) fn accept_unlink_ack(&self, from: Pid, id: u64) {
        let Some(mut ties) = self.ties() else { return };
        let links = &mut ties.get().links;
        if links.get(&from).is_some_and(|link| link.unlinking == Some(id)) {
            links.remove(&from);
        }
    }

    /// Acts on the exit of `from`, if the two are still linked.
    pub(crate) fn link_exited(self: &Arc<Self>, from: Pid, reason: Reason) {
        let Some(mut ties) = self.ties() else { return };
        let links = &mut ties.get().links;
        if links.get(&from).is_some_and(Link::is_active) {
            let has_priority = links.remove(&from).is_some_and(|link| link.has_priority);
            self.take_exit_as(ties, Exit { from, reason }, has_priority);
        }
    }

    /// Removes the link to `other` if it still crosses `peer`. That goes for a tombstone too, since
    /// its acknowledgement will never come.
    pub(crate) fn link_lost(self: &Arc<Self>, other: Pid, peer: &Peer) {
        let Some(mut ties) = self.ties() else { return };
        if let Entry::Occupied(link) = ties.get().links.entry(other)
            && link.get().peer.as_ref().is_some_and(|over| over.epoch() == peer.epoch())
            && let link = link.remove()
            && link.is_active()
        {
            let exit = Exit { from: other, reason: Reason::NOCONNECTION };
            self.take_exit_as(ties, exit, link.has_priority);
        }
    }

    pub(super) fn tell_links(&self, links: HashMap<Pid, Link>, reason: &Reason) {
        let from = self.pid();
        let mut links: Vec<_> = links.into_iter().filter(|(_, link)| link.is_active()).collect();
        links.sort_unstable_by_key(|(to, _)| *to);
        for (to, link) in links {
            if let Some(peer) = link.peer {
                peer.post(self.lane(), Signal::LinkExit { from, to, reason: reason.encode() });
            } else if let Some(other) = self.core().process(to) {
                other.link_exited(from, reason.clone());
            }
        }
    }
}
