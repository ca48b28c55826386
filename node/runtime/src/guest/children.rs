//! Spawning from bytecode.

use std::any::TypeId;
use std::sync::Arc;

use trapline_term::{Pid, Ref, Term};

use super::{Guest, MonitorOptions};
use crate::{Priority, Process, Spawnable};

/// How a child starts out.
#[derive(Debug, Default)]
pub struct Birth {
    /// Whether it is linked to its parent.
    pub link: bool,
    /// Whether its exit then comes as a priority message.
    pub link_has_priority: bool,
    /// Its parent's monitor on it, under a reference from [`Guest::make_ref`].
    pub monitor: Option<(Ref, MonitorOptions)>,
    /// Its priority.
    pub priority: Priority,
}

impl Guest {
    /// Starts a process with this one's group leader, unless the node is full or has stopped.
    /// `announce` runs before the child can.
    #[inline]
    pub fn spawn_child(
        &self,
        code: impl Spawnable<Term>,
        Birth { link, link_has_priority, monitor, priority }: Birth,
        announce: impl FnOnce(Pid),
    ) -> Option<Pid> {
        let (parent, child) = (&self.pcb, self.node().create(code.origin(), TypeId::of::<Term>));
        if child.is_exiting() {
            return None;
        }
        let pid = child.pid();
        child.set_priority(priority);
        child.inherit_group_leader(parent);
        announce(pid);
        // The child can't finish before it is launched, so neither tie can fail.
        if link {
            child.set_parent(parent.pid());
            let _ = parent.link_local(&child);
            if link_has_priority {
                parent.set_link_priority(pid, true);
            }
        }
        if let Some((reference, options)) = monitor
            && let Some(serial) = parent.serial_of(reference)
        {
            parent.monitor_local(serial, &child, parent.down_notice(serial, pid.into(), options));
        }
        let process = Process::new(Arc::clone(&child), code.codec());
        child.launch(code.into_body(process));
        Some(pid)
    }
}
