//! A call whose answer, or failure, arrives in a mailbox.

use std::sync::Arc;

use trapline_runtime::internal::behaviours::{
    Ending, Message, MonitorAlias, MonitorEntry, Pcb, monitor, reply_to,
};
use trapline_runtime::{CallError, Dest, Reply};
use trapline_term::Term;

/// A `Reply` whose answer comes to `mailbox` as `{Tag, Value}`, and whose loss as `failed` makes it.
pub(crate) fn reply<M: Send + 'static>(
    mailbox: &Arc<Pcb>,
    failed: fn(CallError) -> M,
) -> Reply<Term> {
    // A `Reply` answers or fails a monitor's alias. This one has no server to be on.
    let (serial, mut guard) = (mailbox.next_serial(), entry(failed));
    guard.alias = Some(MonitorAlias::UntilReply);
    mailbox.monitor_local(serial, Some(mailbox), guard);
    reply_to(mailbox.node(), mailbox.pid(), mailbox.reference(serial))
}

/// Monitors `target`, whose end comes to `mailbox` as the error of a call to it.
pub(crate) async fn watch<M: Send + 'static>(
    mailbox: &Arc<Pcb>,
    target: Dest,
    failed: fn(CallError) -> M,
) {
    monitor(mailbox, mailbox.next_serial(), target, entry(failed)).await;
}

fn entry<M: Send + 'static>(failed: fn(CallError) -> M) -> MonitorEntry {
    MonitorEntry::new(move |_, mut ending| {
        // The request may have taken another connection than the monitor.
        if let Ending::Lost(loss) = &mut ending {
            loss.was_up = true;
        }
        Some(Message::moved(failed(ending.into())))
    })
}
