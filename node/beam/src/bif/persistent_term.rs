//! `persistent_term`: terms that any process reads without a copy.
//!
//! A value is a literal, and a heap that gets it pins it. Once the value has been replaced or
//! erased, a heap's next full sweep copies the parts that it still needs, and lets go. An idle
//! process would never have that sweep, so each value knows its readers, and asks them for one.

use std::hash::BuildHasher;
use std::sync::Arc;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use smallvec::SmallVec;
use trapline_builtins::guards::cost;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::core;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_term::heap::Literal;
use trapline_term::{Pid, Term, TermRef, atom};

use crate::vm::{Context, Entries, system_task};

bifs! { "persistent_term":
    "erase" / 1 => plain erase,
    "get" / 0 => traps all,
    "get" / 1 => plain get(.., None),
    "get" / 2 => plain get,
    "info" / 0 => plain info,
    "put" / 2 => plain put(.., true),
    "put_new" / 2 => plain put(.., false),
}

bifs! { "erts_internal":
    "erase_persistent_terms" / 0 => plain erase_all,
}

/// The pairs are filed by their keys' hashes, so that a key is found without being copied.
#[derive(Default)]
struct Terms {
    by_hash: DashMap<u64, SmallVec<[Pair; 1]>, RandomState>,
}

#[derive(Clone)]
struct Pair {
    key: Term,
    value: Literal,
    /// The processes that have pinned the value, and some that no longer do.
    readers: Arc<Mutex<Vec<Pid>>>,
}

impl Pair {
    fn read<'h>(&self, cx: &mut Context<'h>) -> TermRef<'h> {
        let process = cx.process;
        cx.heap.pin(&self.value, || {
            let mut readers = self.readers.lock();
            if self.value.is_retired() {
                return ask_to_unpin(process.node(), process.pid());
            }
            // Pruning only when the list would grow takes constant time for each reader.
            if readers.len() == readers.capacity() {
                readers.sort_unstable();
                readers.dedup();
                readers.retain(|&pid| process.find(pid).is_some());
                let left = readers.len();
                readers.reserve(left);
            }
            readers.push(process.pid());
        })
    }

    fn retire(self, node: &Node) {
        self.value.retire();
        let readers = std::mem::take(&mut *self.readers.lock());
        reductions::spend(readers.len());
        readers.into_iter().for_each(|pid| ask_to_unpin(node, pid));
    }
}

/// Has a process let go of the retired values that it has pinned. Nothing waits for that.
fn ask_to_unpin(node: &Node, pid: Pid) {
    drop(system_task(node, pid, |process| process.requests.unpin = true));
}

impl Terms {
    fn of(cx: &Context<'_>) -> Arc<Self> {
        core(cx.process.node()).extension()
    }

    fn hash(&self, key: TermRef<'_>) -> u64 {
        cost::walk(key);
        self.by_hash.hasher().hash_one(key)
    }

    fn with<T>(&self, key: TermRef<'_>, look: impl FnOnce(&Pair) -> T) -> Option<T> {
        let pairs = self.by_hash.get(&self.hash(key))?;
        pairs.iter().find(|pair| pair.key.as_ref() == key).map(look)
    }

    /// Returns whether the key has this value afterwards.
    fn store(&self, node: &Node, key: TermRef<'_>, value: TermRef<'_>, may_replace: bool) -> bool {
        // Long work is done outside the lock, so that it holds up no reader.
        if self
            .with(key, |pair| pair.value.clone())
            .is_some_and(|old| cost::equal(old.get(), value))
        {
            return true;
        }
        let new = Pair {
            key: cost::copy(key),
            value: Literal::with_sharing(value),
            readers: Arc::default(),
        };
        reductions::spend(new.value.memory() / BYTES_PER_REDUCTION);
        let mut pairs = self.by_hash.entry(self.hash(key)).or_default();
        match pairs.iter_mut().find(|pair| pair.key == new.key) {
            Some(old) if may_replace => {
                let old = std::mem::replace(old, new);
                drop(pairs);
                old.retire(node);
            }
            Some(old) => return old.value.get() == value,
            None => pairs.push(new),
        }
        true
    }

    fn pairs(&self) -> Vec<Pair> {
        let pairs: Vec<_> = self.by_hash.iter().flat_map(|pairs| pairs.clone()).collect();
        reductions::spend(pairs.len());
        pairs
    }
}

fn get<'h>(
    cx: &mut Context<'h>,
    key: TermRef<'h>,
    default: Option<TermRef<'h>>,
) -> Option<TermRef<'h>> {
    Terms::of(cx).with(key, |pair| pair.read(cx)).or(default)
}

async fn all<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let mut list = TermRef::nil();
    for pair in Terms::of(cx).pairs() {
        Checkpoint::new().await;
        let value = pair.read(cx);
        let pair = cx.make((pair.key, value));
        list = cx.heap.cons(pair, list);
    }
    list
}

fn put<'h>(
    cx: &mut Context<'h>,
    key: TermRef<'h>,
    value: TermRef<'h>,
    may_replace: bool,
) -> Option<()> {
    Terms::of(cx).store(cx.process.node(), key, value, may_replace).then_some(())
}

fn erase<'h>(cx: &mut Context<'h>, key: TermRef<'h>) -> bool {
    let (terms, mut erased) = (Terms::of(cx), None);
    terms.by_hash.remove_if_mut(&terms.hash(key), |_, pairs| {
        erased = pairs.iter().position(|pair| pair.key.as_ref() == key).map(|at| pairs.remove(at));
        pairs.is_empty()
    });
    erased.map(|pair| pair.retire(cx.process.node())).is_some()
}

fn erase_all(cx: &mut Context<'_>) {
    let terms = Terms::of(cx);
    let pairs = terms.pairs();
    terms.by_hash.clear();
    pairs.into_iter().for_each(|pair| pair.retire(cx.process.node()));
}

fn info<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let pairs = Terms::of(cx).pairs();
    let memory = pairs.iter().map(|pair| pair.key.memory() + pair.value.memory()).sum();
    cx.make(Entries([(atom!("count"), pairs.len()), (atom!("memory"), memory)]))
}
