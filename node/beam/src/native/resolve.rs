//! Calling what isn't loaded: the work of OTP's `error_handler`.

use std::sync::Arc;

use trapline_term::heap::Raw;
use trapline_term::view::List;
use trapline_term::{Atom, TermRef, atom, atoms};

use super::{Context, Result};
use crate::LoadError;
use crate::code::Mfa;
use crate::instruction::Label;
use crate::process::Exception;

natives! { "trapline":
    "resolve" / 2 => traps fun,
    "resolve" / 3 => traps function,
}

async fn function<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
) -> Result<'h> {
    load(cx, module).await;
    let arity = args.clone().count() as u8;
    let is_there = |function, arity| {
        cx.state.beam.code.exports.code(Mfa { module, function, arity }).is_some()
    };
    let (args, fallback) = (args.rest(), atom!("$handle_undefined_function"));
    if is_there(function, arity) {
        Ok(cx.make((module, function, args)))
    } else if is_there(fallback, 2) {
        Ok(cx.make((module, fallback, [function.into(), args])))
    } else {
        let entries = cx.make([(module, function, args, TermRef::nil())]);
        Err(Exception::error(atoms::UNDEF.into()).under(entries).into())
    }
}

async fn fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>, args: TermRef<'h>) -> Result<'h> {
    if let Some(head) = fun.fun_head() {
        load(cx, head.module).await;
    }
    match cx.state.beam.code.lambda_of(fun).filter(|lambda| lambda.code() != Label::NONE) {
        Some(_) => Ok(cx.make((fun, args))),
        None => Err(Exception::error(cx.make((atom!("badfun"), fun))).into()),
    }
}

/// The caller gets `undef` whatever is wrong, so only the log can say what.
async fn load(cx: &mut Context<'_>, module: Atom) {
    match Arc::clone(&cx.state.beam).ensure_loaded(module).await {
        Ok(_) | Err(LoadError::NotFound(_)) => {}
        Err(error) => tracing::error!(?module, %error, "cannot load a module"),
    }
}
