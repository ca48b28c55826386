//! A table as Rust code holds it: finding one, and what concerns the whole of it.

mod builder;
mod convert;
mod query;
mod rows;

use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use trapline_runtime::internal::builtins::core;

use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_runtime::internal::builtins::{Pcb, Trap};
use trapline_runtime::{Addr, Mailbox, Node, Process};
use trapline_term::{Atom, Pid, Ref, Term};

pub use self::builder::TableBuilder;
pub use self::convert::AsKey;
pub use self::query::Pages;
use super::raw::{CallingProcess, NewOwner, RawTable};
use super::{Access, Result, TableError, TableInfo};

/// A table whose rows are `R`s, with keys of type `K`.
///
/// ```
/// use trapline::ets::Table;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// # let p = node.mailbox::<()>();
/// let ages: Table<String, (String, u32)> = Table::new(&p)?; // the process `p` owns it
/// ages.insert(("Ada".into(), 36)).await?;
/// assert_eq!(ages.update_counter("Ada", 1).await?, 37);
/// assert_eq!(ages.get("Ada").await?, Some(("Ada".into(), 37)));
/// # Ok(()) }
/// ```
///
/// A row is anything that serde writes as a tuple, and one of its elements is the key. The table
/// itself holds terms, so handles with other types can share it.
///
/// The handle is cheap to clone and works from any process or task. It doesn't keep the table alive:
/// a table lasts until it is deleted or its owner exits.
pub struct Table<K = Term, R = Term> {
    raw: Arc<RawTable>,
    /// The mailbox whose rights the handle has when it is used outside any process.
    mailbox: Option<Pid>,
    types: PhantomData<fn() -> (K, R)>,
}

/// The running process, or else `mailbox`.
fn caller(node: &Node, mailbox: Option<Pid>) -> CallingProcess {
    let pid = Pcb::current().map(|process| process.pid()).or(mailbox);
    CallingProcess { pid, node: node.name().atom() }
}

impl<K: 'static, R: 'static> Table<K, R> {
    /// Makes a protected set without a name, whose rows have their key first.
    pub fn new<M>(owner: &Process<M>) -> Result<Self> {
        Self::builder().create(owner)
    }

    /// Makes a table with options.
    pub fn builder() -> TableBuilder<K, R> {
        TableBuilder::default()
    }

    /// The table that has this name now.
    pub fn named(node: &Node, name: impl AsRef<str>) -> Option<Self> {
        RawTable::with_name(node, Atom::existing(name.as_ref())?).map(Self::wrap)
    }

    /// The table with this [`id`](Table::id).
    pub fn with_id(node: &Node, id: Ref) -> Option<Self> {
        RawTable::with_id(node, id).map(Self::wrap)
    }

    /// What identifies the table on its node. Unlike the handle, it has serde.
    pub fn id(&self) -> Ref {
        self.raw.id()
    }

    /// The same table, with other types for its keys and rows.
    pub fn cast<L, S>(&self) -> Table<L, S> {
        Table { raw: Arc::clone(&self.raw), mailbox: self.mailbox, types: PhantomData }
    }

    /// A handle that has this mailbox's rights wherever it is used outside a process.
    ///
    /// The handle that a mailbox gets by making or being given a table is one already.
    pub fn acting_for<M: Send + 'static>(&self, mailbox: &Mailbox<M>) -> Self {
        Self::held_by(Arc::clone(&self.raw), &mailbox.pcb)
    }

    /// A snapshot of the table. Anyone may take one.
    pub async fn info(&self) -> Result<TableInfo> {
        self.raw.info(self.enter().await).run().await
    }

    /// How many rows there are.
    pub async fn len(&self) -> Result<usize> {
        Ok(self.info().await?.len)
    }

    /// Whether there are no rows.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.len().await? == 0)
    }

    /// Deletes every row at once, and then frees them in slices.
    #[doc(alias = "delete_all_objects")]
    pub async fn clear(&self) -> Result<()> {
        let caller = self.enter().await;
        Arc::clone(&self.raw).clear(caller).run().await.map(drop)
    }

    /// Deletes the table and frees its name at once, and then frees its rows in slices.
    pub async fn delete_table(&self) -> Result<()> {
        let freeing = self.raw.delete(self.enter().await)?;
        freeing.run().await;
        Ok(())
    }

    /// Changes the name of a table that was made with one.
    pub fn rename(&self, name: impl AsRef<str>) -> Result<()> {
        self.raw.rename(self.caller(), Atom::new(name.as_ref())?)
    }

    /// Sets who may use the table. Only its owner can.
    pub fn set_access(&self, access: Access) -> Result<()> {
        self.raw.set_access(self.caller(), access)
    }

    /// Makes another process on this node the owner, and sends it `message(table)`, which passes
    /// its mailbox's bound. Only the owner can.
    pub fn give_away<M: Send + 'static>(
        &self,
        to: &Addr<M>,
        message: impl Fn(Self) -> M + Send + Sync + 'static,
    ) -> Result<()> {
        let to = Self::new_owner(self.raw.node(), to.clone(), message)?;
        self.raw.give_away(self.caller(), &to)
    }

    /// Has the table given to `heir` whenever another owner exits, before anyone hears of that exit.
    /// Only the owner can set it.
    pub fn set_heir<M: Send + 'static>(
        &self,
        heir: &Addr<M>,
        message: impl Fn(Self) -> M + Send + Sync + 'static,
    ) -> Result<()> {
        let heir = Self::new_owner(self.raw.node(), heir.clone(), message)?;
        self.raw.set_heir(self.caller(), Some(heir))
    }

    /// Lets the table end with its owner again.
    pub fn remove_heir(&self) -> Result<()> {
        self.raw.set_heir(self.caller(), None)
    }

    fn new_owner<M: Send + 'static>(
        node: &Node,
        addr: Addr<M>,
        message: impl Fn(Self) -> M + Send + Sync + 'static,
    ) -> Result<NewOwner> {
        let process = core(node).local(addr.dest()).ok_or(TableError::BadOwner)?;
        Ok(NewOwner::new(process.clone(), move |raw, _| {
            let table = Self::held_by(Arc::clone(raw), &process);
            // A panic here would cut the old owner's exit short. The panic hook has reported it.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(addr.force_send(message(table)))));
        }))
    }

    fn wrap(raw: Arc<RawTable>) -> Self {
        Self { raw, mailbox: None, types: PhantomData }
    }

    fn held_by(raw: Arc<RawTable>, holder: &Arc<Pcb>) -> Self {
        Self { mailbox: holder.is_mailbox().then(|| holder.pid()), ..Self::wrap(raw) }
    }

    fn caller(&self) -> CallingProcess {
        caller(self.raw.node(), self.mailbox)
    }

    /// The preemption point that each operation begins with.
    async fn enter(&self) -> CallingProcess {
        Checkpoint::new().await;
        self.caller()
    }
}

impl Table {
    /// All of a node's tables, oldest first.
    pub fn all(node: &Node) -> Vec<Self> {
        RawTable::all(node).into_iter().map(Self::wrap).collect()
    }
}

impl<K, R> Clone for Table<K, R> {
    fn clone(&self) -> Self {
        Self { raw: Arc::clone(&self.raw), ..*self }
    }
}

impl<K, R> PartialEq for Table<K, R> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.raw, &other.raw)
    }
}

impl<K, R> Eq for Table<K, R> {}

impl<K, R> fmt::Debug for Table<K, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}
