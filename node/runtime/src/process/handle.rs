//! A process's handle on itself: who it is, and its mailbox.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use trapline_term::{Atom, Pid};

use super::Pcb;
use super::alias::AliasKind;
use crate::mailbox::reader::{Codec, Reader};
use crate::mailbox::scan::{AnyMessage, Scan};
use crate::{Addr, Bound, Dest, Mark, NameError, Node, Priority, ProcessInfo, Receive, Timer};

/// What a process uses to receive messages of type `M`, and to spawn, link and monitor.
///
/// ```
/// use trapline::{Down, Process};
///
/// enum News { Sum(u64), Gone(Down) }
///
/// #[trapline::process]
/// async fn add(numbers: Vec<u64>, boss: trapline::Addr<News>) {
///     boss.send(News::Sum(numbers.iter().sum())).await;
/// }
///
/// #[trapline::process]
/// async fn boss(p: Process<News>) -> Result<u64, String> {
///     p.spawn_monitor(add(vec![40, 2], p.addr()), News::Gone);
///     match p.receive().await {
///         News::Sum(sum) => Ok(sum),
///         News::Gone(down) => Err(format!("the worker exited with {}", down.reason)),
///     }
/// }
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// # let watcher = node.mailbox();
/// # watcher.spawn_monitor(boss(), |down| down.reason);
/// # assert!(watcher.receive().await?.is_normal());
/// # Ok(()) }
/// ```
///
/// Monitors, exit signals, timers and node events all arrive as an `M` too, through a function that
/// the process gives for each. That is usually one of `M`'s own variants.
pub struct Process<M> {
    pub(crate) pcb: Arc<Pcb>,
    pub(crate) reader: Reader<M>,
}

impl<M: Send + 'static> Process<M> {
    #[inline]
    pub(crate) fn new(pcb: Arc<Pcb>, codec: Option<Codec<M>>) -> Self {
        Self { reader: Reader::new(&pcb, codec), pcb }
    }

    /// This process's pid.
    pub fn pid(&self) -> Pid {
        self.pcb.pid()
    }

    /// This process's address.
    #[inline]
    pub fn addr(&self) -> Addr<M> {
        Addr::direct(Arc::clone(&self.pcb))
    }

    /// The node that this process runs on.
    #[inline]
    pub fn node(&self) -> &Node {
        &self.pcb.node
    }

    /// Waits for the next message.
    #[inline]
    pub fn receive(&self) -> Receive<'_, M> {
        Receive::new(self, AnyMessage)
    }

    /// Waits for the first message that `matches`, and leaves the others where they are.
    ///
    /// `matches` sees each message once. It must not itself use this mailbox. The `receive!` macro
    /// does the same with patterns and guards.
    #[inline]
    pub fn receive_if<F: FnMut(&M) -> bool>(&self, matches: F) -> Receive<'_, M, F> {
        Receive::new(self, matches)
    }

    /// Takes the next message if there is one. Like every call that isn't awaited, it is charged
    /// for but is no preemption point.
    pub fn try_receive(&self) -> Option<M> {
        Scan::new(self, AnyMessage).now()
    }

    /// Notes the end of the mailbox. Take a mark before sending a request, and wait for the answer
    /// [`since`](Receive::since) it: that costs the same however many messages are queued.
    pub fn mark(&self) -> Mark {
        self.pcb.mark()
    }

    /// Sends this process a message after `delay`. The timer ends with the process.
    pub fn send_after(&self, delay: Duration, message: M) -> Timer {
        self.addr().send_after(delay, message)
    }

    /// A second address of this process, which stops working at [`Process::unalias`].
    pub fn alias(&self) -> Addr<M> {
        self.alias_of(AliasKind::UntilRemoved)
    }

    /// An alias that stops working after one message.
    pub fn alias_once(&self) -> Addr<M> {
        self.alias_of(AliasKind::OneMessage)
    }

    fn alias_of(&self, kind: AliasKind) -> Addr<M> {
        Addr::own_alias(self.node(), self.pcb.alias(kind))
    }

    /// Drops all later messages to an alias. Returns whether it was this process's, and active.
    pub fn unalias(&self, alias: &Addr<M>) -> bool {
        matches!(alias.dest(), Dest::Alias(alias) if self.pcb.unalias(alias))
    }

    /// Gives this process a name on its node, until it exits.
    pub fn register(&self, name: impl AsRef<str>) -> Result<(), NameError> {
        self.pcb.register(Atom::new(name.as_ref())?)
    }

    /// Sets the priority from the next slice on, and returns the old one.
    pub fn set_priority(&self, priority: Priority) -> Priority {
        self.pcb.set_priority(priority)
    }

    /// Has this process killed if its mailbox ever holds more than `bytes`.
    ///
    /// A message counts with its own size, plus its encoded bytes or its term's memory. What a moved
    /// Rust value points to doesn't count, nor does what the process allocates itself.
    pub fn set_memory_limit(&self, bytes: Option<u64>) {
        self.pcb.inbox.set_memory_limit(bytes);
        self.pcb.enforce_memory_limit();
    }

    /// Bounds the number of messages in this process's mailbox, or lifts the bound. Senders that
    /// wait under the old one get in.
    pub fn set_bound(&self, bound: Option<Bound>) {
        self.pcb.set_bound(bound);
    }

    /// A snapshot of this process.
    pub fn info(&self) -> ProcessInfo {
        self.pcb.snapshot()
    }
}

impl<M> From<&Process<M>> for Dest {
    fn from(process: &Process<M>) -> Self {
        Self::Pid(process.pcb.pid())
    }
}

impl<M> fmt::Debug for Process<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Process({})", self.pcb.pid())
    }
}
