//! Making funs, and looking inside them.

use trapline_term::heap::Raw;
use trapline_term::{Atom, TermRef, View, atom, atom_from_literal, atoms};

use crate::vm::{Chars, Context, Items};

bifs! { "erlang":
    "fun_info" / 1 => plain info,
    "fun_info" / 2 => plain item,
    "fun_info_mfa" / 1 => plain name,
    "fun_to_list" / 1 => pure to_list,
    "make_fun" / 3 => pure trapline_term::heap::export,
}

fn info<'h>(cx: &mut Context<'h>, fun: TermRef<'h>) -> Option<TermRef<'h>> {
    const KEYS: [&str; 10] =
        ["pid", "module", "new_index", "new_uniq", "index", "uniq", "name", "arity", "env", "type"];

    let items = KEYS.into_iter().map(|key| item(cx, fun, atom_from_literal(key)));
    let mut items = items.collect::<Option<Vec<_>>>()?;
    items.retain(|(key, value)| {
        *value != atoms::UNDEFINED || matches!(key.as_str(), "module" | "name")
    });
    Some(cx.make(Items(items)))
}

fn item<'h>(cx: &mut Context<'h>, fun: TermRef<'h>, key: Atom) -> Option<(Atom, TermRef<'h>)> {
    let ((module, function, arity), head) = (name(cx, fun)?, fun.fun_head());
    let value = match (key.as_str(), head) {
        ("module", _) => module.into(),
        ("name", _) => function,
        ("arity", _) => arity.into(),
        ("env", _) => cx.make(fun.fun_code().map_or(&[][..], |(_, captured)| captured)),
        ("type", None) => atom!("external").into(),
        ("type", Some(_)) => atom!("local").into(),
        ("pid", Some(head)) => cx.make(head.creator),
        ("index", Some(head)) => head.old_index.into(),
        ("uniq", Some(head)) => head.old_uniq.into(),
        ("new_index", Some(head)) => head.index.into(),
        ("new_uniq", Some(head)) => cx.make(&head.uniq.to_be_bytes()[..]),
        ("refc", Some(_)) => 1.into(),
        ("pid" | "index" | "uniq" | "new_index" | "new_uniq" | "refc", None) => {
            atoms::UNDEFINED.into()
        }
        _ => return None,
    };
    Some((key, value))
}

/// The function is `[]` if the fun's version of its module isn't here.
fn name<'h>(cx: &mut Context<'h>, fun: TermRef<'h>) -> Option<(Atom, TermRef<'h>, u32)> {
    match fun.view() {
        View::Export(export) => Some((export.module(), export.function().into(), export.arity())),
        View::Fun(closure) => {
            let lambda = cx.state.beam.code.lambda_of(fun);
            let function = lambda.map_or(TermRef::nil(), |lambda| lambda.function.function.into());
            Some((closure.module(), function, closure.arity()))
        }
        _ => None,
    }
}

fn to_list(fun: TermRef<'_>) -> Option<Chars<String>> {
    Some(Chars(match fun.view() {
        View::Export(it) => format!("fun {:?}:{:?}/{}", it.module(), it.function(), it.arity()),
        _ => {
            let head = fun.fun_head()?;
            format!("#Fun<{}.{}.{}>", head.module.as_str(), head.old_index, head.old_uniq)
        }
    }))
}
