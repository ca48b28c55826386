//! Finding a node's processes by keys that may be any term.

mod error;
mod holders;
mod key_lock;
mod usage;
pub(crate) use self::holders::{give_up_keys, retire};

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;
use trapline_runtime::internal::behaviours::core;

use dashmap::DashMap;
use trapline_runtime::Reason;
use trapline_runtime::internal::behaviours::{self as internal, reductions};
use trapline_runtime::{Addr, Node, Spawnable};
use trapline_term::Term;

pub use self::error::{GetOrStartError, RegisterError};
use self::holders::{Holders, Refusal};
use self::key_lock::KeyLocks;
use self::usage::Use;

/// The processes of one node that take messages of type `M`, by keys that may be any term.
///
/// Unlike a [name](Node::register), a key is no atom, so it can come from users. A process may hold
/// many keys, and they are free by the time its links and monitors hear of its exit.
///
/// ```
/// use trapline::{Node, Process, Registry};
///
/// #[trapline::process]
/// async fn room(p: Process<String>, topic: String) {
///     loop {
///         println!("{topic}: {}", p.receive().await);
///     }
/// }
///
/// async fn say(node: &Node, topic: &str, text: String) {
///     let rooms = Registry::of(node, "rooms");
///     rooms.get_or_spawn(topic, || room(topic.into())).send(text).await;
/// }
/// ```
///
/// The handle is cheap to clone, and works from any process, task or thread.
pub struct Registry<M> {
    node: Node,
    shared: Arc<Shared<M>>,
}

struct Shared<M> {
    name: Term,
    holders: Arc<Holders<M>>,
    spawning: KeyLocks<parking_lot::Mutex<()>>,
    starting: KeyLocks<tokio::sync::Mutex<()>>,
}

/// A node's registries, by name and message type.
#[derive(Default)]
struct Registries(DashMap<(Term, TypeId), Arc<dyn Any + Send + Sync>>);

impl<M: Send + 'static> Registry<M> {
    /// The node's registry with this name and message type. It is made on first use, and lasts as
    /// long as the node. The same name with another `M` is another registry.
    pub fn of(node: &Node, name: impl Into<Term>) -> Self {
        let name = name.into();
        let registries = internal::core(node).extension::<Registries>();
        let entry = registries.0.entry((name.clone(), TypeId::of::<M>())).or_insert_with(|| {
            let (spawning, starting) = Default::default();
            Arc::new(Shared::<M> { name, holders: Arc::new(Holders::new()), spawning, starting })
        });
        let shared = Arc::clone(&entry).downcast().expect("a registry is filed under its own type");
        Self { node: node.clone(), shared }
    }

    /// The process that holds `key`. One that has begun to exit holds nothing, and nor does a
    /// server that is in its `terminate`.
    pub fn get(&self, key: impl Into<Term>) -> Option<Addr<M>> {
        self.shared.holders.get(&key.into())
    }

    /// Gives `key` to a process on this node, until it exits. It is no error if it has it already.
    pub fn register(&self, key: impl Into<Term>, process: &Addr<M>) -> Result<(), RegisterError> {
        let key = key.into();
        self.claim(&key, process).map_err(|refusal| match refusal {
            Refusal::Taken(holder, _) => RegisterError::Taken { key, holder },
            Refusal::NoProcess => RegisterError::NoProcess,
        })
    }

    /// Frees `key`, and returns the process that held it, which runs on.
    pub fn unregister(&self, key: impl Into<Term>) -> Option<Addr<M>> {
        self.shared.holders.remove(&key.into())
    }

    /// Every key with its holder, in the order of the keys.
    pub fn list(&self) -> Vec<(Term, Addr<M>)> {
        let mut all = self.shared.holders.all();
        reductions::spend(all.len());
        all.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        all
    }

    /// The process that holds `key`, or else a new one that runs what `code` returns.
    ///
    /// However many callers race, one process is spawned and all get its address. It holds the key
    /// before it runs. On a node that has stopped it has exited already, as with [`Node::spawn`].
    ///
    /// The other callers' threads wait while `code` runs, so keep it short. It may use any
    /// registry. A `get_or_spawn` from inside it waits for nobody, so the `code` of that one may be
    /// called although another's process gets the key.
    ///
    /// A server that this has given doesn't stop for its [timeout](crate::Server::timeout) until that
    /// has passed again, nor while it has a message. So send to it at once, and don't keep the address.
    pub fn get_or_spawn<S: Spawnable<M>>(
        &self,
        key: impl Into<Term>,
        code: impl FnOnce() -> S,
    ) -> Addr<M> {
        self.use_or_spawn(&key.into(), code).0
    }

    /// Sends `message` to the process that [`get_or_spawn`](Self::get_or_spawn) gives. However short
    /// a server's timeout is, and however long this is held up, the server doesn't stop in between.
    pub async fn send<S: Spawnable<M>>(
        &self,
        key: impl Into<Term>,
        code: impl FnOnce() -> S,
        message: M,
    ) {
        let (holder, _in_use) = self.use_or_spawn(&key.into(), code);
        holder.send(message).await;
    }

    fn use_or_spawn<S: Spawnable<M>>(
        &self,
        key: &Term,
        code: impl FnOnce() -> S,
    ) -> (Addr<M>, Option<Use>) {
        let get = || self.shared.holders.get_for_use(key).map(|(addr, it)| (addr, Some(it)));
        let spawn = || {
            // The child is claimed before it runs. If the key is taken, it never does.
            let code = code();
            let child = internal::Pcb::create(&self.node, code.origin(), TypeId::of::<M>);
            let addr = internal::addr_of(Arc::clone(&child));
            while let Err(Refusal::Taken(..)) = self.claim(key, &addr) {
                if let Some(holder) = get() {
                    child.finish(None, Reason::NORMAL);
                    return holder;
                }
            }
            let in_use = get().and_then(|(_, in_use)| in_use);
            (internal::launch(child, code), in_use)
        };
        get().unwrap_or_else(|| self.shared.spawning.in_turn(key, || get().unwrap_or_else(spawn)))
    }

    /// The process that holds `key`, or else the one that `start` comes back with, which is given
    /// the key. This is for a start that waits or can fail, such as asking a supervisor.
    ///
    /// One `start` runs at a time for a key, and the other callers wait for it. If it fails or is
    /// dropped, the next caller's runs. So `start` must not itself wait for a `get_or_start` of the
    /// same key.
    ///
    /// The new process may register itself under the key, and should if a caller can be dropped or
    /// killed once the start is under way. If some other process has got the key meanwhile, that one
    /// is returned and the new one is left running.
    pub async fn get_or_start<E, F: Future<Output = Result<Addr<M>, E>>>(
        &self,
        key: impl Into<Term>,
        start: impl FnOnce() -> F,
    ) -> Result<Addr<M>, GetOrStartError<E>> {
        let (key, holders) = (key.into(), &self.shared.holders);
        reductions::Checkpoint::new().await;
        if let Some((holder, _)) = holders.get_for_use(&key) {
            return Ok(holder);
        }
        let lock = self.shared.starting.at(&key);
        let _turn = lock.lock().await;
        if let Some((holder, _)) = holders.get_for_use(&key) {
            return Ok(holder);
        }
        let started = start().await.map_err(GetOrStartError::Failed)?;
        let claimed = self.claim(&key, &started);
        drop(holders.get_for_use(&key));
        match claimed {
            Err(Refusal::Taken(_, holder)) => Ok(holder),
            Err(Refusal::NoProcess) if !core(&self.node).is_here(started.dest()) => {
                Err(GetOrStartError::NotLocal(started.dest()))
            }
            // It might as well have exited a moment after this returned.
            Ok(()) | Err(Refusal::NoProcess) => Ok(started),
        }
    }

    fn claim(&self, key: &Term, process: &Addr<M>) -> Result<(), Refusal<M>> {
        let owner = core(&self.node).local(process.dest()).ok_or(Refusal::NoProcess)?;
        self.shared.holders.claim(key, owner, process)
    }
}

impl<M> Clone for Registry<M> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), shared: Arc::clone(&self.shared) }
    }
}

impl<M> fmt::Debug for Registry<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Registry({:.200})", self.shared.name)
    }
}
