//! How the node's own errors, such as a crash, reach OTP's `logger`.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::vm::ProcessContext;
use parking_lot::Mutex;
use trapline_runtime::{Dest, Node};
use trapline_term::{Term, TermRef, atom, atoms};

use super::{Kernel, Service, user};
use crate::vm::{Beam, Services};

/// `system_flag(system_logger, _)`: who is told when a process crashes. The logger sets it as it starts.
pub(crate) struct SystemLogger(Mutex<Term>);

impl Default for SystemLogger {
    fn default() -> Self {
        Self(Mutex::new(atom!("logger").into()))
    }
}

impl SystemLogger {
    /// The flag goes back to `logger` when its process has exited.
    pub(crate) fn get(&self, node: &Node) -> Term {
        let mut logger = self.0.lock();
        if logger.as_pid().is_some_and(|pid| !node.is_alive(pid)) {
            *logger = atom!("logger").into();
        }
        logger.clone()
    }

    /// Returns the old value, if the new one is valid.
    pub(crate) fn set(&self, node: &Node, to: TermRef<'_>) -> Option<Term> {
        self.get(node);
        let is_valid = to.as_pid().is_some() || to == atom!("logger") || to == atoms::UNDEFINED;
        is_valid.then(|| std::mem::replace(&mut *self.0.lock(), to.into()))
    }
}

impl Services for Kernel {
    fn log_error(
        &self,
        beam: &Arc<Beam>,
        process: &ProcessContext,
        format: &str,
        args: Term,
    ) -> bool {
        let (logger, node) = (self.system_logger.get(process.node()), process.node());
        let logger = match logger.as_pid() {
            Some(pid) => Dest::Pid(pid),
            None if logger.as_atom() == Some(atoms::UNDEFINED) => return true,
            None if self.is_up(Service::Kernel) => Dest::Name(atom!("logger")),
            None => return false,
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let tag = [(atom!("tag"), atoms::ERROR), (atom!("emulator"), atoms::TRUE)];
        let meta = [
            (atom!("pid"), process.pid().into()),
            (atom!("gl"), process.group_leader().unwrap_or_else(|| user(beam, node)).into()),
            (atom!("time"), now.as_micros().into()),
            (atom!("error_logger"), Term::map(tag.map(|(key, value)| (key.into(), value.into())))),
        ];
        let event = Term::tuple([
            atom!("log").into(),
            atoms::ERROR.into(),
            Term::charlist(format),
            args,
            Term::map(meta.map(|(key, value)| (key.into(), value))),
        ]);
        node.addr(logger).try_send(event).is_ok()
    }
}
