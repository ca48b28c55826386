//! `ErlNifEnv`: a heap to make terms in, and what C may ask about the call that it is in.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use trapline_runtime::Node;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::atoms;
use trapline_term::heap::{Alloc, Heap};

use super::abi::{CTerm, NO_TERM};
use super::call::Scheduled;
use super::host;
use super::library::Library;
use super::load::Loading;
use crate::vm::IntoTerm;

/// A NIF's environment has its process's heap. A callback's has an empty one, and one from
/// `enif_alloc_env` owns its heap. None is ever collected.
pub(super) struct Env<'a> {
    heap: NonNull<Heap>,
    borrow: PhantomData<&'a mut Heap>,
    pub(super) process: Option<&'a Arc<Pcb>>,
    pub(super) library: Option<&'a Library>,
    /// Set in the callbacks `load` and `upgrade`.
    pub(super) loading: Option<&'a Loading>,
    /// The reason of the error that the call ends with, whatever it returns.
    pub(super) exception: Cell<Option<CTerm>>,
    pub(super) scheduled: Cell<Option<Box<Scheduled>>>,
    /// What C has been given pointers into, besides terms.
    kept: RefCell<Vec<Box<dyn Any + Send>>>,
}

impl<'a> Env<'a> {
    #[inline]
    pub(super) fn new(
        heap: &'a mut Heap,
        process: Option<&'a Arc<Pcb>>,
        library: Option<&'a Library>,
    ) -> Self {
        let (borrow, exception, scheduled, kept) = Default::default();
        let (heap, loading) = (heap.into(), None);
        Self { heap, borrow, process, library, loading, exception, scheduled, kept }
    }

    /// The heap. A function lets go of it before it calls C or asks for it again.
    #[inline]
    pub(super) fn heap(&self) -> Alloc<'static> {
        // SAFETY: the environment has the heap's only borrow, and by the contract no other thread is
        // using it. The terms are good for as long as C may use them.
        unsafe { &mut *self.heap.as_ptr() }.alloc()
    }

    #[inline]
    pub(super) fn make(&self, value: impl IntoTerm<'static>) -> CTerm {
        value.into_term(&mut self.heap())
    }

    pub(super) fn raise(&self, reason: CTerm) -> CTerm {
        self.exception.set(Some(reason));
        NO_TERM
    }

    pub(super) fn badarg(&self) -> CTerm {
        self.raise(atoms::BADARG.into())
    }

    /// Keeps a value for as long as the terms are good.
    pub(super) fn keep(&self, value: impl Any + Send) {
        self.kept.borrow_mut().push(Box::new(value));
    }

    /// Frees the terms, unless they are a process's or a callback's.
    pub(super) fn clear(&self) {
        if self.library.is_none() {
            // SAFETY: the heap is this environment's own, and by the contract its terms are done with.
            drop(unsafe { self.heap.replace(Heap::default()) });
            self.exception.take();
            self.kept.take();
        }
    }

    /// Whether its process has been killed while a dirty NIF runs.
    pub(super) fn is_orphan(&self) -> bool {
        self.process.is_some_and(|process| process.is_exiting())
    }
}

impl Env<'static> {
    pub(super) fn independent() -> Box<Self> {
        Box::new(Self::new(Box::leak(Box::default()), None, None))
    }

    /// # Safety
    /// It must come from [`Env::independent`].
    pub(super) unsafe fn free(self) {
        // SAFETY: this is the box that was leaked there.
        drop(unsafe { Box::from_raw(self.heap.as_ptr()) });
    }
}

/// The node that C means: that of the environment's process, or else the [likeliest](host::current).
pub(super) fn node_of(env: Option<&Env<'_>>) -> Option<Node> {
    env.and_then(|env| env.process).map(|process| process.node().clone()).or_else(host::current)
}
