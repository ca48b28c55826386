//! Raising.

use trapline_term::view::{List, Map};
use trapline_term::{Atom, TermRef, View, atom, atoms};

use crate::vm::{Class, Context, Exception, FromTerm, Items, Origin, Result, stacktrace};

bifs! { "erlang":
    "error" / 1 => pure raise_as(.., Class::Error),
    "error" / 2 => pure error_with_args,
    "error" / 3 => plain error_with_options,
    "exit" / 1 => pure raise_as(.., Class::Exit),
    "nif_error" / 1 => pure raise_as(.., Class::Error),
    "nif_error" / 2 => pure error_with_args,
    "raise" / 3 => plain raise,
    "throw" / 1 => pure raise_as(.., Class::Throw),
}

fn raise_as(reason: TermRef<'_>, class: Class) -> Result<'_> {
    Err(Exception::new(class, reason).into())
}

/// `args` counts only if it is a list.
fn in_call<'h>(reason: TermRef<'h>, args: TermRef<'h>) -> Box<Exception<'h>> {
    let exception = Exception::error(reason);
    if matches!(args.view(), View::List(_)) { exception.with_args(args) } else { exception }
}

fn error_with_args<'h>(reason: TermRef<'h>, args: TermRef<'h>) -> Result<'h> {
    Err(in_call(reason, args).into())
}

fn error_with_options<'h>(
    cx: &mut Context<'h>,
    reason: TermRef<'h>,
    args: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h> {
    let is_info = |&option: &TermRef<'h>| {
        <(Atom, Map<'h>)>::from_term(option).is_some_and(|(tag, _)| tag == atom!("error_info"))
    };
    let info = options.as_list().and_then(|mut options| options.find(is_info));
    Err(in_call(reason, args).with_info(cx.make(Items(info))).into())
}

/// What is wrong with the arguments is returned, not raised.
fn raise<'h>(
    cx: &mut Context<'h>,
    class: TermRef<'h>,
    reason: TermRef<'h>,
    trace: TermRef<'h>,
) -> Result<'h> {
    let entries = trace
        .as_list()
        .and_then(|all| all.map(|entry| complete(cx, entry)).collect::<Option<Vec<_>>>());
    let Some((class, entries)) = Class::named(class).zip(entries) else {
        return Ok(atoms::BADARG.into());
    };
    let origin = Origin::Given(cx.make(&entries[..entries.len().min(stacktrace::depth(cx))]));
    Err(Box::new(Exception { class, reason, origin }).into())
}

/// An entry of a trace with its location, which may have been left out.
fn complete<'h>(cx: &mut Context<'h>, entry: TermRef<'h>) -> Option<TermRef<'h>> {
    let parts = entry.as_tuple()?;
    let named = match parts.first()?.view() {
        View::Fun(_) | View::Export(_) => 2,
        View::Atom(_) => Atom::from_term(*parts.get(1)?).map(|_| 3)?,
        _ => return None,
    };
    match parts.get(named..)? {
        [] => Some(cx.heap.tuple_of(&[parts, &[TermRef::nil()]])),
        [location] => List::from_term(*location).map(|_| entry),
        _ => None,
    }
}
