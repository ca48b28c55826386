//! Starting a bytecode process.

use std::sync::Arc;

use crate::vm::Bytecode;
use crate::vm::ProcessContext;
use trapline_builtins::functions::Application;
use trapline_runtime::internal::beam::reductions;
use trapline_runtime::{Reason, Spawnable};
use trapline_term::heap::{Heap, Slot};
use trapline_term::{Atom, Term, TermRef, atom};

use super::{Machine, WORDS_PER_REDUCTION, save};
use crate::file::Mfa;
use crate::vm::{Attributes, Beam, Flags, Receive, Stack, State, bif_table};

/// What a process starts with.
pub(crate) enum Entry<'a> {
    /// A fun without arguments.
    Fun(TermRef<'a>),
    /// A module, a function and a list of arguments.
    Function(Atom, Atom, TermRef<'a>),
}

impl Entry<'_> {
    pub(crate) fn initial_call(&self) -> (Atom, Atom, u8) {
        match self {
            Self::Fun(_) => (atom!("erlang"), atom!("apply"), 2),
            Self::Function(module, function, args) => {
                let arity = args.as_list().map_or(0, Iterator::count);
                (*module, *function, arity.try_into().unwrap_or(u8::MAX))
            }
        }
    }
}

impl Machine {
    fn new(
        beam: Arc<Beam>,
        process: ProcessContext,
        attributes: Attributes,
        entry: Entry<'_>,
    ) -> Self {
        let (mut heap, mut stack) = (Heap::default(), Stack::new(bif_table::finish()));
        if let Some(words) = attributes.min_heap() {
            heap.reserve(words);
        }
        let mut alloc = heap.alloc();
        // The arguments go straight onto the heap, since a fragment would stay for as long as the
        // process idles.
        let mut copy = |term| {
            let (copy, words) = alloc.copy(term);
            reductions::spend(words / WORDS_PER_REDUCTION);
            copy
        };
        match entry {
            Entry::Fun(fun) => save(&mut stack, &[copy(fun), TermRef::nil()]),
            Entry::Function(module, function, args) => {
                save(&mut stack, &[module.into(), function.into(), copy(args)]);
            }
        }
        let apply = Mfa {
            module: atom!("erlang"),
            function: atom!("apply"),
            arity: stack.saved().len() as u8,
        };
        let pc = bif_table::entry(apply).expect("apply has a stub");
        let state = State {
            beam,
            attributes,
            receive: Receive::default(),
            receivers: Default::default(),
            callee: None,
            dictionary: Slot::NIL,
            collections: 0,
        };
        Self { process, heap, stack, pc, state, is_hibernating: false }
    }
}

/// A process that bytecode spawns.
pub(crate) fn spawnable(
    beam: Arc<Beam>,
    attributes: Attributes,
    entry: Entry<'_>,
) -> impl Spawnable<Term> {
    let initial_call = entry.initial_call();
    let body = move |process| -> trapline_runtime::internal::beam::Body {
        let mut machine = Machine::new(beam, process, attributes, entry);
        Box::pin(async move { machine.run(false).await.err().unwrap_or(Reason::NORMAL) })
    };
    Bytecode { initial_call, body }
}

/// The body of a process that Rust code or another node has spawned by its function's name.
pub(crate) fn apply(
    beam: Arc<Beam>,
    process: ProcessContext,
    Application { function: (module, function, _), args, options }: Application,
    wants_result: bool,
) -> impl Future<Output = Result<Term, Reason>> {
    let mut attributes = Attributes::default();
    attributes
        .set_flags(Flags::at_spawn(options.as_ref(), beam.default_flags.get()).unwrap_or_default());
    let mut machine =
        Machine::new(beam, process, attributes, Entry::Function(module, function, args.as_ref()));
    async move { machine.run(wants_result).await }
}
