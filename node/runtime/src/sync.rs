//! The primitives of the modules that loom checks. `tests/loom` compiles those modules against a
//! `sync` of its own.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};

pub(crate) use parking_lot::{Mutex, MutexGuard};
