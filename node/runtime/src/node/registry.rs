//! Registered names.

use std::sync::Arc;

use dashmap::Entry;
use trapline_term::{Atom, Pid, atoms};

use super::{NameError, Node};
use crate::Dest;
use crate::process::Pcb;

impl Pcb {
    pub(crate) fn register(self: &Arc<Self>, name: Atom) -> Result<(), NameError> {
        if name == atoms::UNDEFINED {
            return Err(NameError::Reserved);
        }
        let mut ties = self.ties().ok_or(NameError::NoProcess)?;
        if let Some(name) = ties.get().name {
            return Err(NameError::AlreadyNamed(name));
        }
        match self.core().names.entry(name) {
            Entry::Occupied(entry) => Err(NameError::Taken { name, holder: entry.get().pid() }),
            Entry::Vacant(entry) => {
                entry.insert(Arc::clone(self));
                ties.get().name = Some(name);
                drop(ties);
                self.announce_name();
                Ok(())
            }
        }
    }

    /// Returns whether this process had the name.
    pub(crate) fn unregister(&self, name: Atom) -> bool {
        let Some(mut ties) = self.ties() else { return false };
        ties.get().name.take_if(|held| *held == name).is_some()
            && self.core().names.remove(&name).is_some()
    }
}

impl Node {
    /// Gives a process on this node a name, until it exits. A process can have one.
    pub fn register(
        &self,
        name: impl AsRef<str>,
        process: impl Into<Dest>,
    ) -> Result<(), NameError> {
        let process = self.core.local(process.into()).ok_or(NameError::NoProcess)?;
        process.register(Atom::new(name.as_ref())?)
    }

    /// Frees a name, and returns whether it was registered.
    pub fn unregister(&self, name: impl AsRef<str>) -> bool {
        Atom::existing(name.as_ref()).is_some_and(|name| {
            self.core.local(Dest::Name(name)).is_some_and(|holder| holder.unregister(name))
        })
    }

    /// The process that has this name now.
    pub fn whereis(&self, name: impl AsRef<str>) -> Option<Pid> {
        Some(self.core.local(Dest::Name(Atom::existing(name.as_ref())?))?.pid())
    }

    /// The registered names, in order.
    pub fn registered(&self) -> Vec<Atom> {
        let mut names: Vec<_> = self.core.names.iter().map(|entry| *entry.key()).collect();
        names.sort_unstable();
        names
    }
}
