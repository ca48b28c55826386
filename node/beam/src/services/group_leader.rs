//! The group leader that marks a service's processes. It passes their requests on to `user`.

use trapline_term::{Pid, Term};

use super::applier::Applier;
use super::io::user;
use crate::vm::spawn_task;

pub(super) fn start(Applier { beam, node, .. }: &Applier) -> Pid {
    let (mailbox, user) = (node.mailbox::<Term>(), node.addr(user(beam, node)));
    let pid = mailbox.pid();
    spawn_task(node, async move {
        while let Ok(request) = mailbox.receive().await {
            user.send(request).await;
        }
    });
    pid
}
