//! The group leader that marks a service's processes. It passes their requests on to `user`.

use trapline_runtime::internal::{core, defer};
use trapline_term::{Pid, Term};

use super::applier::Applier;
use super::io::user;

pub(super) fn start(Applier { beam, node, .. }: &Applier) -> Pid {
    let (mailbox, user) = (node.mailbox::<Term>(), node.addr(user(beam, node)));
    let (pid, tokio) = (mailbox.pid(), core(node).tokio().clone());
    let relay = async move {
        while let Ok(request) = mailbox.receive().await {
            user.send(request).await;
        }
    };
    defer(move || drop(tokio.spawn(relay)));
    pid
}
