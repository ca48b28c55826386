//! Calling a NIF.
//!
//! A plain one runs at once, on the caller's scheduler. One that is dirty or has rescheduled itself
//! leaves its process a term `{Continuation, Args, NextArgs}`, and each further step is a trap.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use trapline_runtime::internal::beam::{Pcb, reductions};
use trapline_runtime::yield_now;
use trapline_term::heap::{Heap, Raw};
use trapline_term::{TermRef, atoms};

use super::abi::{CTerm, NO_TERM, NifFn, lend};
use super::env::Env;
use super::host::Host;
use super::library::Library;
use super::load::Instance;
use super::pool::{DIRTY_CPU, DIRTY_IO, Pool};
use crate::vm::{Context, Exception, Fault, NifLibrary, NifStep, Result};

bifs! { "trapline":
    "resume_nif" / 1 => traps resume,
}

#[derive(Clone, Copy)]
pub(super) struct Nif {
    code: NifFn,
    /// Where it runs if it is dirty.
    pool: Option<&'static Pool>,
}

/// What `enif_schedule_nif` was asked for.
pub(super) struct Scheduled {
    pub(super) nif: Nif,
    pub(super) args: Vec<CTerm>,
}

/// A library, as one version of a module has it.
pub(super) struct Binding {
    /// By the index of the function in its module.
    pub(super) nifs: Vec<Option<Nif>>,
    pub(super) library: Arc<Library>,
    /// Empty once the module has been purged.
    pub(super) instance: Mutex<Option<Arc<Instance>>>,
}

struct Continuation {
    library: Arc<Library>,
    nif: Nif,
}

enum Outcome {
    Returned(CTerm),
    Raised(CTerm),
    Scheduled(Box<Scheduled>),
}

impl Outcome {
    /// That of a call which finds its library gone.
    const UNLOADED: Self = Self::Raised(TermRef::atom(atoms::UNDEF));
}

impl Nif {
    /// `None` for flags that mean nothing.
    pub(super) fn new(code: NifFn, flags: c_uint) -> Option<Self> {
        let pool = *[None, Some(&DIRTY_CPU), Some(&DIRTY_IO)].get(flags as usize)?;
        Some(Self { code, pool })
    }

    /// # Safety
    /// The library's code must be in memory, and `args` valid for as long as `heap` isn't collected.
    #[inline]
    unsafe fn run(
        self,
        library: &Library,
        process: &Arc<Pcb>,
        heap: &mut Heap,
        args: &[CTerm],
    ) -> Outcome {
        let env = Env::new(heap, Some(process), Some(library));
        // SAFETY: the caller vouches for the code and the arguments.
        let result = unsafe { (self.code)(&env, args.len() as c_int, args.as_ptr()) };
        match env.exception.get() {
            Some(reason) => Outcome::Raised(reason),
            None if !result.is_same(NO_TERM) => Outcome::Returned(result),
            None => env
                .scheduled
                .take()
                .map_or(Outcome::Raised(atoms::BADARG.into()), Outcome::Scheduled),
        }
    }

    /// Runs on this scheduler, unless the NIF is dirty or its library is being upgraded.
    #[inline]
    fn run_here<'h>(
        self,
        library: &Library,
        cx: &mut Context<'h>,
        args: &[TermRef<'h>],
    ) -> Outcome {
        // SAFETY: nothing is collected before the outcome has become a step.
        let args = unsafe { lend(args) };
        reductions::spend(1);
        match self.pool.is_none().then(|| library.is_open.try_read()).flatten().as_deref() {
            // SAFETY: the lock keeps the code in memory, and C only allocates in the heap.
            Some(true) => unsafe { self.run(library, &cx.process.pcb, cx.heap.as_heap(), args) },
            Some(false) => Outcome::UNLOADED,
            None => Outcome::Scheduled(Box::new(Scheduled { nif: self, args: args.to_vec() })),
        }
    }

    async fn run_dirty<'h>(
        self,
        pool: &'static Pool,
        library: &Library,
        cx: &mut Context<'h>,
        args: &[TermRef<'h>],
    ) -> Outcome {
        let Some(lease) = library.lease.upgrade() else { return Outcome::UNLOADED };
        // SAFETY: the job has the heap that they lie in.
        let (args, process) = (unsafe { lend(args) }.to_vec(), Arc::clone(&cx.process.pcb));
        let host = lease.delays_halt.load(Relaxed).then(|| Host::of(process.node()));
        let work = move |heap: &mut Heap| {
            let _delay = host.map(Host::delay_halt);
            let is_wanted = !process.is_exiting() && !process.core().is_closed();
            // SAFETY: the lease keeps the code in memory.
            is_wanted.then(|| unsafe { self.run(&lease, &process, heap, &args) })
        };
        match pool.run(cx, work).await {
            Some(outcome) => outcome,
            None => std::future::pending().await,
        }
    }
}

impl Outcome {
    /// `args` are those that Erlang called with, which a trace shows.
    #[inline]
    fn step<'h>(
        self,
        library: &Arc<Library>,
        cx: &mut Context<'h>,
        args: impl FnOnce(&mut Context<'h>) -> TermRef<'h>,
    ) -> NifStep<'h> {
        match self {
            Self::Returned(result) => NifStep::Return(result),
            Self::Raised(reason) => NifStep::Raise(Exception::error(reason).with_args(args(cx))),
            Self::Scheduled(next) => {
                let continuation = Continuation { library: Arc::clone(library), nif: next.nif };
                let (reference, bytes) = (cx.process.make_ref(), size_of::<Continuation>());
                let continuation = cx.heap.resource(reference, Arc::new(continuation), bytes);
                let parts = [continuation, args(cx), cx.heap.tuple(&next.args)];
                NifStep::Resume(cx.heap.tuple(&parts))
            }
        }
    }
}

impl NifLibrary for Binding {
    fn defines(&self, function: usize) -> bool {
        self.nifs[function].is_some()
    }

    fn call<'h>(
        &self,
        function: usize,
        cx: &mut Context<'h>,
        args: &[TermRef<'h>],
    ) -> Option<NifStep<'h>> {
        let outcome = self.nifs[function]?.run_here(&self.library, cx, args);
        Some(outcome.step(&self.library, cx, |cx| cx.make(args)))
    }

    fn unload(&self) {
        self.instance.lock().take();
    }
}

async fn resume<'h>(
    cx: &mut Context<'h>,
    (continuation, first_args, args): (TermRef<'h>, TermRef<'h>, &'h [TermRef<'h>]),
) -> Result<'h> {
    let continuation = continuation.as_resource().and_then(|value| value.downcast_ref());
    let Continuation { library, nif } = continuation.ok_or(Fault::Badarg)?;
    let outcome = match nif.pool {
        Some(pool) => nif.run_dirty(pool, library, cx, args).await,
        None => {
            yield_now().await;
            nif.run_here(library, cx, args)
        }
    };
    match outcome.step(library, cx, |_| first_args) {
        NifStep::Return(result) => Ok(cx.make([result])),
        NifStep::Raise(exception) => Err(exception.into()),
        NifStep::Resume(rest) => Ok(rest),
    }
}
