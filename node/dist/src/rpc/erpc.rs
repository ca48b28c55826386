//! How Erlang nodes apply functions on one another: the wire format of OTP's `erpc`.
//!
//! A call spawns `erpc:execute_call(Ref, M, F, Args)`, and the outcome is that process's exit
//! reason. A cast spawns `erpc:execute_cast(M, F, Args)`.
//!
//! | The function | Exit reason |
//! |---|---|
//! | returned | `{Ref, return, Value}` |
//! | threw, or exited | `{Ref, throw, Value}`, `{Ref, exit, Reason}` |
//! | failed | `{Ref, error, Reason, Trace}` |

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use trapline_builtins::functions::Application;
use trapline_runtime::internal::dist::{
    EncodedCall, Peer, Start, apply_error, panic_reason, spawn_link_encoded,
};
use trapline_runtime::{CallError, Exit, Mailbox, Node, Reason, SpawnError};
use trapline_term::etf::envelope::Writer;
use trapline_term::{Atom, Ref, Term, TermRef, atom, atoms};

use super::{apply, in_rust, interpreter_of, trace};

/// Takes the place of `erpc` for a function in Rust, and for any function if OTP isn't there.
pub(super) fn serve(node: &Node, outer: &Application) -> Option<Start> {
    let args = outer.args.as_list().filter(|_| outer.function.0 == atom!("erpc"))?;
    let (tag, module, function, args) = match (outer.function.1.as_str(), &*Vec::from_iter(args)) {
        ("execute_call", &[tag, module, function, args]) => (Some(tag), module, function, args),
        ("execute_cast", &[module, function, args]) => (None, module, function, args),
        _ => return None,
    };
    let arity = args.as_list()?.count().try_into().ok()?;
    let bare = Application {
        function: (module.as_atom()?, function.as_atom()?, arity),
        args: Term::nil(),
        options: outer.options.clone(),
    };
    if in_rust(node, &bare).is_none() && interpreter_of(node, "erpc").is_some() {
        return None;
    }
    let start = apply(node, Application { args: args.to_term(), ..bare.clone() }, tag.is_some());
    Some(match tag {
        Some(tag) => reporting(start, tag.to_term(), bare),
        None => start,
    })
}

/// Makes the outcome of `call` the exit reason.
fn reporting(start: Start, tag: Term, call: Application) -> Start {
    start.around(move |pcb, running| {
        AssertUnwindSafe(running).catch_unwind().map(move |outcome| {
            let outcome = outcome.unwrap_or_else(|panic| {
                let reason = panic_reason(&*panic);
                pcb.report_crash(&reason);
                Err(reason)
            });
            let reason = match outcome {
                Ok(value) => Term::tuple([tag, atom!("return").into(), value]),
                Err(reason) => {
                    let (error, trace) = split_trace(reason, call);
                    Term::tuple([tag, atoms::ERROR.into(), error, trace])
                }
            };
            // A reason that was returned would be logged as a crash.
            pcb.kill(reason.into());
            Ok(Term::nil())
        })
    })
}

/// Rust's reasons have no trace, and get one that names the function.
fn split_trace(reason: Reason, call: Application) -> (Term, Term) {
    match reason.term().as_tuple() {
        Some(&[error, trace]) if trace.as_list().is_some() => (error.to_term(), trace.to_term()),
        _ => (reason.into(), trace(&call, i64::from(call.function.2).into(), Term::nil())),
    }
}

/// A mailbox that is only dropped exits with `normal`, which ends no process that it is linked to.
struct GivingUp<'a>(&'a Mailbox<Exit>);

impl Drop for GivingUp<'_> {
    fn drop(&mut self) {
        self.0.pcb.finish(None, Reason::SHUTDOWN);
    }
}

/// Applies a function on the Erlang node `peer`. The link brings the outcome, and ends the process
/// if the caller gives up.
pub(super) async fn call(
    node: Node,
    peer: Arc<Peer>,
    mut call: EncodedCall,
) -> Result<Term, CallError> {
    let (module, function, arity) =
        std::mem::replace(&mut call.name, ("erpc".into(), "execute_call".into(), 4));
    let name = format!("{module:.255}:{function:.255}/{arity}");
    let undefined = || CallError::NotStarted(SpawnError::Undefined(name.clone()));
    let (Ok(module), Ok(function)) = (Atom::new(&module), Atom::new(&function)) else {
        return Err(undefined());
    };
    let (mailbox, tag) = (node.local_mailbox::<Exit>(), node.make_ref());
    mailbox.trap_exit(|exit| exit);
    let _giving_up = GivingUp(&mailbox);
    call.args.strip_notes();
    let (version, args) = call.args.bytes.split_at(1);
    let mut bytes = version.to_vec();
    Writer(&mut bytes).list(4).reference(tag).atom(module.as_str()).atom(function.as_str());
    bytes.extend(args);
    Writer(&mut bytes).nil();
    call.args.bytes = bytes;
    let child = spawn_link_encoded(&mailbox, peer.name(), call).await.map_err(apply_error)?;
    let exit = mailbox.receive_if(|exit| exit.from == child).await;
    let reason = exit.or(Err(CallError::Stopped))?.reason;
    match outcome(tag, &reason) {
        Some(Ok(value)) => Ok(value),
        Some(Err(reason)) if is_undef(reason.as_ref(), module, function) == Some(true) => {
            Err(undefined())
        }
        Some(Err(reason)) => Err(CallError::Exited(reason.into())),
        None if reason == Reason::NOCONNECTION && !peer.is_up() => {
            Err(CallError::ConnectionLost { node: peer.name(), cause: peer.closed().await })
        }
        None => Err(CallError::Exited(reason)),
    }
}

/// The result, or the reason that the function would have ended a process of its own with. `None`
/// if a signal ended it.
fn outcome(tag: Ref, reason: &Reason) -> Option<Result<Term, Term>> {
    let [own, class, rest @ ..] = reason.term().as_tuple()? else { return None };
    own.as_reference().filter(|own| *own == tag)?;
    Some(match (class.as_atom()?.as_str(), rest) {
        ("return", [value]) => Ok(value.to_term()),
        ("throw", [value]) => {
            let error = Term::tuple([atom!("nocatch").into(), value.to_term()]);
            Err(Term::tuple([error, Term::nil()]))
        }
        (_, [reason]) => Err(reason.to_term()),
        _ => Err(Term::tuple(rest.iter().map(|part| part.to_term()))),
    })
}

/// Whether it is the function itself that is missing, and not one that it calls.
fn is_undef(reason: TermRef<'_>, module: Atom, function: Atom) -> Option<bool> {
    let &[error, trace] = reason.as_tuple()? else { return None };
    let mut trace = trace.as_list()?;
    let &[top_module, top_function, ..] = trace.next()?.as_tuple()? else { return None };
    let is_only = trace.next().is_none();
    Some(error == atoms::UNDEF && top_module == module && top_function == function && is_only)
}
