//! The functions that are written in Rust: Erlang's built-ins, and what the node serves itself.
//!
//! A native is a plain function, declared in a [`natives!`] table beside it. Its arguments are decoded
//! by their [types](FromTerm), and one that doesn't fit is a `badarg`. It wins over a function of the
//! same name in a module's file, and needs no such file.

#[macro_use]
mod table;

mod cluster;
mod code;
mod convert;
mod data;
mod exported;
mod fault;
mod process;
mod process_functions;
mod records;
mod resolve;
pub(crate) mod services;
mod sockets;
mod stubs;
mod tables;

use std::fmt;

use futures_util::future::BoxFuture;
use trapline_builtins::guards;
use trapline_runtime::internal::{Guest, Peeked};
use trapline_term::heap::Alloc;
use trapline_term::{Atom, TermRef};

pub(crate) use self::convert::{Chars, Entries, FromTerm, IntoTerm, Items, Outcome};
pub(crate) use self::fault::{Fault, blame};
pub(crate) use self::process::TimeWarp;
pub(crate) use self::stubs::{
    applier, entry, find, finish, functions, has_module, modules, resolver,
};
use crate::process::{Exception, State};

pub(crate) type Result<'h, T = TermRef<'h>> = std::result::Result<T, Fault<'h>>;

/// The process that a native runs in. Its heap is not collected during `'h`.
pub(crate) struct Context<'h> {
    pub(crate) heap: Alloc<'h>,
    pub(crate) guest: &'h Guest,
    pub(crate) state: &'h mut State,
    /// The message that a receive is matching.
    pub(crate) peeked: Option<Peeked>,
}

impl<'h> Context<'h> {
    /// A term on the process's heap.
    #[inline]
    pub(crate) fn make(&mut self, value: impl IntoTerm<'h>) -> TermRef<'h> {
        value.into_term(&mut self.heap)
    }

    /// What a native returns to leave its result to another function. `args` is a list.
    pub(crate) fn apply(
        &mut self,
        module: Atom,
        function: Atom,
        args: impl IntoTerm<'h>,
    ) -> Fault<'h> {
        Fault::Apply(self.make((module, function, args)))
    }

    /// This never takes the room that instructions have reserved.
    #[inline]
    pub(crate) fn own_pid(&mut self) -> TermRef<'h> {
        self.heap.adopt(self.guest.pid().into())
    }
}

type Quick = for<'h> fn(&mut Context<'h>, &[TermRef<'h>]) -> Result<'h>;
type Slow = for<'a, 'h> fn(&'a mut Context<'h>, &'a [TermRef<'h>]) -> BoxFuture<'a, Result<'h>>;

pub(crate) struct Native {
    pub(crate) module: &'static str,
    pub(crate) function: &'static str,
    pub(crate) arity: u8,
    body: Body,
}

enum Body {
    Quick(Quick),
    Guard(guards::Function),
    Slow(Slow),
    /// The first returns [`Fault::Trap`] for what it leaves to the second.
    Either(Quick, Slow),
    Exported(&'static trapline_runtime::expand::ExportedCode),
}

impl Native {
    /// Gives the result, or [`Fault::Trap`] if that takes [`Native::start`].
    #[inline]
    pub(crate) fn call<'h>(&self, cx: &mut Context<'h>, args: &[TermRef<'h>]) -> Result<'h> {
        match self.body {
            Body::Quick(quick) | Body::Either(quick, _) => quick(cx, args),
            Body::Guard(function) => match function(args) {
                Ok(guards::Value::Borrowed(term)) => Ok(term),
                Ok(guards::Value::Owned(term)) => Ok(cx.heap.adopt(term)),
                Err(fault) => Err(Fault::of_guard(cx, fault, args)),
            },
            Body::Slow(_) => Err(Fault::Trap),
            Body::Exported(code) => exported::call(code, cx, args),
        }
    }

    pub(crate) fn start<'a, 'h>(
        &self,
        cx: &'a mut Context<'h>,
        args: &'a [TermRef<'h>],
    ) -> BoxFuture<'a, Result<'h>> {
        match self.body {
            Body::Slow(slow) | Body::Either(_, slow) => slow(cx, args),
            Body::Exported(code) => Box::pin(exported::start(code, cx, args)),
            Body::Quick(_) | Body::Guard(_) => unreachable!("{self:?} has trapped, and can't"),
        }
    }

    /// Whether a guard's instruction can call it. Of those, only `length` traps.
    pub(crate) fn is_guard(&self) -> bool {
        let never_traps = matches!(self.body, Body::Quick(_) | Body::Guard(_));
        self.module == "erlang" && (never_traps || self.function == "length")
    }

    /// The exception for a call of this that has failed.
    #[cold]
    pub(crate) fn blame<'h>(
        &self,
        cx: &mut Context<'h>,
        args: &[TermRef<'h>],
        fault: Fault<'h>,
    ) -> Box<Exception<'h>> {
        let [module, function] = self.name();
        blame(cx, module, function, args, fault)
    }

    fn name(&self) -> [Atom; 2] {
        [self.module, self.function].map(trapline_term::atom_from_literal)
    }
}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.module, self.function, self.arity)
    }
}
