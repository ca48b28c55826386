//! A process's handle on itself, and the same for a tokio task.

use std::any::TypeId;
use std::ops::Deref;
use std::sync::Arc;

use trapline_term::{Atom, Pid};
use trapline_types::{Bound, Dest, NameError, Origin, Priority, Reason, panic_reason};

use super::{Codec, Reader, addr_of, read};
use crate::base::debug_as;
use crate::process::{Alias, Pcb};
use crate::remote::credit;
use crate::{Addr, MailboxReceive, Node, ProcessInfo};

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
    #[doc(hidden)]
    pub pcb: Arc<Pcb>,
    #[doc(hidden)]
    pub reader: Reader<M>,
}

/// The handle of a process whose message type has `codec`.
pub fn handle<M: Send + 'static>(pcb: Arc<Pcb>, codec: Option<Codec<M>>) -> Process<M> {
    if let Some(interposer) = pcb.core().settings.interposer
        && let Some(encoder) = codec.and_then(|codec| codec.encoder)
    {
        interposer.meet(&pcb, Arc::new(encoder));
    }
    Process { reader: Reader { decoder: codec.map(|codec| codec.decoder), read }, pcb }
}

impl<M: Send + 'static> Process<M> {
    /// This process's pid.
    pub fn pid(&self) -> Pid {
        self.pcb.pid()
    }

    /// This process's address.
    pub fn addr(&self) -> Addr<M> {
        addr_of(Arc::clone(&self.pcb))
    }

    /// The node that this process runs on.
    pub fn node(&self) -> &Node {
        &self.pcb.node
    }

    /// A second address of this process, which stops working at [`Process::unalias`].
    pub fn alias(&self) -> Addr<M> {
        Addr::own(self.node(), Dest::Alias(self.pcb.alias(Alias::default())))
    }

    /// An alias that stops working after one message.
    pub fn alias_once(&self) -> Addr<M> {
        let once = Alias { is_once: true, has_priority: false };
        Addr::own(self.node(), Dest::Alias(self.pcb.alias(once)))
    }

    /// Drops all later messages to an alias. Returns whether it was this process's, and active.
    pub fn unalias(&self, alias: &Addr<M>) -> bool {
        matches!(alias.dest(), Dest::Alias(alias) if self.pcb.unalias(alias))
    }

    /// Gives this process a name on its node, until it exits.
    pub fn register(&self, name: impl AsRef<str>) -> Result<(), NameError> {
        credit::register(&self.pcb, Atom::new(name.as_ref())?)
    }

    /// Says what this process is, in `ps`, `top` and its crash report. Unlike a name, a label need
    /// not be unique and makes no atom. It is turned into text only when someone looks.
    pub fn set_label(&self, label: impl std::fmt::Display + Send + Sync + 'static) {
        self.pcb.set_label(trapline_types::Label::new(label));
    }

    /// Sets the priority from the next slice on, and returns the old one.
    pub fn set_priority(&self, priority: Priority) -> Priority {
        self.pcb.header.set_priority(priority)
    }

    /// Has this process killed if its mailbox ever holds more than `bytes`.
    ///
    /// A message counts with its own size, plus its encoded bytes or its term's memory. What a moved
    /// Rust value points to doesn't count, nor does what the process allocates itself.
    pub fn set_memory_limit(&self, bytes: Option<u64>) {
        self.pcb.mailbox().set_memory_limit(bytes);
    }

    /// Bounds the number of messages in this process's mailbox, or lifts the bound. Senders that
    /// wait under the old one get in.
    pub fn set_bound(&self, bound: Option<Bound>) {
        credit::set_bound(&self.pcb, bound);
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

/// A process without code of its own, for a tokio task to receive with.
///
/// ```
/// #[trapline::process]
/// async fn worker() {}
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let mailbox = node.mailbox();
/// mailbox.spawn_monitor(worker(), |down| down.reason);
/// assert!(mailbox.receive().await?.is_normal());
/// # Ok(()) }
/// ```
///
/// It has a pid, and through `Deref` it links, monitors and spawns like any [`Process`]. It exits
/// with `normal` when it is dropped. An exit signal can end it too, and so can its node's stop.
/// The task goes on then, so a receive returns a `Result`.
pub struct Mailbox<M>(Process<M>);

/// A mailbox whose message type has `codec`.
pub fn mailbox_with<M: Send + 'static>(node: &Node, codec: Option<Codec<M>>) -> Mailbox<M> {
    Mailbox(handle(Pcb::create(node, Origin::Mailbox, TypeId::of::<M>), codec))
}

impl<M: Send + 'static> Mailbox<M> {
    /// Waits for the next message.
    pub fn receive(&self) -> MailboxReceive<'_, M> {
        self.0.receive().in_mailbox()
    }

    /// Waits for the first message that `matches`, and leaves the others where they are.
    pub fn receive_if<F: FnMut(&M) -> bool>(&self, matches: F) -> MailboxReceive<'_, M, F> {
        self.0.receive_if(matches).in_mailbox()
    }

    /// Exits with another reason than `normal`.
    pub fn exit(self, reason: impl Into<Reason>) {
        self.0.pcb.finish(None, reason.into());
    }
}

impl<M> Deref for Mailbox<M> {
    type Target = Process<M>;

    fn deref(&self) -> &Process<M> {
        &self.0
    }
}

impl<M> Drop for Mailbox<M> {
    fn drop(&mut self) {
        let reason = match std::thread::panicking() {
            true => panic_reason(&"the task that held this mailbox panicked"),
            false => Reason::NORMAL,
        };
        self.0.pcb.finish(None, reason);
    }
}

impl<M> From<&Mailbox<M>> for Dest {
    fn from(mailbox: &Mailbox<M>) -> Self {
        Self::from(&mailbox.0)
    }
}

debug_as! {
    [M] Process<M>, |it| ("{:?}", it.pcb);
    [M] Mailbox<M>, |it| ("Mailbox({})", it.0.pcb.pid());
}
