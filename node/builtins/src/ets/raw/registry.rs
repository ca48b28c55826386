//! Making, finding and renaming a node's tables.
//!
//! A table's lock may be held while the registry is changed, and never the other way round.

use std::sync::Arc;

use dashmap::{DashMap, Entry};
use foldhash::fast::FixedState;
use parking_lot::RwLock;
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::{Pcb, core, reductions};
use trapline_term::{Atom, Ref};

use super::{CallingProcess, Options, RawTable, Right, State};
use crate::ets::store::{Schema, Store};
use crate::ets::{Result, TableError};

const CREATE_COST: usize = 10;

#[derive(Default)]
struct Registry {
    by_id: DashMap<Ref, Arc<RawTable>, FixedState>,
    by_name: DashMap<Atom, Arc<RawTable>, FixedState>,
}

impl Registry {
    fn of(node: &Node) -> Arc<Self> {
        core(node).extension()
    }

    fn claim(&self, name: Atom, table: &Arc<RawTable>) -> Result<()> {
        match self.by_name.entry(name) {
            Entry::Occupied(_) => Err(TableError::NameTaken(name)),
            Entry::Vacant(entry) => {
                entry.insert(Arc::clone(table));
                Ok(())
            }
        }
    }
}

impl RawTable {
    /// `ets:new/2`.
    pub fn create(owner: &Arc<Pcb>, options: Options) -> Result<Arc<Self>> {
        let Options { name, named, kind, key_position, access, hints } = options;
        if key_position == 0 {
            return Err(TableError::BadPosition(0));
        }
        reductions::spend(CREATE_COST);
        let (node, schema) = (owner.node(), Schema { kind, key_position });
        let state = RwLock::new(None);
        let table =
            Arc::new(Self { id: node.make_ref(), node: node.clone(), schema, named, hints, state });

        // Whoever finds the table meanwhile, as its owner's exit may, waits until it is whole.
        let mut state = table.state.write();
        owner.adopt(Arc::clone(&table) as _).or(Err(TableError::BadOwner))?;
        let registry = Registry::of(node);
        if named {
            registry.claim(name, &table).inspect_err(|_| owner.release(&*table))?;
        }
        registry.by_id.insert(table.id, Arc::clone(&table));
        let (owner, store) = (owner.clone(), Store::new(schema));
        *state =
            Some(State { name, access, owner, heir: None, store, batch: None, fixation: None });
        drop(state);
        Ok(table)
    }

    /// The table with this identity.
    pub fn with_id(node: &Node, id: Ref) -> Option<Arc<Self>> {
        Registry::of(node).by_id.get(&id).map(|table| Arc::clone(&table))
    }

    /// `ets:whereis/1`.
    pub fn with_name(node: &Node, name: Atom) -> Option<Arc<Self>> {
        Registry::of(node).by_name.get(&name).map(|table| Arc::clone(&table))
    }

    /// `ets:all/0`, oldest first.
    pub fn all(node: &Node) -> Vec<Arc<Self>> {
        let mut all: Vec<_> =
            Registry::of(node).by_id.iter().map(|table| Arc::clone(&table)).collect();
        reductions::spend(all.len());
        all.sort_by_key(|table| table.id);
        all
    }

    /// `ets:rename/2`. A table that couldn't be found by its name still can't.
    pub fn rename(self: &Arc<Self>, caller: CallingProcess, name: Atom) -> Result<()> {
        self.locked(caller, Right::Write, |state| {
            if self.named {
                let registry = Registry::of(&self.node);
                registry.claim(name, self)?;
                registry.by_name.remove(&state.name);
            }
            state.name = name;
            Ok(())
        })?
    }

    pub(super) fn unregister(&self, name: Atom) {
        let registry = Registry::of(&self.node);
        registry.by_id.remove(&self.id);
        if self.named {
            registry.by_name.remove(&name);
        }
    }
}
