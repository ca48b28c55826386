//! What a process is given at its spawn, and may change.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use trapline_term::{Atom, Pid, atom};

/// OTP's `min_heap_size`. A heap that is left at this may be smaller, which keeps an idle process cheap.
const DEFAULT_MIN_HEAP: usize = 233;
/// No more is set aside in advance, since an allocation that fails would end the node.
const LARGEST_MIN_HEAP: usize = 1 << 24;

/// Most processes have the default flags, and pay one word for them.
#[derive(Clone, Default)]
pub(crate) struct Traits {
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
    /// Until this is set, a spawn takes no lock.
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

impl Traits {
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
    pub(super) fn min_heap(&self) -> Option<usize> {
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
