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

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use trapline_term::{Atom, Ref, Term, TermRef, atom, atoms};

use super::arguments::AsList;
use super::failure::Named;
use super::registry::Start;
use super::request::Setting;
use super::{Arguments, Mfa};
use crate::remote::Peer;
use crate::{CallError, Exit, Mailbox, Node, Reason, SpawnError};

/// Takes the place of `erpc` for a function in Rust, and for any function if OTP isn't there.
pub(super) fn serve(setting: &Setting<'_>, outer: &Named) -> Option<Start> {
    let args = outer.args.as_list().filter(|_| outer.module == atom!("erpc"))?;
    let (tag, module, function, args) = match (outer.function.as_str(), &*Vec::from_iter(args)) {
        ("execute_call", &[tag, module, function, args]) => (Some(tag), module, function, args),
        ("execute_cast", &[module, function, args]) => (None, module, function, args),
        _ => return None,
    };
    let bare = Named::new(module.as_atom()?, function.as_atom()?, Term::nil())?;
    let arity = args.as_list()?.count().try_into().ok()?;
    let call = Named { arity, ..bare };
    if setting.in_rust(&call).is_none() && setting.interpreter_of("erpc").is_some() {
        return None;
    }
    let start = setting.apply(Named { args: args.to_term(), ..call.clone() }, tag.is_some());
    Some(match tag {
        Some(tag) => reporting(start, tag.to_term(), call),
        None => start,
    })
}

/// Makes the outcome of `call` the exit reason.
fn reporting(start: Start, tag: Term, call: Named) -> Start {
    start.around(move |pcb, running| {
        AssertUnwindSafe(running).catch_unwind().map(move |outcome| {
            let outcome = outcome.unwrap_or_else(|panic| {
                let reason = Reason::from_panic(&*panic);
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
fn split_trace(reason: Reason, call: Named) -> (Term, Term) {
    if let Some(&[error, trace]) = reason.term().as_tuple()
        && trace.as_list().is_some()
    {
        return (error.to_term(), trace.to_term());
    }
    let args = i64::from(call.arity).into();
    (reason.into(), Named { args, ..call }.trace(Term::nil()))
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
pub(crate) async fn call<M, A, R>(
    node: &Node,
    peer: &Peer,
    mfa: Mfa<M, A, R>,
) -> Result<R, CallError>
where
    A: Arguments + Send + 'static,
    R: DeserializeOwned,
{
    let Mfa { module, function, args, .. } = mfa;
    let name = format!("{module:.255}:{function:.255}/{}", args.arity());
    let undefined = || CallError::NotStarted(SpawnError::Undefined(name.clone()));
    let (Ok(module), Ok(function)) = (Atom::new(&module), Atom::new(&function)) else {
        return Err(undefined());
    };
    let (mailbox, tag) = (node.local_mailbox::<Exit>(), node.make_ref());
    mailbox.trap_exit(|exit| exit);
    let _giving_up = GivingUp(&mailbox);
    let execute = Mfa::new("erpc", "execute_call", (tag, module, function, AsList(args)));
    let started = mailbox.spawner().link().spawn_on(peer.name(), execute).await;
    let child = started.map_err(CallError::of_spawn)?.pid();
    let exit = mailbox.receive_if(|exit| Some(exit.from) == child).await;
    let reason = exit.or(Err(CallError::Stopped))?.reason;
    match outcome(tag, &reason) {
        Some(Ok(value)) => node.decode(&value).map_err(|why| CallError::BadAnswer(why.to_string())),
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
