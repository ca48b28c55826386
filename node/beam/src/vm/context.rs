//! What a BIF or an instruction can reach of the process that it runs in.

use std::sync::Arc;

use crate::vm::ProcessContext;
use trapline_runtime::NodeName;
use trapline_runtime::internal::beam::LookupCache;
use trapline_runtime::internal::beam::Peeked;
use trapline_term::heap::{Alloc, Heap, Slot};
use trapline_term::{Atom, TermRef};

use super::Beam;
use super::convert::IntoTerm;
use super::export::Export;
use super::fault::Fault;
use super::flags::Attributes;
use super::receive::Receive;

impl Context<'_> {
    /// Whether the node has a name, and so can connect to others.
    pub(crate) fn is_distributed(&self) -> bool {
        self.process.node().name() != NodeName::NONE
    }
}

/// The process that a BIF runs in. Its heap is not collected during `'h`.
pub(crate) struct Context<'h> {
    pub(crate) heap: Alloc<'h>,
    pub(crate) process: &'h ProcessContext,
    pub(crate) state: &'h mut State,
    /// The message that a receive is matching.
    pub(crate) peeked: Option<Peeked<trapline_term::Term>>,
}

impl<'h> Context<'h> {
    /// A term on the process's heap.
    #[inline]
    pub(crate) fn make(&mut self, value: impl IntoTerm<'h>) -> TermRef<'h> {
        value.into_term(&mut self.heap)
    }

    /// What a BIF returns to leave its result to another function. `args` is a list.
    pub(crate) fn apply(
        &mut self,
        module: Atom,
        function: Atom,
        args: impl IntoTerm<'h>,
    ) -> Fault<'h> {
        Fault::Apply(self.make((module, function, args)))
    }

    /// The process's own pid. Making it never takes the heap room that instructions have reserved.
    #[inline]
    pub(crate) fn own_pid(&mut self) -> TermRef<'h> {
        self.heap.adopt(self.process.pid().into())
    }
}

/// What BIFs can reach of their process, besides its heap.
pub(crate) struct State {
    pub(crate) beam: Arc<Beam>,
    pub(crate) attributes: Attributes,
    pub(crate) receive: Receive,
    pub(crate) receivers: LookupCache,
    /// The export that was last called by a computed name, since it is likely to be called again.
    pub(crate) callee: Option<Arc<Export>>,
    /// The process dictionary: a map, or `[]`. Every collection has it as a root.
    pub(crate) dictionary: Slot,
    /// How many collections there have been since the last that was asked for.
    pub(crate) collections: u32,
}

impl<'h> Context<'h> {
    #[inline(always)]
    pub(crate) fn new(
        heap: &'h mut Heap,
        process: &'h ProcessContext,
        state: &'h mut State,
    ) -> Self {
        Self { heap: heap.alloc(), process, state, peeked: None }
    }

    /// The process dictionary: a map, or `[]`.
    #[expect(unsafe_code)]
    pub(crate) fn dictionary(&self) -> TermRef<'h> {
        // SAFETY: the dictionary is a root, so it is valid until the next collection.
        unsafe { self.state.dictionary.term() }
    }

    pub(crate) fn set_dictionary(&mut self, dictionary: TermRef<'h>) {
        self.interrupt_receive();
        self.state.dictionary = dictionary.into();
    }
}
