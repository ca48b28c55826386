//! Typed addresses.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use trapline_term::{Pid, Ref};

use super::transfer::{Class, Patience, Transfer};
use super::{Call, Sending, duty};
use crate::entrusted::Entrusted;
use crate::mailbox::form::{self, Encoder};
use crate::process::Pcb;
use crate::{Dest, Node, Reply, SendError, Timer};

/// Where to send messages of type `M`: a process, a registered name or an alias, on any node.
///
/// ```
/// use std::time::Duration;
/// use trapline::{Addr, Process, Reply};
///
/// enum Stack { Push(u32), Pop(Reply<Option<u32>>) }
///
/// #[trapline::process]
/// async fn stack(p: Process<Stack>) {
///     let mut items = Vec::new();
///     loop {
///         match p.receive().await {
///             Stack::Push(item) => items.push(item),
///             Stack::Pop(reply) => reply.send(items.pop()).await,
///         }
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let addr: Addr<Stack> = node.spawn(stack());
/// addr.send(Stack::Push(7)).await;
/// assert_eq!(addr.call(Stack::Pop).timeout(Duration::from_secs(60)).await?, Some(7));
/// # Ok(()) }
/// ```
///
/// An address is cheap to clone, works inside and outside processes, and can travel in a message.
/// Two addresses are equal if they name their process in the same way.
pub struct Addr<M>(pub(super) Route<M>);

pub(super) enum Route<M> {
    /// A process on this node whose message type is `M`.
    Direct(Arc<Pcb>),
    /// Anything else. It is looked up on every send.
    Routed(Arc<Routed<M>>),
}

pub(super) struct Routed<M> {
    pub(super) node: Node,
    pub(super) dest: Dest,
    pub(super) encoder: Option<Encoder<M>>,
    /// Its process has made it, and so takes `M`. A server does that besides its own message type.
    is_own: bool,
}

impl<M: 'static> Routed<M> {
    /// Whether `process`, which this leads to, takes an `M` as it is.
    #[inline]
    pub(super) fn fits(&self, process: &Pcb) -> bool {
        self.is_own || process.takes::<M>()
    }
}

impl<M: Send + 'static> Addr<M> {
    /// Sends a message. If the receiver's node is not connected, or the connection's buffer or a
    /// [bounded](crate::Bound) mailbox is full, the sender traps and the send goes on by itself.
    ///
    /// As in Erlang, a message for a process that doesn't exist or can't be reached is dropped. Use
    /// a monitor to find out, or [`Sending::checked`] for what is known on this side.
    #[inline]
    pub fn send(&self, message: M) -> Sending<'_, M> {
        Sending::new(self, message)
    }

    /// Sends a message if that takes no waiting, and hands it back if not.
    ///
    /// This is Erlang's `nosuspend`: it starts an attempt to connect if there is none, and the
    /// message waits in that attempt's buffer.
    pub fn try_send(&self, message: M) -> Result<(), SendError<M>> {
        self.send(message).checked().now()
    }

    /// Sends a message at once, past any bound. This is for code that can't wait, such as `Drop`.
    pub fn force_send(&self, message: M) -> Result<(), SendError<M>> {
        Transfer::new(self, message).now(Patience::Force)
    }

    /// Sends the request that `request` builds around a [`Reply`], and waits for the answer.
    ///
    /// The receiver is monitored meanwhile, so the call fails if it exits. The answer does not pass
    /// through the caller's mailbox, and one that comes too late is dropped.
    pub fn call<T: Send + 'static>(&self, request: impl FnOnce(Reply<T>) -> M) -> Call<'_, M, T> {
        Call::new(self, request)
    }

    /// Sends a message after `delay`. A timer for a process on this node ends with that process.
    pub fn send_after(&self, delay: Duration, message: M) -> Timer {
        let owner = match &self.0 {
            Route::Direct(process) => Some(Arc::clone(process)),
            Route::Routed(routed) => {
                routed.dest.pid().and_then(|pid| routed.node.core.process(pid))
            }
        };
        let (addr, message) = (self.clone(), Entrusted::new(message));
        Timer::start(self.node(), owner, self.dest(), delay, move |tag| {
            let mut transfer = Transfer::new(&addr, message.into_inner());
            (transfer.class, transfer.tag) = (Class::Internal, tag);
            if let Err(error) = transfer.now(Patience::Force) {
                super::send::report_untold(&addr, &error.failure);
            }
        })
    }

    pub(crate) fn routed(node: &Node, dest: Dest, encoder: Option<Encoder<M>>) -> Self {
        match dest.pid().and_then(|pid| node.core.process(pid)) {
            Some(process) if process.takes::<M>() => Self::direct(process),
            _ => {
                let routed = Routed { node: node.clone(), dest, encoder, is_own: false };
                Self(Route::Routed(Arc::new(routed)))
            }
        }
    }

    /// The maker of `alias` must take `M`.
    pub(crate) fn own_alias(node: &Node, alias: Ref) -> Self {
        let (node, dest) = (node.clone(), Dest::Alias(alias));
        Self(Route::Routed(Arc::new(Routed { node, dest, encoder: None, is_own: true })))
    }
}

impl<M> Addr<M> {
    /// `process` must take `M`.
    #[inline]
    pub(crate) fn direct(process: Arc<Pcb>) -> Self {
        Self(Route::Direct(process))
    }

    /// The process's pid, unless the address was made from a name or an alias.
    pub fn pid(&self) -> Option<Pid> {
        self.dest().pid()
    }

    /// The address without its message type, in a form that is good on any node.
    pub fn dest(&self) -> Dest {
        match &self.0 {
            Route::Direct(process) => Dest::Pid(process.pid()),
            Route::Routed(routed) => routed.dest.seen_from(routed.node.name()),
        }
    }

    /// The node that sends go through.
    #[inline]
    pub(crate) fn node(&self) -> &Node {
        match &self.0 {
            Route::Direct(process) => &process.node,
            Route::Routed(routed) => &routed.node,
        }
    }
}

impl<M> Clone for Addr<M> {
    #[inline]
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Route::Direct(process) => Route::Direct(Arc::clone(process)),
            Route::Routed(routed) => Route::Routed(Arc::clone(routed)),
        })
    }
}

impl<M> From<&Addr<M>> for Dest {
    fn from(addr: &Addr<M>) -> Self {
        addr.dest()
    }
}

impl<M> From<Addr<M>> for Dest {
    fn from(addr: Addr<M>) -> Self {
        addr.dest()
    }
}

impl<M> PartialEq for Addr<M> {
    fn eq(&self, other: &Self) -> bool {
        self.dest() == other.dest()
    }
}

impl<M> Eq for Addr<M> {}

impl<M> PartialEq<Addr<M>> for Dest {
    fn eq(&self, addr: &Addr<M>) -> bool {
        *self == addr.dest()
    }
}

impl<M> PartialEq<Addr<M>> for Pid {
    fn eq(&self, addr: &Addr<M>) -> bool {
        addr.dest() == *self
    }
}

impl<M> Hash for Addr<M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.dest().hash(state);
    }
}

impl<M> fmt::Display for Addr<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dest().fmt(f)
    }
}

impl<M> fmt::Debug for Addr<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Addr({self})")
    }
}

impl<M> Serialize for Addr<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.dest().serialize(serializer)
    }
}

impl<'de, M: Serialize + Send + 'static> Deserialize<'de> for Addr<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dest = Dest::deserialize(deserializer)?;
        Ok(Self::routed(&duty::decoding_node()?, dest, Some(form::encoder())))
    }
}
