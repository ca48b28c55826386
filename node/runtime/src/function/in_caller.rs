//! Running a process function in the bytecode process that has called it.

use futures_util::future::BoxFuture;
use trapline_term::{Atom, Term, TermRef};

use super::registry::{self, Export};
use crate::Reason;
use crate::guest::Guest;
use crate::mailbox::form::Encoded;
use crate::process::Origin;

/// A function with the `process` attribute.
#[derive(Debug, Clone, Copy)]
pub struct ProcessFunction(&'static Export);

impl ProcessFunction {
    /// The one of this name, if this binary has just one.
    pub fn named(module: Atom, function: Atom, arity: u8) -> Option<Self> {
        registry::find(module.as_str(), function.as_str(), arity.into()).ok().map(Self)
    }

    /// Whether it runs a server or a supervisor.
    pub fn is_server(self) -> bool {
        (self.0.is_server)()
    }

    /// Whether `process` was spawned with this function.
    pub fn is_origin_of(self, process: &Guest) -> bool {
        let name = self.0.name;
        matches!(process.pcb.origin, Origin::Bytecode(module, function, arity)
            if (module.as_str(), function.as_str(), arity.into()) == (name.module(), name.function, name.arity))
    }

    /// Runs it with the mailbox of `caller`, if the list `args` fits it. Unless it `wants_result`, the
    /// outcome is the reason that a process of its own would have exited with.
    pub fn run_in(
        self,
        caller: &Guest,
        args: TermRef<'_>,
        wants_result: bool,
    ) -> Option<BoxFuture<'static, Result<Term, Reason>>> {
        let args = Encoded::of_term(caller.node(), args);
        let start = self.0.start(caller.node(), args, wants_result).ok()?;
        Some((start.run)(caller.pcb.clone()))
    }
}
