//! Telling systemd how the node is doing. Without `NOTIFY_SOCKET` nothing is sent.

use sd_notify::NotifyState::{self, Ready, Status, Stopping};

use crate::NodeName;

pub(super) fn ready(name: NodeName) {
    notify(&[Ready, Status(&format!("running as {name}"))]);
}

pub(super) fn stopping() {
    notify(&[Stopping, Status("stopping")]);
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(target: "trapline", %error, "cannot notify systemd at NOTIFY_SOCKET");
    }
}
