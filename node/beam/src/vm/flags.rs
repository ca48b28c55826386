//! Process flags: their defaults, and their forms as terms.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use trapline_runtime::Priority;
use trapline_term::heap::Alloc;
use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use super::convert::{Entries, FromTerm, IntoTerm};

/// OTP's `min_heap_size`. A heap that is left at this may be smaller, which keeps an idle process cheap.
const DEFAULT_MIN_HEAP: usize = 233;
/// The most words that `min_heap_size` sets aside, since an allocation that fails would end the
/// node.
const LARGEST_MIN_HEAP: usize = 1 << 24;
pub(crate) const MOST_SAVED_CALLS: u16 = 10_000;

/// A process's parent and its flags. Most processes have the default flags, and pay one word for
/// them.
#[derive(Clone, Default)]
pub(crate) struct Attributes {
    /// The id of the process on this node that spawned it, or 0.
    parent: u64,
    flags: Option<Arc<Flags>>,
}

/// Erlang's process flags, apart from those that the runtime keeps.
#[derive(Clone, PartialEq)]
pub(crate) struct Flags {
    pub(crate) heap_limit: HeapLimit,
    /// The module that is asked about an undefined function.
    pub(crate) error_handler: Atom,
    /// Whether `process_info` hides its data.
    pub(crate) sensitive: bool,
    pub(crate) min_heap_size: usize,
    // The rest tune OTP's own machinery. They are kept only to be read back.
    pub(crate) min_bin_vheap_size: usize,
    pub(crate) fullsweep_after: usize,
    pub(crate) off_heap: bool,
    pub(crate) async_dist: bool,
    pub(crate) save_calls: u16,
}

/// Erlang's `max_heap_size`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct HeapLimit {
    /// 0 stands for no limit.
    pub(crate) words: u64,
    pub(crate) kill: bool,
    pub(crate) log: bool,
    pub(crate) counts_binaries: bool,
}

/// The flags that a node's processes start with, which `system_flag` can change.
#[derive(Default)]
pub(crate) struct DefaultFlags {
    /// Whether `system_flag` has changed a default. Until then, a spawn takes no lock.
    is_changed: AtomicBool,
    flags: RwLock<Arc<Flags>>,
}

impl DefaultFlags {
    #[inline]
    fn if_changed(&self) -> Option<Arc<Flags>> {
        self.is_changed.load(Relaxed).then(|| self.flags.read().clone())
    }

    #[inline]
    pub(crate) fn get(&self) -> Flags {
        self.if_changed().map_or_else(Flags::default, Arc::unwrap_or_clone)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Flags) -> T) -> T {
        self.is_changed.store(true, Relaxed);
        change(Arc::make_mut(&mut self.flags.write()))
    }
}

impl Attributes {
    #[inline]
    pub(crate) fn child_of(parent: Pid, defaults: &DefaultFlags) -> Self {
        Self { parent: parent.id(), flags: defaults.if_changed() }
    }

    /// The parent of the process `own`.
    pub(crate) fn parent(&self, own: Pid) -> Option<Pid> {
        (self.parent != 0).then(|| Pid::new(own.node(), self.parent, own.creation()))
    }

    #[inline]
    pub(crate) fn flags(&self) -> &Flags {
        static DEFAULT: LazyLock<Flags> = LazyLock::new(Flags::default);
        self.flags.as_deref().unwrap_or_else(|| &DEFAULT)
    }

    /// The words that the young generation must have room for, if the process has asked for any.
    #[inline]
    pub(crate) fn min_heap(&self) -> Option<usize> {
        let words = self.flags.as_ref()?.min_heap_size;
        (words > DEFAULT_MIN_HEAP).then(|| words.min(LARGEST_MIN_HEAP))
    }

    /// The module that is asked about undefined functions, unless that is left to the node.
    pub(crate) fn own_error_handler(&self) -> Option<Atom> {
        Some(self.flags().error_handler).filter(|handler| *handler != atom!("error_handler"))
    }

    pub(crate) fn set_flags(&mut self, flags: Flags) {
        if flags != *self.flags() {
            self.flags = Some(Arc::new(flags));
        }
    }
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            heap_limit: HeapLimit::default(),
            error_handler: atom!("error_handler"),
            sensitive: false,
            min_heap_size: DEFAULT_MIN_HEAP,
            min_bin_vheap_size: 46_422,
            fullsweep_after: 65_535,
            off_heap: false,
            async_dist: false,
            save_calls: 0,
        }
    }
}

impl Default for HeapLimit {
    fn default() -> Self {
        Self { words: 0, kill: true, log: true, counts_binaries: false }
    }
}

impl Flags {
    pub(crate) fn get<'h>(&self, name: &str, heap: &mut Alloc<'h>) -> Option<TermRef<'h>> {
        Some(match name {
            "async_dist" => self.async_dist.into_term(heap),
            "error_handler" => self.error_handler.into(),
            "fullsweep_after" => self.fullsweep_after.into_term(heap),
            "max_heap_size" => self.heap_limit.into_term(heap),
            "message_queue_data" if self.off_heap => atom!("off_heap").into(),
            "message_queue_data" => atom!("on_heap").into(),
            "min_bin_vheap_size" => self.min_bin_vheap_size.into_term(heap),
            "min_heap_size" => self.min_heap_size.into_term(heap),
            "save_calls" => self.save_calls.into(),
            "sensitive" => self.sensitive.into_term(heap),
            _ => return None,
        })
    }

    /// What `process_info` and `system_info` give for `garbage_collection`, as far as it is flags.
    pub(crate) fn of_collector<'h>(&self, heap: &mut Alloc<'h>) -> Vec<(Atom, TermRef<'h>)> {
        let names = [
            atom!("max_heap_size"),
            atom!("min_bin_vheap_size"),
            atom!("min_heap_size"),
            atom!("fullsweep_after"),
        ];
        names.into_iter().filter_map(|name| Some((name, self.get(name.as_str(), heap)?))).collect()
    }

    pub(crate) fn set(&mut self, name: &str, value: TermRef<'_>) -> Option<()> {
        match name {
            "error_handler" => self.error_handler = value.as_atom()?,
            "save_calls" => {
                self.save_calls = u16::from_term(value).filter(|n| *n <= MOST_SAVED_CALLS)?;
            }
            "sensitive" => self.sensitive = value.as_bool()?,
            _ => self.set_at_spawn(name, value)?,
        }
        Some(())
    }

    /// Sets a flag that is a spawn option too.
    pub(crate) fn set_at_spawn(&mut self, name: &str, value: TermRef<'_>) -> Option<()> {
        let least = Self::default();
        match name {
            "async_dist" => self.async_dist = value.as_bool()?,
            "fullsweep_after" => self.fullsweep_after = usize::from_term(value)?,
            "max_heap_size" => {
                let leaves_room = |limit: &HeapLimit| {
                    limit.words == 0 || limit.words >= self.min_heap_size as u64
                };
                self.heap_limit = self.heap_limit.with(value).filter(leaves_room)?;
            }
            "message_queue_data" => {
                self.off_heap = match value.as_atom()?.as_str() {
                    "off_heap" => true,
                    "on_heap" => false,
                    _ => return None,
                };
            }
            "min_bin_vheap_size" => {
                self.min_bin_vheap_size = usize::from_term(value)?.max(least.min_bin_vheap_size);
            }
            "min_heap_size" => {
                self.min_heap_size = usize::from_term(value)?.max(least.min_heap_size);
            }
            _ => return None,
        }
        Some(())
    }
}

impl HeapLimit {
    /// The limit that `term` describes. What it leaves out is as in this one.
    fn with(self, term: TermRef<'_>) -> Option<Self> {
        let words = |size| usize::from_term(size).map(|size| size as u64);
        let Some(map) = term.as_map() else {
            return Some(Self { words: words(term)?, ..self });
        };
        let mut limit = Self { words: words(map.get(atom!("size"))?)?, ..self };
        for (key, value) in map.iter() {
            match key.as_atom().map_or("", |key| key.as_str()) {
                "kill" => limit.kill = value.as_bool()?,
                "error_logger" => limit.log = value.as_bool()?,
                "include_shared_binaries" => limit.counts_binaries = value.as_bool()?,
                _ => {}
            }
        }
        Some(limit)
    }
}

impl<'h> IntoTerm<'h> for HeapLimit {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        let entries = [
            (atom!("size"), self.words.into_term(heap)),
            (atoms::KILL, self.kill.into_term(heap)),
            (atom!("error_logger"), self.log.into_term(heap)),
            (atom!("include_shared_binaries"), self.counts_binaries.into_term(heap)),
        ];
        Entries(entries).into_term(heap)
    }
}

impl<'h> FromTerm<'h> for Priority {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        [Self::Low, Self::Normal, Self::High, Self::Max].into_iter().find(|it| term == name_of(*it))
    }
}

impl<'h> IntoTerm<'h> for Priority {
    fn into_term(self, _: &mut Alloc<'h>) -> TermRef<'h> {
        name_of(self).into()
    }
}

fn name_of(priority: Priority) -> Atom {
    match priority {
        Priority::Low => atom!("low"),
        Priority::Normal => atoms::NORMAL,
        Priority::High => atom!("high"),
        Priority::Max => atom!("max"),
    }
}
