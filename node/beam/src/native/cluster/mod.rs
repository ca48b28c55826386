//! Built-ins about other nodes. OTP's `erlang`, `erpc` and `net_adm` build the rest on these.

mod cookies;
mod net_kernel;
mod nodes;
mod spawning;
mod subscriptions;

use trapline_runtime::NodeName;

use super::Context;

impl Context<'_> {
    /// Whether the node has a name, and so can connect to others.
    fn is_distributed(&self) -> bool {
        self.guest.node().name() != NodeName::NONE
    }
}
