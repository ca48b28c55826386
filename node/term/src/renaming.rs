//! The one node of this OS process whose name can change, as that of `erl` does with `net_kernel:start`.
//!
//! Its pids, references and ports must stay equal to themselves, and keep their order and their hashes.
//! So they all hold the name `nonode@nohost`, and are known by their creation, which is random. The
//! name of the moment is put in when one is asked for its node, and taken out when one is made.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::{Atom, atoms};

/// Wider than a creation, so that at first it is none.
static CREATION: AtomicU64 = AtomicU64::new(u64::MAX);
static NAME: AtomicU32 = AtomicU32::new(atoms::NONODE_NOHOST.index());

/// Renames the node that has started without a name, and with this `creation`.
pub fn rename_node(creation: u32, name: Atom) {
    CREATION.store(creation.into(), Relaxed);
    NAME.store(name.index(), Relaxed);
}

/// What the node is called now that started as `name`.
#[inline]
pub fn current_name(name: Atom, creation: u32) -> Atom {
    if is_renamed(creation) { Atom::from_index(NAME.load(Relaxed)) } else { name }
}

/// What the node started as that is called `name`.
#[inline]
pub(crate) fn first_name(name: Atom, creation: u32) -> Atom {
    if is_renamed(creation) { atoms::NONODE_NOHOST } else { name }
}

#[inline]
fn is_renamed(creation: u32) -> bool {
    CREATION.load(Relaxed) == u64::from(creation)
}
