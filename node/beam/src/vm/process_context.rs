//! A bytecode process's handle on itself. It is a process whose messages are terms; the BIFs add
//! methods to this beside their own code.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use trapline_runtime::internal::beam::{
    AtEnd, Body, Code, Codec, Core, Cursor, Message, Origin, Pcb, charge, peek,
};
use trapline_runtime::{Dest, Process, Spawnable};
use trapline_term::{Atom, Pid, Ref, Term};

pub(crate) struct ProcessContext(pub(crate) Process<Term>);

impl Deref for ProcessContext {
    type Target = Process<Term>;

    #[inline]
    fn deref(&self) -> &Process<Term> {
        &self.0
    }
}

impl ProcessContext {
    #[inline]
    pub(crate) fn core(&self) -> &Core {
        self.pcb.core()
    }

    /// Whether `dest` would be on this node, whether or not there is such a process.
    #[inline]
    pub(crate) fn is_here(&self, dest: impl Into<Dest>) -> bool {
        self.core().is_here(dest.into())
    }

    /// The process that `dest` names, if it is on this node and has not begun to exit.
    #[inline]
    pub(crate) fn find(&self, dest: impl Into<Dest>) -> Option<Arc<Pcb>> {
        self.core().local(dest.into()).filter(|process| !process.is_exiting())
    }

    /// The pids of all the processes on this node, oldest first.
    pub(crate) fn all_pids(&self) -> Vec<Pid> {
        self.core().processes.all().iter().map(|process| process.pid()).collect()
    }

    /// A new reference, which touches nothing that other processes use.
    #[inline]
    pub(crate) fn make_ref(&self) -> Ref {
        self.pcb.reference(self.pcb.next_serial())
    }

    /// Where this process's output goes, unless that is the node's own.
    pub(crate) fn group_leader(&self) -> Option<Pid> {
        self.pcb.group_leader().as_deref().copied()
    }

    /// The time since the node started.
    #[inline]
    pub(crate) fn uptime(&self) -> Duration {
        self.core().started.elapsed()
    }

    /// Puts a message in this process's own mailbox.
    pub(crate) fn tell_self(&self, message: Term) {
        self.pcb.mailbox().force(Message::moved(message));
    }

    /// Shows each message in the mailbox to `look`, which must not use the mailbox.
    pub(crate) fn each_message(&self, mut look: impl FnMut(&Term)) {
        self.remove_first(|message| {
            look(message);
            false
        });
    }

    /// Drops the first message that `matches`, for a reduction each that is tried.
    pub(crate) fn remove_first(&self, mut matches: impl FnMut(&Term) -> bool) {
        let at_end = AtEnd::StopAt(self.pcb.mailbox().next_number());
        if let Ok((peeked, queue)) =
            peek(self, &mut Cursor::default(), at_end, &mut matches, charge)
        {
            queue.take(peeked);
        }
    }
}

/// A bytecode process to spawn.
pub(crate) struct Bytecode<F> {
    /// What `ps` shows: a module, a function and an arity.
    pub(crate) initial_call: (Atom, Atom, u8),
    /// Makes its code. This runs in the parent.
    pub(crate) body: F,
}

impl<F> Code<Term> for Bytecode<F> {}

impl<F: FnOnce(ProcessContext) -> Body> Spawnable<Term> for Bytecode<F> {
    fn origin(&self) -> Origin {
        let (module, function, arity) = self.initial_call;
        Origin::Interpreted(module, function, arity)
    }

    fn codec(&self) -> Option<Codec<Term>> {
        Some(Codec::both_ways())
    }

    fn into_body(self, process: Process<Term>) -> Body {
        (self.body)(ProcessContext(process))
    }
}
