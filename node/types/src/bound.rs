//! How many messages a process lets into its mailbox.

/// A bound on the number of messages in a mailbox, and what happens at it.
///
/// ```
/// use trapline::{Bound, Process, SendFailure};
///
/// #[trapline::process]
/// async fn stuck(_: Process<u8>) {
///     std::future::pending().await
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let addr = node.spawner().bound(Bound::wait(1)).spawn(stuck())?;
/// addr.send(1).await;
/// assert_eq!(addr.try_send(2).unwrap_err().failure, SendFailure::Full); // `send` would wait
/// # Ok(()) }
/// ```
///
/// Exit signals, monitors' news, answers, timers, servers' system messages, socket data, messages
/// to an alias, a process's messages to itself and forced sends all
/// count, but none is held back by the bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bound {
    limit: u32,
    overflow: Overflow,
    hard_cap: u32,
}

/// What happens to a message that finds a mailbox at its [`Bound`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// Its sender waits.
    Wait,
    /// It is dropped and counted.
    Drop,
    /// The mailbox's process exits with `mailbox_overflow`.
    Kill,
}

impl Bound {
    /// Senders wait while the mailbox holds `limit` messages, and go on in the order they came.
    ///
    /// Senders on another node share a [window](Self::window) by which they may pass the bound.
    pub const fn wait(limit: u32) -> Self {
        Self::new(limit, Overflow::Wait)
    }

    /// New messages are dropped while the mailbox holds `limit`. A call fails at once.
    pub const fn drop_new(limit: u32) -> Self {
        Self::new(limit, Overflow::Drop)
    }

    /// A message that finds `limit` others there ends the process, with `mailbox_overflow`.
    pub const fn kill(limit: u32) -> Self {
        Self::new(limit, Overflow::Kill)
    }

    /// A bound with the default hard cap. A `limit` of 0 counts as 1.
    pub const fn new(limit: u32, overflow: Overflow) -> Self {
        let limit = at_least(1, limit);
        Self { limit, overflow, hard_cap: at_least(100_000, limit.saturating_mul(10)) }
    }

    /// Sets how far a selective receive may stretch the bound.
    ///
    /// A receive that finds no match lets waiting senders in one at a time, since one of them may
    /// have what it waits for. If the mailbox holds `messages` by then, the process exits with
    /// `mailbox_overflow` instead. The default is ten times the limit, and at least 100,000.
    pub const fn with_hard_cap(mut self, messages: u32) -> Self {
        self.hard_cap = at_least(self.limit, messages);
        self
    }

    /// How many messages the mailbox takes.
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// What happens at the limit.
    pub const fn overflow(&self) -> Overflow {
        self.overflow
    }

    /// See [`Bound::with_hard_cap`].
    pub const fn hard_cap(&self) -> u32 {
        self.hard_cap
    }

    /// By how many messages the senders on one other node may pass the limit: as many again, but
    /// from 16 to 1,024.
    ///
    /// That holds from the first message, unless the mailbox's node takes longer than `connect_trap`
    /// to connect or to answer. What waits in the connection's bounded buffer behind a message of over
    /// 64 KiB is on top of it.
    pub fn window(&self) -> u32 {
        self.limit.clamp(LEAST_WINDOW, 1024)
    }
}

/// The least [window](Bound::window).
pub const LEAST_WINDOW: u32 = 16;

const fn at_least(least: u32, value: u32) -> u32 {
    if value < least { least } else { value }
}

/// What a node says of a bounded mailbox.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Room {
    /// Senders are to wait for it. The first such news is also a credit of `size`.
    Window {
        /// How much credit there is at most.
        size: u32,
        /// Whether to send previews of the messages that wait.
        reviews: bool,
    },
    /// This many more messages may be sent.
    Credit(u32),
    /// The message that was previewed under this ticket may be sent without credit.
    Ticket(u64),
    /// Senders need not wait any more, as when the process has exited.
    Unbounded,
}
