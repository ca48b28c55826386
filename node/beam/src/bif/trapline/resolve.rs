//! Calling what isn't loaded: the work of OTP's `error_handler`, until there is a code server for
//! that to ask.

use crate::vm::process_function;
use trapline_term::heap::{self, Raw};
use trapline_term::view::List;
use trapline_term::{Atom, TermRef, atom, atoms};

use crate::bif::code::with_files;
use crate::error::LoadError;
use crate::file::Mfa;
use crate::services::{self, Service};
use crate::vm::bif_table::has_module;
use crate::vm::{Chars, Context, Exception, Fault, IntoTerm, Items, Result};

bifs! { "trapline":
    "resolve" / 2 => traps fun,
    "resolve" / 3 => traps function,
}

async fn function<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
) -> Result<'h> {
    let is_left = is_left_to_handler(cx, module).await;
    let arity = u8::try_from(args.clone().count()).ok();
    let in_rust = arity.and_then(|arity| process_function(module, function, arity));
    if !is_left && in_rust.is_none() && is_for_server(cx, module) {
        let call = [module.into(), function.into(), args.rest()];
        return Ok(cx.make((atom!("error_handler"), atom!("undefined_function"), call)));
    }
    let loaded = if is_left { None } else { Some(cx.loader().ensure_loaded(module).await) };
    if let Some(service) = Service::of(module).filter(|_| matches!(loaded, Some(Ok(_)))) {
        services::await_service(cx, service).await;
    }
    let bound = cx.state.beam.code.bound_name(module);
    let is_there = |function, arity| {
        cx.state.beam.code.exports.code(Mfa { module: bound, function, arity }).is_some()
    };
    let (args, fallback) = (args.rest(), atom!("$handle_undefined_function"));
    if arity.is_some_and(|arity| is_there(function, arity)) {
        Ok(cx.make((bound, function, args)))
    } else if in_rust.is_some() {
        let call = [module.into(), function.into(), args];
        Ok(cx.make((atom!("trapline"), atom!("apply_process_function"), call)))
    } else if function == atom!("module_info") && matches!(arity, Some(0 | 1)) && has_module(module)
    {
        let args = cx.heap.cons(module.into(), args);
        Ok(cx.make((atom!("erlang"), atom!("get_module_info"), args)))
    } else if let Some(handler) = cx.state.attributes.own_error_handler().filter(|it| *it != module)
    {
        Ok(cx.make((handler, atom!("undefined_function"), [module.into(), function.into(), args])))
    } else if is_there(fallback, 2) {
        Ok(cx.make((bound, fallback, [function.into(), args])))
    } else {
        let info = explain(cx, module, loaded.and_then(|it| it.err()));
        Err(undefined(cx, (module, function, args, info)))
    }
}

async fn fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>, args: TermRef<'h>) -> Result<'h> {
    let module = fun.fun_head().ok_or(Fault::Badarg)?.module;
    if is_left_to_handler(cx, module).await
        && let Some(handler) = cx.state.attributes.own_error_handler()
    {
        return Ok(undefined_lambda(cx, handler, [module.into(), fun, args]));
    }
    if is_for_server(cx, module) {
        return Ok(undefined_lambda(cx, atom!("error_handler"), [module.into(), fun, args]));
    }
    let loader = cx.loader();
    let loaded = loader.ensure_loaded(module).await;
    match (loader.settled_lambda(fun).await, loaded) {
        (Some(_), _) => Ok(cx.make((fun, args))),
        (None, Ok(_)) => Err(Exception::error(cx.make((atom!("badfun"), fun))).into()),
        (None, Err(_)) if let Some(handler) = cx.state.attributes.own_error_handler() => {
            Ok(undefined_lambda(cx, handler, [module.into(), fun, args]))
        }
        (None, Err(error)) => {
            let info = explain(cx, module, Some(error));
            Err(undefined(cx, (fun, args, info)))
        }
    }
}

fn is_for_server(cx: &Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.is_served() && !cx.state.beam.code.is_loaded(module)
}

/// Whether it is for the process's own error handler to load a module. The basic libraries are loaded
/// without asking: OTP boots with much of them, and a handler needs them to do its work.
async fn is_left_to_handler(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.attributes.own_error_handler().is_some_and(|handler| handler != module)
        && !cx.state.beam.code.is_loaded(module)
        && !with_files(cx, move |code| code.path.is_basic(module.as_str())).await
}

fn undefined_lambda<'h>(
    cx: &mut Context<'h>,
    handler: Atom,
    args: [TermRef<'h>; 3],
) -> TermRef<'h> {
    let handler = heap::export(handler, atom!("undefined_lambda"), 3);
    cx.make((handler, args))
}

fn undefined<'h>(cx: &mut Context<'h>, entry: impl IntoTerm<'h>) -> Fault<'h> {
    Exception::error(atoms::UNDEF.into()).under(cx.make([entry])).into()
}

/// The caller gets `undef` whatever is wrong. If the module is there and didn't load, the first
/// entry of the trace says why, with `{load_error, Text}` where it would have a line.
fn explain<'h>(cx: &mut Context<'h>, module: Atom, error: Option<LoadError>) -> TermRef<'h> {
    if let Some(LoadError::NotFound(_)) = error {
        cx.state.beam.code.path.warn_if_without_otp(module);
        return TermRef::nil();
    }
    let error = error.inspect(|error| error.log(module));
    cx.make(Items(error.map(|error| (atom!("load_error"), Chars(error.to_string())))))
}
