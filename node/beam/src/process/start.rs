//! The birth of a bytecode process.

use std::sync::Arc;

use trapline_runtime::internal::{Application, Bytecode, Guest};
use trapline_runtime::{Reason, Spawnable};
use trapline_term::heap::{Heap, Slot};
use trapline_term::{Atom, Term, atom};

use super::{Flags, Machine, Receive, Stack, State, Traits, save};
use crate::code::Mfa;
use crate::{Beam, native};

/// What a process starts with.
pub(crate) enum Entry {
    /// A fun without arguments.
    Fun(Term),
    /// A module, a function and a list of arguments.
    Function(Atom, Atom, Term),
}

impl Entry {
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
    fn new(beam: Arc<Beam>, guest: Guest, traits: Traits, entry: Entry) -> Self {
        let (mut heap, mut stack) = (Heap::default(), Stack::new(native::finish()));
        let mut alloc = heap.alloc();
        match entry {
            Entry::Fun(fun) => save(&mut stack, &[alloc.adopt(fun), trapline_term::TermRef::nil()]),
            Entry::Function(module, function, args) => {
                save(&mut stack, &[module.into(), function.into(), alloc.adopt(args)]);
            }
        }
        let apply = Mfa {
            module: atom!("erlang"),
            function: atom!("apply"),
            arity: stack.saved().len() as u8,
        };
        let pc = native::entry(apply).expect("apply has a stub");
        let state = State {
            beam,
            traits,
            receive: Receive::default(),
            dictionary: Slot::NIL,
            collections: 0,
        };
        Self { guest, heap, stack, pc, state, is_hibernating: false }
    }
}

/// A process that bytecode spawns.
pub(crate) fn spawnable(beam: Arc<Beam>, traits: Traits, entry: Entry) -> impl Spawnable<Term> {
    let initial_call = entry.initial_call();
    let body = move |guest| -> trapline_runtime::internal::Body {
        let mut machine = Machine::new(beam, guest, traits, entry);
        Box::pin(async move { machine.run(false).await.err().unwrap_or(Reason::NORMAL) })
    };
    Bytecode { initial_call, body }
}

/// A process that was asked for by name.
pub(crate) fn apply(
    beam: Arc<Beam>,
    guest: Guest,
    Application { module, function, args, group_leader, options, wants_result }: Application,
) -> impl Future<Output = Result<Term, Reason>> {
    guest.set_group_leader(group_leader);
    let mut traits = Traits::default();
    traits.set_flags(Flags::at_spawn(options.as_ref()).unwrap_or_default());
    let mut machine = Machine::new(beam, guest, traits, Entry::Function(module, function, args));
    async move { machine.run(wants_result).await }
}
