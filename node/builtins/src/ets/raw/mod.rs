//! Tables of terms, as both [`Table`](super::Table) and bytecode use them.
//!
//! One lock covers a table's rows and its owner. It is held for one step of a trap at most, so an
//! operation on a key is atomic, and a scan sees others' changes between its steps.
//!
//! Every operation on rows is a [`Trap`], as it may first have to help a long insert to its end (see
//! `batch.rs`). [`RawTable::read`] and [`RawTable::write`] have done nothing until they are done, so
//! a caller that can't keep them may drop them and start again.

mod batch;
mod delete;
mod fixation;
mod owner;
mod registry;
mod scan;

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, ready};

use parking_lot::RwLock;
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::{Pcb, Trap};
use trapline_term::{Atom, Ref, atoms};

use self::batch::Batch;
pub use self::batch::OnConflict;
pub use self::fixation::Fixation;
pub use self::owner::NewOwner;
pub use self::scan::{Page, Scan};
pub use super::spec::{CallingProcess, run_spec};
use super::steps::{RowBudget, in_steps};
use super::store::Schema;
pub use super::store::{Continuation, Direction, Store};
use super::{Access, Kind, Result, TableError, TableInfo};

/// The options of `ets:new/2`.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// In Erlang every table has a name, even one that can't be found by it.
    pub name: Atom,
    /// Whether the table can be found by its name.
    pub named: bool,
    /// Its kind.
    pub kind: Kind,
    /// Which element of a row is the key, from 1.
    pub key_position: usize,
    /// Who may use it.
    pub access: Access,
    /// Its tuning options.
    pub hints: Tweaks,
}

/// The options that tune a table in OTP. Here they change nothing but what `ets:info` says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tweaks {
    /// Erlang's `compressed`.
    pub compressed: bool,
    /// Erlang's `read_concurrency`.
    pub read_concurrency: bool,
    /// Whether Erlang's `write_concurrency` is `true` or `auto`.
    pub write_concurrency: bool,
    /// Whether it is `auto`.
    pub is_automatic: bool,
    /// Erlang's `decentralized_counters`.
    pub decentralized_counters: bool,
}

impl Default for Options {
    fn default() -> Self {
        let (kind, access, hints) = Default::default();
        Self { name: atoms::UNDEFINED, named: false, kind, key_position: 1, access, hints }
    }
}

/// A table.
pub struct RawTable {
    id: Ref,
    node: Node,
    schema: Schema,
    named: bool,
    hints: Tweaks,
    /// `None` once the table is deleted.
    state: RwLock<Option<State>>,
}

struct State {
    name: Atom,
    access: Access,
    owner: Arc<Pcb>,
    heir: Option<NewOwner>,
    store: Store,
    batch: Option<Batch>,
    fixation: Option<Fixation>,
}

/// What an operation must be allowed.
#[derive(Clone, Copy)]
enum Right {
    Inspect,
    Read,
    Write,
    Own,
}

impl State {
    fn check(&self, caller: CallingProcess, right: Right) -> Result<()> {
        match (right, self.access) {
            (Right::Inspect, _) | (Right::Read, Access::Protected) => Ok(()),
            (Right::Read | Right::Write, Access::Public) => Ok(()),
            _ if caller.pid == Some(self.owner.pid()) => Ok(()),
            (Right::Own, _) => Err(TableError::NotOwner),
            (_, access) => Err(TableError::Denied(access)),
        }
    }
}

impl RawTable {
    /// What identifies the table as a term.
    pub fn id(&self) -> Ref {
        self.id
    }

    /// Its node.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.schema.kind
    }

    /// Whether it can be found by its name.
    pub fn is_named(&self) -> bool {
        self.named
    }

    /// Its tuning options.
    pub fn hints(&self) -> Tweaks {
        self.hints
    }

    /// Its name, whether or not it can be found by that.
    pub fn name(&self) -> Result<Atom> {
        self.state.read().as_ref().map(|state| state.name).ok_or(TableError::Deleted)
    }

    /// Looks at the rows, with no writer in between.
    pub fn read<T>(
        &self,
        caller: CallingProcess,
        look: impl Fn(&Store) -> Result<T>,
    ) -> impl Trap<Output = Result<T>> {
        in_steps(&"ets:lookup", move |budget| {
            self.reading(caller, Right::Read, budget, |state, _| look(&state.store).into())
        })
    }

    /// Changes the rows, with no one else in between. `change` is called once at most.
    pub fn write<T>(
        &self,
        caller: CallingProcess,
        mut change: impl FnMut(&mut Store) -> Result<T>,
    ) -> impl Trap<Output = Result<T>> {
        in_steps(&"ets:update", move |budget| {
            self.writing(caller, Right::Write, budget, |state, _| change(&mut state.store).into())
        })
    }

    /// [`RawTable::read`] without a trap. It is pending until [`RawTable::finish_insert`] has ended.
    #[inline]
    pub fn try_read<T>(
        &self,
        caller: CallingProcess,
        look: impl FnOnce(&Store) -> T,
    ) -> Poll<Result<T>> {
        let state = self.state.read();
        let state = state.as_ref().ok_or(TableError::Deleted)?;
        state.check(caller, Right::Read)?;
        if state.batch.is_some() { Poll::Pending } else { Ok(look(&state.store)).into() }
    }

    /// The same for [`RawTable::write`].
    #[inline]
    pub fn try_write<T>(
        &self,
        caller: CallingProcess,
        change: impl FnOnce(&mut Store) -> T,
    ) -> Poll<Result<T>> {
        self.locked(caller, Right::Write, |state| {
            if state.batch.is_some() { Poll::Pending } else { Ok(change(&mut state.store)).into() }
        })?
    }

    /// Finishes another process's batch insert, if one is half done.
    pub fn finish_insert(&self, caller: CallingProcess) -> impl Trap<Output = Result<()>> {
        in_steps(&"ets:insert", move |budget| {
            self.reading(caller, Right::Inspect, budget, |_, _| Ok(()).into())
        })
    }

    /// A snapshot, which anyone may take.
    pub fn info(&self, caller: CallingProcess) -> impl Trap<Output = Result<TableInfo>> {
        let snapshot = |state: &State| TableInfo {
            id: self.id,
            name: self.named.then_some(state.name),
            kind: self.schema.kind,
            key_position: self.schema.key_position,
            access: state.access,
            owner: state.owner.pid(),
            heir: state.heir.as_ref().map(NewOwner::pid),
            len: state.store.len(),
            memory: state.store.memory(),
        };
        in_steps(&"ets:info", move |budget| {
            self.reading(caller, Right::Inspect, budget, |state, _| Ok(snapshot(state)).into())
        })
    }

    /// Runs `step` under the read lock, or under the write lock if a batch must be finished first.
    fn reading<T>(
        &self,
        caller: CallingProcess,
        right: Right,
        budget: &mut RowBudget,
        step: impl FnOnce(&State, &mut RowBudget) -> Poll<Result<T>>,
    ) -> Poll<Result<T>> {
        if let Some(state) = self.state.read().as_ref().filter(|state| state.batch.is_none()) {
            state.check(caller, right)?;
            return step(state, budget);
        }
        self.writing(caller, right, budget, |state, budget| step(state, budget))
    }

    /// Runs `step` under the write lock, once any batch is finished.
    fn writing<T>(
        &self,
        caller: CallingProcess,
        right: Right,
        budget: &mut RowBudget,
        step: impl FnOnce(&mut State, &mut RowBudget) -> Poll<Result<T>>,
    ) -> Poll<Result<T>> {
        self.locked(caller, right, |state| {
            ready!(state.finish_batch(self.schema, budget));
            step(state, budget)
        })?
    }

    fn locked<T>(
        &self,
        caller: CallingProcess,
        right: Right,
        change: impl FnOnce(&mut State) -> T,
    ) -> Result<T> {
        let mut state = self.state.write();
        let state = state.as_mut().ok_or(TableError::Deleted)?;
        state.check(caller, right)?;
        Ok(change(state))
    }
}

impl fmt::Debug for RawTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({})", self.id)
    }
}
