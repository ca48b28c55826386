//! How a BIF fails.

use trapline_builtins::{bif, guards};
use trapline_term::heap::TermBuilder;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::context::Context;
use super::convert::{Entries, Items};
use super::exception::Exception;

pub(crate) enum Fault<'h> {
    Badarg,
    /// A `badarg` whose cause OTP's explainer can't tell from the arguments.
    Cause(Atom),
    /// An error with this reason. The BIF is at the top of its trace, as for a `Badarg`.
    Error(TermRef<'h>),
    /// An exception that is raised unchanged.
    Raise(Box<Exception<'h>>),
    /// No failure: the BIF's plain function leaves this call to its `async` one.
    Trap,
    /// No failure: the result is that of the call `{Module, Function, Args}`.
    Apply(TermRef<'h>),
}

impl<'h> Fault<'h> {
    pub(crate) const SYSTEM_LIMIT: Self = Self::Error(TermRef::atom(atoms::SYSTEM_LIMIT));

    /// A guard function's map is its last argument, and a key is its first.
    #[cold]
    pub(crate) fn of_guard(
        cx: &mut Context<'h>,
        fault: guards::GuardError,
        args: &[TermRef<'h>],
    ) -> Self {
        match fault {
            guards::GuardError::Badarg => Self::Badarg,
            guards::GuardError::Badarith => atom!("badarith").into(),
            guards::GuardError::SystemLimit => Self::SYSTEM_LIMIT,
            guards::GuardError::Badmap => Self::tagged(cx, atom!("badmap"), args[args.len() - 1]),
            guards::GuardError::Badkey => Self::tagged(cx, atom!("badkey"), args[0]),
        }
    }

    /// The error `{notsup, What}`.
    pub(crate) fn unsupported(cx: &mut Context<'h>, what: impl Into<Term>) -> Self {
        Self::Error(cx.make((atom!("notsup"), what.into())))
    }

    /// The error `{Tag, Culprit}`. It is made as a term builder, since a guard must not take the
    /// room that instructions have reserved.
    pub(crate) fn tagged(cx: &mut Context<'h>, tag: Atom, culprit: TermRef<'h>) -> Self {
        let mut builder = TermBuilder::from(TermRef::from(tag));
        builder.push(culprit);
        builder.tuple(2);
        Self::Error(cx.heap.adopt_built(builder))
    }
}

/// Works out the `cause` of a `badarg` from one of a module's BIFs, after the call has failed.
pub(crate) struct CauseFinder {
    pub(crate) module: &'static str,
    /// Takes the function's name, its arguments, and the cause that the BIF gave, if any.
    pub(crate) find:
        for<'h> fn(&mut Context<'h>, &str, &[TermRef<'h>], Option<Atom>) -> Option<Atom>,
}

inventory::collect!(CauseFinder);

/// The exception for a call that has failed.
pub(crate) fn exception_for<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: &[TermRef<'h>],
    fault: Fault<'h>,
) -> Box<Exception<'h>> {
    let (reason, cause) = match fault {
        Fault::Raise(exception) => return exception,
        Fault::Error(reason) => (reason, None),
        Fault::Cause(cause) => (atoms::BADARG.into(), Some(cause)),
        Fault::Badarg | Fault::Trap | Fault::Apply(_) => (atoms::BADARG.into(), None),
    };
    let is_badarg = reason == atoms::BADARG;
    let (reason, cause) = match (module.as_str(), function.as_str()) {
        // An instruction has failed, and the code has called no function.
        ("trapline", _) => return Exception::error(reason),
        (module, function) if is_badarg => {
            let finder = inventory::iter::<CauseFinder>().find(|finder| finder.module == module);
            (reason, finder.map_or(cause, |finder| (finder.find)(cx, function, args, cause)))
        }
        _ => (reason, cause),
    };
    let cause = cause.map(|cause| (atom!("cause"), cause));
    let info = explainer_of(module).map(|explainer| {
        (atom!("error_info"), Entries(cause.into_iter().chain([(atom!("module"), explainer)])))
    });
    Exception::error(reason).under(cx.make([(module, function, args, Items(info))]))
}

/// The module that can explain the errors of another's built-ins to a person.
fn explainer_of(module: Atom) -> Option<Atom> {
    Some(match module.as_str() {
        "atomics" | "counters" | "erlang" | "erts_internal" | "persistent_term" => {
            atom!("erl_erts_errors")
        }
        "code" | "os" => atom!("erl_kernel_errors"),
        "binary" | "ets" | "lists" | "maps" | "math" | "re" | "unicode" => {
            atom!("erl_stdlib_errors")
        }
        _ => return None,
    })
}

impl From<Atom> for Fault<'_> {
    fn from(reason: Atom) -> Self {
        Self::Error(reason.into())
    }
}

impl<'h> From<Box<Exception<'h>>> for Fault<'h> {
    fn from(exception: Box<Exception<'h>>) -> Self {
        Self::Raise(exception)
    }
}

impl From<trapline_builtins::Error> for Fault<'_> {
    fn from(error: trapline_builtins::Error) -> Self {
        if bif::is_bad_option(&error) {
            Self::Cause(atom!("badopt"))
        } else {
            error.reason().into()
        }
    }
}
