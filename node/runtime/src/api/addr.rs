//! Typed addresses.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use trapline_term::Pid;
use trapline_types::Dest;

use crate::Node;
use crate::base::debug_as;
use crate::process::Pcb;
use crate::signal::{Encoder, encoded};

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
pub struct Addr<M>(pub(super) Path<M>);

pub(super) enum Path<M> {
    /// A process on this node that takes an `M` as it is.
    Direct(Arc<Pcb>),
    /// Anything else. It is looked up on every send.
    Routed(Arc<(Node, Routed<M>)>),
}

pub(super) struct Routed<M> {
    pub(super) dest: Dest,
    pub(super) encoder: Option<Encoder<M>>,
    /// Whether its process has made it, and so takes `M`, as a server does besides its own type.
    pub(super) is_own: bool,
}

/// The address of a process that takes `M`.
pub fn addr_of<M>(process: Arc<Pcb>) -> Addr<M> {
    match process.core().settings.interposer {
        None => Addr(Path::Direct(process)),
        Some(_) => Addr::own(&process.node, process.pid().into()),
    }
}

/// The node that an address sends through.
pub fn node_of<M>(addr: &Addr<M>) -> &Node {
    match &addr.0 {
        Path::Direct(process) => &process.node,
        Path::Routed(routed) => &routed.0,
    }
}

/// How an address writes its messages, if it does.
pub fn encoder_of<M>(addr: &Addr<M>) -> Option<Encoder<M>> {
    if let Path::Routed(routed) = &addr.0 { routed.1.encoder } else { None }
}

impl<M> Addr<M> {
    pub(super) fn routed(node: &Node, dest: Dest, encoder: Option<Encoder<M>>) -> Self
    where
        M: 'static,
    {
        let routed = Routed { dest, encoder, is_own: false };
        let direct = dest.pid().and_then(|pid| node.core.process(pid)).filter(|it| it.takes::<M>());
        direct.map_or_else(|| Self(Path::Routed(Arc::new((node.clone(), routed)))), addr_of)
    }

    /// The process at `dest` must take `M`.
    pub(super) fn own(node: &Node, dest: Dest) -> Self {
        Self(Path::Routed(Arc::new((node.clone(), Routed { dest, encoder: None, is_own: true }))))
    }

    /// The process's pid, unless the address was made from a name or an alias.
    pub fn pid(&self) -> Option<Pid> {
        self.dest().pid()
    }

    /// The address without its message type, in a form that is good on any node.
    pub fn dest(&self) -> Dest {
        match &self.0 {
            Path::Direct(process) => Dest::Pid(process.pid()),
            Path::Routed(routed) => routed.0.core.qualify(routed.1.dest),
        }
    }
}

impl<M> Clone for Addr<M> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Path::Direct(process) => Path::Direct(Arc::clone(process)),
            Path::Routed(routed) => Path::Routed(Arc::clone(routed)),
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

impl<M> Serialize for Addr<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.dest().serialize(serializer)
    }
}

impl<'de, M: Serialize + Send + 'static> Deserialize<'de> for Addr<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dest = Dest::deserialize(deserializer)?;
        Ok(Self::routed(&encoded::decoding_node()?, dest, Some(encoded::encoder())))
    }
}

debug_as! { [M] Addr<M>, |it| ("Addr({it})"); }
