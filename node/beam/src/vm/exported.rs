//! Calling the functions that have the `export` attribute.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;
use trapline_builtins::functions::{Exported, ExportedCode, ExportedFault, ProcessFunction};
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::beam::{self as internal};
use trapline_term::{Atom, Term, TermRef};

use super::bif::{Bif, Body, Result};
use super::context::Context;
use super::fault::Fault;

type Outcome = std::result::Result<std::result::Result<Term, ExportedFault>, Box<dyn Any + Send>>;

/// A BIF for each exported function. A name that two functions claim gets none, just as a call of
/// it from another node finds none.
pub(super) fn exported() -> Vec<Bif> {
    let name = |it: &Exported| (it.name.module(), it.name.function, it.name.arity);
    let is_unique = |it: &&Exported| {
        let is_unique = Exported::all().filter(|other| name(other) == name(it)).count() == 1;
        if !is_unique {
            tracing::error!(function = %it.name, "two exported functions have the same name");
        }
        is_unique
    };
    let bif = |it: &'static Exported| {
        let (module, function, arity) = name(it);
        Some(Bif {
            module,
            function,
            arity: arity.try_into().ok()?,
            body: Body::Exported(&it.code),
        })
    };
    Exported::all().filter(is_unique).filter_map(bif).collect()
}

pub(super) fn call<'h>(
    code: &ExportedCode,
    cx: &mut Context<'h>,
    args: &[TermRef<'h>],
) -> Result<'h> {
    let ExportedCode::Plain(function) = code else { return Err(Fault::Trap) };
    let outcome = catch_unwind(AssertUnwindSafe(|| function(cx.process, args)));
    settle(cx, outcome)
}

pub(super) async fn start<'h>(
    code: &ExportedCode,
    cx: &mut Context<'h>,
    args: &[TermRef<'h>],
) -> Result<'h> {
    let ExportedCode::Traps(function) = code else { return call(code, cx, args) };
    let outcome = AssertUnwindSafe(function(cx.process, args)).catch_unwind().await;
    settle(cx, outcome)
}

/// A panic is an error in the caller, whose heap the function could only read.
fn settle<'h>(cx: &mut Context<'h>, outcome: Outcome) -> Result<'h> {
    let reason = match outcome {
        Ok(Ok(result)) => {
            reductions::spend(1 + result.memory() / BYTES_PER_REDUCTION);
            return Ok(cx.make(result));
        }
        Ok(Err(ExportedFault::Badarg)) => return Err(Fault::Badarg),
        Ok(Err(ExportedFault::Unsendable(error))) => Reason::error(error),
        Err(panic) => internal::panic_reason(&*panic),
    };
    Err(Fault::Error(cx.make(reason.term().clone())))
}

/// The function with the `process` attribute that has this name, if the binary has just one.
pub(crate) fn process_function(
    module: Atom,
    function: Atom,
    arity: u8,
) -> Option<&'static ProcessFunction> {
    ProcessFunction::find(module.as_str(), function.as_str(), arity.into()).ok()
}
