//! The callbacks of the application `kernel`, which are OTP's own but for this.

use tokio::time::timeout;
use trapline_builtins::functions::{Interpreter, Role};
use trapline_runtime::Dest;
use trapline_runtime::internal::beam::STALL_TIMEOUT;
use trapline_term::TermRef;

use crate::vm::Context;

bifs! { "kernel":
    "stop" / 1 => traps stop,
}

/// The file server has ended by now, and the processes that buffer its files are writing them out.
/// The kernel's master kills them as soon as this returns.
async fn stop(cx: &mut Context<'_>, _state: TermRef<'_>) {
    let (ended, leader) = (cx.process.node().local_mailbox(), cx.process.group_leader());
    let mut helpers = cx.process.core().processes.all();
    helpers.retain(|it| {
        cx.state.beam.role(it) == Role::Helper && it.group_leader().as_deref() == leader.as_ref()
    });
    let wait = async {
        for helper in helpers {
            ended.monitor(Dest::Pid(helper.pid()), drop).await;
            let _ = ended.receive().await;
        }
    };
    let _ = timeout(STALL_TIMEOUT, wait).await;
}
