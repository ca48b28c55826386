//! Making a table.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use trapline_runtime::Process;
use trapline_term::{Atom, Term};

use super::Table;
use crate::ets::raw::{Options, RawTable};
use crate::ets::{Access, Kind, Result};

/// The options of a new table. It comes from [`Table::builder`].
#[must_use = "no table is made until `create` is called"]
pub struct TableBuilder<K = Term, R = Term> {
    options: Options,
    name: Option<String>,
    types: PhantomData<fn() -> (K, R)>,
}

impl<K: 'static, R: 'static> TableBuilder<K, R> {
    /// Sets the kind. The default is [`Kind::Set`].
    pub fn kind(mut self, kind: Kind) -> Self {
        self.options.kind = kind;
        self
    }

    /// Sets who may use the table. The default is [`Access::Protected`].
    pub fn access(mut self, access: Access) -> Self {
        self.options.access = access;
        self
    }

    /// Sets which element of a row is its key. The default is the first, 1. An enum's variant has
    /// its name there, so its first field is 2.
    #[doc(alias = "keypos")]
    pub fn key_position(mut self, position: usize) -> Self {
        self.options.key_position = position;
        self
    }

    /// Lets anyone on the node find the table with [`Table::named`]. Tables and processes don't
    /// share their names.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.name = Some(name.as_ref().to_owned());
        self
    }

    /// Makes the table, which lasts until it is deleted or `owner` exits.
    pub fn create<M>(mut self, owner: &Process<M>) -> Result<Table<K, R>> {
        if let Some(name) = &self.name {
            self.options = Options { name: Atom::new(name)?, named: true, ..self.options };
        }
        let owner = Arc::clone(&owner.pcb);
        Ok(Table::held_by(RawTable::create(&owner, self.options)?, &owner))
    }
}

impl<K, R> Default for TableBuilder<K, R> {
    fn default() -> Self {
        Self { options: Options::default(), name: None, types: PhantomData }
    }
}

impl<K, R> Clone for TableBuilder<K, R> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), ..*self }
    }
}

impl<K, R> fmt::Debug for TableBuilder<K, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { kind, key_position, access, .. } = self.options;
        f.debug_struct("TableBuilder")
            .field("name", &self.name)
            .field("kind", &kind)
            .field("key_position", &key_position)
            .field("access", &access)
            .finish()
    }
}
