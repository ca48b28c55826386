//! Calls that can't be made, and how Erlang tells of them.

use std::any::TypeId;
use std::future::ready;

use trapline_term::{Atom, Term, atom, atoms};

use super::registry::Start;
use crate::Reason;
use crate::process::Origin;

/// A call by name, with its arguments as terms.
#[derive(Clone)]
pub(super) struct Named {
    pub(super) module: Atom,
    pub(super) function: Atom,
    pub(super) arity: u8,
    /// A list.
    pub(super) args: Term,
}

pub(super) enum Failed {
    Undef,
    /// The text says which argument doesn't fit its type, and how.
    Badarg(String),
}

impl Named {
    pub(super) fn new(module: Atom, function: Atom, args: Term) -> Option<Self> {
        let arity = args.as_list()?.count().try_into().ok()?;
        Some(Self { module, function, arity, args })
    }

    pub(super) fn origin(&self) -> Origin {
        Origin::Bytecode(self.module, self.function, self.arity)
    }

    /// A stack trace with just this call.
    pub(super) fn trace(self, location: Term) -> Term {
        Term::list([Term::tuple([self.module.into(), self.function.into(), self.args, location])])
    }

    /// A process that ends at once, as one does that has not caught an error.
    pub(super) fn failing(self, failed: Failed) -> Start {
        let (error, location) = match failed {
            Failed::Undef => (atoms::UNDEF, Term::nil()),
            Failed::Badarg(why) => {
                let info = Term::map([(atom!("cause").into(), why.into())]);
                (atoms::BADARG, Term::list([Term::tuple([atom!("error_info").into(), info])]))
            }
        };
        let origin = self.origin();
        let reason = Reason::from(Term::tuple([error.into(), self.trace(location)]));
        let run = Box::new(|_| Box::pin(ready(Err(reason))) as _);
        Start { origin, takes: TypeId::of::<Term>, run }
    }
}
