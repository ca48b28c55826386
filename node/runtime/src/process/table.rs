//! The table of a node's processes and their names, and finding a destination in it.

use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use dashmap::{DashMap, Entry};
use parking_lot::RwLock;
use trapline_term::{Atom, Pid, Ref, atoms};
use trapline_types::{Dest, NameError, Target, name_taken};

use super::{Core, Node, Pcb};

/// Ids count up and are never used again, so a stale pid finds nobody.
#[derive(Default)]
pub struct Table {
    by_id: DashMap<u64, Arc<Pcb>, BuildHasherDefault<RunHasher>>,
    pub(crate) by_name: DashMap<Atom, Arc<Pcb>, foldhash::fast::FixedState>,
    starters: RwLock<Vec<Starter>>,
    /// Every spawn writes this and the node's reference count. The padding keeps both from sharing
    /// a cache line with what every send reads.
    last_id: CachePadded<AtomicU64>,
    /// No id up to this one can be past the limit, even if nobody has exited since it was set. So
    /// the table is counted only now and then, and neither a spawn nor an exit keeps a count.
    safe_id: AtomicU64,
    /// The spawns that the limit has refused.
    pub(super) refusals: AtomicU64,
}

/// Starts the server of a name that nobody holds, if there is such a server. It may give another
/// process to take the messages until the server has the name.
pub(crate) type Starter = fn(&Node, Atom) -> Option<Pid>;

/// Scatters runs of ids, and keeps each run together. Processes that are born together tend to be
/// used and to end together, and so share their cache misses.
#[derive(Default, Clone)]
struct RunHasher(u64);

impl Hasher for RunHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only ids are hashed");
    }

    #[inline]
    fn write_u64(&mut self, id: u64) {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        const RUN: u64 = 16;
        let (run, place) = ((id / RUN).wrapping_mul(GOLDEN_RATIO), id % RUN);
        // The table picks a bucket by the lowest bits, and tells neighbours apart by the highest.
        self.0 = ((run ^ run >> 32) & !(RUN - 1) | place) ^ place << 60;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl Table {
    pub(super) fn insert(&self, make: impl FnOnce(u64) -> Pcb) -> Arc<Pcb> {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let process = Arc::new(make(id));
        self.by_id.insert(id, Arc::clone(&process));
        process
    }

    /// Whether the table has more than `limit` processes, now that `id` is in it. Spawns that race
    /// may pass the limit by one for each thread.
    #[inline]
    pub(super) fn overflows(&self, id: u64, limit: usize) -> bool {
        id > self.safe_id.load(Relaxed) && self.recount(id, limit)
    }

    #[cold]
    fn recount(&self, id: u64, limit: usize) -> bool {
        let Some(room) = limit.checked_sub(self.len()) else { return true };
        self.safe_id.store(id.saturating_add(room as u64), Relaxed);
        false
    }

    /// The process `id`, unless it has finished exiting.
    pub fn get(&self, id: u64) -> Option<Arc<Pcb>> {
        self.by_id.get(&id).map(|entry| Arc::clone(&entry))
    }

    pub(super) fn remove(&self, id: u64) {
        self.by_id.remove(&id);
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    /// The processes at this moment, oldest first.
    pub fn all(&self) -> Vec<Arc<Pcb>> {
        let mut all: Vec<_> = self.by_id.iter().map(|entry| Arc::clone(&entry)).collect();
        all.sort_by_cached_key(|process| process.header.id);
        all
    }

    /// Has `starter` asked whenever a name is looked up that nobody holds.
    pub fn start_on_lookup(&self, starter: Starter) {
        self.starters.write().push(starter);
    }

    #[inline]
    pub fn holder(&self, name: Atom) -> Option<Arc<Pcb>> {
        self.by_name.get(&name).map(|entry| Arc::clone(&entry))
    }
}

/// Which node a destination is on.
pub enum Location {
    Here(Target),
    On(Atom, Target),
}

impl Core {
    /// Where `dest` would be, whether or not there is such a process.
    #[inline]
    pub fn locate(&self, dest: Dest) -> Location {
        match Target::of(dest) {
            // The node may have got its name since the destination's was read.
            (Some(node), target) if node != self.name.atom() && node != self.name().atom() => {
                Location::On(node, target)
            }
            (_, target) => Location::Here(target),
        }
    }

    /// `dest` in a form that is good on any node.
    #[inline]
    pub fn qualify(&self, dest: Dest) -> Dest {
        if let Dest::Name(name) = dest { Dest::NameOn(name, self.name()) } else { dest }
    }

    /// The process with this pid, if it belongs to this incarnation of this node.
    #[inline]
    pub fn process(&self, pid: Pid) -> Option<Arc<Pcb>> {
        (pid == self.pid(pid.id())).then(|| self.processes.get(pid.id())).flatten()
    }

    #[inline]
    pub fn is_here(&self, dest: Dest) -> bool {
        matches!(self.locate(dest), Location::Here(_))
    }

    /// The process that `dest` names, if it is on this node.
    pub fn local(&self, dest: Dest) -> Option<Arc<Pcb>> {
        if let Location::Here(target) = self.locate(dest) { self.find(target) } else { None }
    }

    pub(crate) fn find(&self, target: Target) -> Option<Arc<Pcb>> {
        match target {
            Target::Pid(pid) => self.process(pid),
            Target::Name(name) => self.processes.holder(name).or_else(|| self.start_named(name)),
            Target::Alias(alias) => {
                let (maker, serial) = self.maker_of(alias)?;
                maker.read(|relations| relations.has_alias(serial)).then_some(maker)
            }
        }
    }

    /// The process that made `reference`, and its serial.
    #[inline]
    pub(crate) fn maker_of(&self, reference: Ref) -> Option<(Arc<Pcb>, u64)> {
        let (maker, serial) = self.open_reference(reference)?;
        Some((self.processes.get(maker)?, serial))
    }

    #[cold]
    fn start_named(&self, name: Atom) -> Option<Arc<Pcb>> {
        let (node, starters) = (self.node()?, self.processes.starters.read().clone());
        let stand_in = starters.iter().find_map(|start| start(&node, name));
        stand_in.map_or_else(|| self.processes.holder(name), |pid| self.process(pid))
    }
}

/// The process that was last looked for. Most sends go there again, and then need no table.
#[derive(Debug, Default)]
pub struct LookupCache(Option<Arc<Pcb>>);

impl LookupCache {
    #[inline]
    pub fn find(&mut self, core: &Core, target: Target) -> Option<&Arc<Pcb>> {
        let is_known = |known: &Arc<Pcb>| {
            target == Target::Pid(core.pid(known.header.id)) && !known.is_exiting()
        };
        if !self.0.as_ref().is_some_and(is_known) {
            self.0 = core.find(target);
        }
        self.0.as_ref()
    }
}

impl Pcb {
    /// Gives the process a name, unless it has one or the name is taken.
    pub(crate) fn take_name(self: &Arc<Self>, name: Atom) -> Result<(), NameError> {
        if name == atoms::UNDEFINED {
            return Err(NameError::Reserved);
        }
        let mut relations = self.relations().ok_or(NameError::NoProcess)?;
        match (relations.name, self.core().processes.by_name.entry(name)) {
            (Some(name), _) => return Err(NameError::AlreadyNamed(name)),
            (_, Entry::Occupied(entry)) => return Err(name_taken(name, entry.get().pid())),
            (_, Entry::Vacant(entry)) => drop(entry.insert(Arc::clone(self))),
        }
        relations.name = Some(name);
        Ok(())
    }

    /// Takes `name` from the process, and returns whether it had it.
    pub fn unregister(&self, name: Atom) -> bool {
        let Some(mut relations) = self.relations() else { return false };
        relations.name.take_if(|own| *own == name).is_some()
            && self.core().processes.by_name.remove(&name).is_some()
    }
}
