//! The nodes of this OS process, whose pids fit in a word.
//!
//! Such a pid holds its node's slot in a fixed hash table in place of the name and creation. Slots
//! are never reused, as a pid may outlive its node. A pid whose node has no slot, or whose id is too
//! wide, is boxed instead; the two forms compare and hash alike.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::word::Word;
use crate::{Atom, Pid};

const SLOT_BITS: u32 = 8;
const ID_BITS: u32 = 60 - SLOT_BITS;
const SLOTS: usize = 1 << SLOT_BITS;
/// Bounds what a remote pid costs, however many nodes have started.
const PROBES: usize = 4;
const EMPTY: u64 = u64::MAX;

/// A slot is written once and publishes nothing but itself. Whoever holds an immediate pid got it
/// from a thread that saw the slot filled, so relaxed accesses are enough.
static NODES: [AtomicU64; SLOTS] = [const { AtomicU64::new(EMPTY) }; SLOTS];

/// Says that a node runs in this OS process, so that terms can hold its pids without allocating.
pub fn register_local_node(node: Atom, creation: u32) {
    let key = Word::pair(node.index(), creation).0;
    for slot in probe(key) {
        match NODES[slot].compare_exchange(EMPTY, key, Relaxed, Relaxed) {
            Err(taken) if taken != key => {}
            _ => return,
        }
    }
}

#[inline]
pub(super) fn pack(pid: Pid) -> Option<Word> {
    if pid.id() >> ID_BITS != 0 {
        return None;
    }
    let key = Word::pair(pid.node.index(), pid.creation()).0;
    let slot = probe(key).find(|&slot| NODES[slot].load(Relaxed) == key)?;
    Some(Word::local_pid(pid.id() << SLOT_BITS | slot as u64))
}

#[inline]
pub(super) fn unpack(bits: u64) -> Pid {
    let [node, creation] = Word(NODES[bits as usize % SLOTS].load(Relaxed)).halves();
    Pid::new(Atom::from_index(node), bits >> SLOT_BITS, creation)
}

#[inline]
fn probe(key: u64) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let home = (key.wrapping_mul(GOLDEN_RATIO) >> (64 - SLOT_BITS)) as usize;
    (home..home + PROBES).map(|slot| slot % SLOTS)
}
