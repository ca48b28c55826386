//! The monitors that the peer's processes hold on this node's.
//!
//! Erlang has no signal for a call, nor for its refusal. But `gen_server:call` monitors its server,
//! and uses that monitor as the alias for the answer. So a request whose alias is such a monitor is
//! a call, and the monitor's firing is how its caller can be told that no answer will come.

use foldhash::HashMap;
use trapline_runtime::internal::dist::{Signal, Target};
use trapline_term::etf::envelope::gen_call;
use trapline_term::{Pid, Ref};

#[derive(Debug, Default)]
pub(super) struct Monitors {
    held: HashMap<Ref, Monitor>,
    /// The `Release` signals for guarded calls that are over, which are yet to be delivered.
    pub(super) releases: Vec<Signal>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Monitor {
    pub(super) holder: Pid,
    pub(super) target: Target,
    is_guarded: bool,
}

impl Monitors {
    pub(super) fn add(&mut self, reference: Ref, holder: Pid, target: Target) {
        self.held.insert(reference, Monitor { holder, target, is_guarded: false });
    }

    pub(super) fn get(&self, reference: Ref) -> Option<Monitor> {
        self.held.get(&reference).copied()
    }

    pub(super) fn remove(&mut self, reference: Ref) -> Option<Monitor> {
        let monitor = self.held.remove(&reference)?;
        if monitor.is_guarded {
            self.releases.push(Signal::Release { alias: reference });
        }
        Some(monitor)
    }

    /// A call is over when its monitor is gone.
    pub(super) fn guard(&mut self, alias: Ref) {
        match self.held.get_mut(&alias) {
            Some(monitor) => monitor.is_guarded = true,
            None => self.releases.push(Signal::Release { alias }),
        }
    }

    /// Notes what a signal from the peer does to its monitors, and tells calls from other messages.
    pub(super) fn handle(&mut self, signal: Signal) -> Signal {
        match signal {
            Signal::Monitor { from, to, reference } => self.add(reference, from, to),
            Signal::Demonitor { reference, .. } => _ = self.remove(reference),
            Signal::Send { to, payload } => {
                return match self.call_in(&payload.bytes, to) {
                    Some((from, reference)) => Signal::Call { from, to, reference, payload },
                    None => Signal::Send { to, payload },
                };
            }
            _ => {}
        }
        signal
    }

    /// The caller and its monitor, if `message` is a request that it has sent straight to `server`.
    fn call_in(&self, message: &[u8], server: Target) -> Option<(Pid, Ref)> {
        let alias = gen_call(message)?;
        let monitor = self.get(alias).filter(|monitor| monitor.target == server)?;
        Some((monitor.holder, alias))
    }
}
