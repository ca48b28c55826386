//! Group leaders: where a process's output goes. `None` stands for the node's own output.

use std::sync::Arc;

use trapline_term::Pid;

use super::Pcb;
use super::ties::Life;

impl Pcb {
    pub(crate) fn group_leader(&self) -> Option<Pid> {
        self.shared_leader().as_deref().copied()
    }

    pub(crate) fn set_group_leader(&self, leader: Option<Pid>) {
        self.share_leader(leader.map(Arc::new));
    }

    #[inline]
    pub(crate) fn inherit_group_leader(&self, parent: &Self) {
        if let leader @ Some(_) = parent.shared_leader() {
            self.share_leader(leader);
        }
    }

    #[inline]
    fn shared_leader(&self) -> Option<Arc<Pid>> {
        match &*self.life.lock() {
            Life::Alive { group_leader, .. } => group_leader.clone(),
            Life::Dead(_) => None,
        }
    }

    fn share_leader(&self, leader: Option<Arc<Pid>>) {
        if let Life::Alive { group_leader, .. } = &mut *self.life.lock() {
            *group_leader = leader;
        }
    }
}
