//! The values that a program keeps with a node, such as a pool of connections.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use crate::DropGuard;

/// A node has no value of the type that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no {0} has been provided on this node; call `provide` before starting what needs it")]
pub struct NotProvided(&'static str);

type Values = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// At most one value of each type. A value's `clone` and destructor never run under the lock.
#[derive(Default)]
pub struct Provided(RwLock<Values>);

impl Provided {
    /// Keeps `value`, in place of any other `T`.
    pub fn insert<T: Clone + Send + Sync + 'static>(&self, value: T) {
        self.put(TypeId::of::<T>(), Arc::new(DropGuard::new(value)));
    }

    /// Shares each of the values in `other`.
    pub fn insert_all(&self, other: &Self) {
        other.read(Values::clone).into_iter().for_each(|(kind, value)| self.put(kind, value));
    }

    /// A clone of the `T`.
    pub fn get<T: Clone + 'static>(&self) -> Result<T, NotProvided> {
        let value = self.read(|values| values.get(&TypeId::of::<T>()).cloned());
        let value = value.as_ref().and_then(|value| value.downcast_ref::<DropGuard<T>>());
        value.map(|value| value.get().clone()).ok_or(NotProvided(type_name::<T>()))
    }

    fn put(&self, kind: TypeId, value: Arc<dyn Any + Send + Sync>) {
        let _old = self.0.write().unwrap_or_else(PoisonError::into_inner).insert(kind, value);
    }

    fn read<R>(&self, look: impl FnOnce(&Values) -> R) -> R {
        look(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Clone for Provided {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.read(Values::clone)))
    }
}

impl fmt::Debug for Provided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provided").finish_non_exhaustive()
    }
}
