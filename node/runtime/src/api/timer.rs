//! Timers that send a message later.

use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::{Class, Path, SendMode, Transfer, node_of, report_untold};
use crate::base::{DropGuard, debug_as};
use crate::process::Pcb;
use crate::scheduler::{LONGEST, TimerKey};
use crate::{Addr, Node, Process};

/// A message that is waiting for its time. Dropping this handle leaves the timer running.
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let mailbox = node.mailbox::<String>();
/// let timer = mailbox.send_after(Duration::from_secs(3600), "an hour has passed".into());
/// assert!(timer.cancel());
/// assert_eq!(timer.remaining(), None);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Timer {
    node: Node,
    key: TimerKey,
    /// Once it has fired: its receiver, and the numbers among which its message is.
    delivery: Arc<OnceLock<(Weak<Pcb>, Range<u64>)>>,
}

/// Marks a timer's message. Monitors count their marks up from 1, so these count down.
fn tag((_, number): TimerKey) -> u32 {
    u32::MAX - number as u16 as u32
}

impl<M: Send + 'static> Addr<M> {
    /// Sends a message after `delay`. A timer for a process on this node ends with that process.
    pub fn send_after(&self, delay: Duration, message: M) -> Timer {
        let (node, delivery) = (node_of(self).clone(), Arc::<OnceLock<_>>::default());
        let owner = match &self.0 {
            Path::Direct(process) => Some(Arc::clone(process)),
            Path::Routed(_) => self.pid().and_then(|pid| node.core.process(pid)),
        };
        let (addr, message, record) =
            (self.clone(), DropGuard::new(message), Arc::clone(&delivery));
        let send = move |key| {
            let receiver = node_of(&addr).core.local(addr.dest()).filter(|it| !it.is_interpreted());
            let first = receiver.as_ref().map(|receiver| receiver.mailbox().next_number());
            let mut transfer = Transfer::new(message.into_inner());
            (transfer.class, transfer.tag) = (Class::Exempt, tag(key));
            if let Err(error) = transfer.now(&addr, SendMode::Force) {
                report_untold(&addr, &error.failure);
            }
            if let Some((to, first)) = receiver.zip(first) {
                record.get_or_init(|| (Arc::downgrade(&to), first..to.mailbox().next_number()));
            }
        };
        let key = node.core.start_timer(owner, Instant::now() + delay.min(LONGEST), send);
        Timer { node, key, delivery }
    }
}

impl<M: Send + 'static> Process<M> {
    /// Sends this process a message after `delay`. The timer ends with the process.
    pub fn send_after(&self, delay: Duration, message: M) -> Timer {
        self.addr().send_after(delay, message)
    }
}

impl Timer {
    /// Stops the timer, and returns whether that was in time. A message that waits in the
    /// mailbox of a Rust process on this node is taken back, so it is too late only once the message
    /// has been received, or has gone to Erlang code or to another node.
    pub fn cancel(&self) -> bool {
        self.node.core.cancel_timer(self.key)
            || self.delivery.get().is_some_and(|(receiver, numbers)| {
                let Some(receiver) = receiver.upgrade() else { return false };
                receiver.mailbox().withdraw(numbers.clone(), |it| it.tag == tag(self.key))
            })
    }

    /// The time left, unless the timer has fired or been cancelled.
    pub fn remaining(&self) -> Option<Duration> {
        self.node.core.timers.remaining(self.key)
    }
}

debug_as! { [] Timer, |it| ("Timer {{ remaining: {:?} }}", it.remaining()); }
