//! Entities: processes that are found by type and key from any node, started on first use, and
//! stopped when idle.
//!
//! | File | Job |
//! |---|---|
//! | `addr`, `ask` | A sender waits until the key's shard has a place, and delivers there |
//! | `shard` | That place: this node's table of entities, or a route to another node |
//! | `activation`, `active`, `output` | An entity's process, what its handlers see, and what waits for its commit |
//! | `slot`, `resident` | Its entry in that table, and the messages that pass to its next activation |
//! | `committer`, `record` | Many entities' writes in one transaction, and the bytes of one |
//! | `coordinator`, `region`, `handoff` | The process that claims shards, grants routes and hands shards over |
//! | `session`, `peers`, `wire` | What it tells the store, and the other coordinators |
//! | `lease`, `placement` | Who is alive, and who should own a shard |
//! | `host`, `singleton` | The children of a supervisor that say what this node hosts |
//! | `via` | A pid that stands for an entity, for Erlang and the command line |
//!
//! Two things keep a key to one owner. The store refuses a write under an old epoch, which needs no
//! clock. And an entity answers only while its node's lease holds, which the holder counts from before
//! it asked for a renewal and every other node from after it saw one.

mod activation;
mod active;
mod addr;
mod ask;
mod committer;
mod coordinator;
mod delivery;
mod directory;
mod handoff;
mod host;
mod lease;
mod output;
mod peers;
mod placement;
mod record;
mod region;
mod resident;
mod session;
mod shard;
mod singleton;
mod slot;
pub mod via;
mod wire;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::Node;

pub use self::active::Active;
pub use self::addr::{EntityAddr, Untyped};
pub use self::ask::Ask;
pub use self::directory::{Counts, EntitySettings, TypeInfo, configure, counts, inspect};
pub use self::host::Entities;
pub use self::singleton::{Fence, Singleton};
use crate::Handled;

/// A type of entity: a state with its handlers.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use trapline::{Active, Child, Entities, Entity, Handled, Never, Reply, Supervisor};
///
/// #[derive(Default, Serialize, Deserialize)]
/// struct Account {
///     balance: u64,
/// }
///
/// #[derive(Serialize, Deserialize)]
/// enum Request {
///     Deposit(u64, Reply<u64>),
/// }
///
/// impl Entity for Account {
///     const NAME: &str = "accounts";
///     type Call = Request;
///     type Cast = Never;
///
///     async fn handle_call(account: &mut Active<Self>, request: Request) -> Handled {
///         let Request::Deposit(amount, reply) = request;
///         account.balance += amount;
///         reply.send(account.balance).await; // It leaves once the new balance is committed.
///         Ok(())
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let cluster = trapline::testing::TestCluster::new();
/// # let node = cluster.start("a");
/// let accounts = Child::entities(Entities::<Account>::durable());
/// Supervisor::one_for_one().child(accounts).start(&node).await?;
///
/// assert_eq!(Account::addr(&node, "ada").ask(|reply| Request::Deposit(5, reply)).await?, 5);
/// # Ok(()) }
/// ```
///
/// A handler that returns an `Err` or panics fails its own call. The next message goes to a new
/// activation, which has what the handlers before have committed, or else the `Default`.
/// [`Stop::NORMAL`](crate::Stop::NORMAL) and `shutdown` instead keep the changes, and passivate the entity.
#[expect(unused_variables, reason = "the names are the documentation")]
pub trait Entity: Sized + Send + 'static {
    /// The type's name in the store, in logs and for Erlang callers.
    const NAME: &str;

    /// How many parts the keys are spread over. Each part has one owner, so have several for each
    /// node. It can't change once a store has seen the type.
    const SHARDS: u16 = 256;

    /// Requests that hold a [`Reply`](trapline_runtime::Reply), placed as in a
    /// [server's](trapline_runtime::ServerMessage).
    type Call: Serialize + DeserializeOwned + Send + 'static;

    /// Requests that need no answer, reminders, and whatever the entity's
    /// [process](Active::process) receives.
    type Cast: Serialize + DeserializeOwned + Send + 'static;

    /// Runs at each activation, once the state is loaded.
    fn init(entity: &mut Active<Self>) -> impl Future<Output = Handled> + Send {
        async { Ok(()) }
    }

    /// Handles a call. By default its caller is told that it went unanswered.
    fn handle_call(
        entity: &mut Active<Self>,
        call: Self::Call,
    ) -> impl Future<Output = Handled> + Send {
        unhandled(entity, "handle_call")
    }

    /// Handles a cast or a reminder. By default it is logged and dropped.
    fn handle_cast(
        entity: &mut Active<Self>,
        cast: Self::Cast,
    ) -> impl Future<Output = Handled> + Send {
        unhandled(entity, "handle_cast")
    }

    /// Runs before the entity is passivated or moved, and what it changes is committed. It doesn't
    /// run after a crash, or once the node's lease has lapsed.
    fn terminate(entity: &mut Active<Self>) -> impl Future<Output = Handled> + Send {
        async { Ok(()) }
    }

    /// The address of the entity with this key, which may be any text of up to 1,024 bytes.
    fn addr(node: &Node, key: impl AsRef<str>) -> EntityAddr<Self> {
        EntityAddr::new(directory::kind(node, Self::NAME, Self::SHARDS), key.as_ref())
    }

    /// The address of the only entity of a [singleton](Entities::singleton) type.
    fn singleton(node: &Node) -> EntityAddr<Self> {
        Self::addr(node, shard::SINGLETON_KEY)
    }
}

fn unhandled<E: Entity>(entity: &Active<E>, handler: &str) -> std::future::Ready<Handled> {
    tracing::warn!(entity = %entity.identity, handler, "dropped a message that has no handler");
    std::future::ready(Ok(()))
}
