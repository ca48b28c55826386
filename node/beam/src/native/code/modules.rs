//! What `Module:module_info` shows, and funs that name a module's function.

use trapline_term::{Atom, TermRef};

use crate::code::Mfa;
use crate::native::{Context, Items};

natives! { "erlang":
    "get_module_info" / 1 => plain all,
    "get_module_info" / 2 => plain item,
    "make_fun" / 3 => pure trapline_term::heap::export,
}

fn all<'h>(cx: &mut Context<'h>, module: Atom) -> Option<TermRef<'h>> {
    let keys =
        ["module", "exports", "attributes", "compile", "md5"].map(trapline_term::atom_from_literal);
    let pairs = keys.into_iter().map(|key| Some((key, item(cx, module, key)?)));
    let pairs = pairs.collect::<Option<Vec<_>>>()?;
    Some(cx.make(Items(pairs)))
}

fn item<'h>(cx: &mut Context<'h>, module: Atom, key: Atom) -> Option<TermRef<'h>> {
    let module = cx.state.beam.code.versions(module).current?;
    let functions = module.functions.iter().map(|(_, name)| name);
    let signature = |name: &Mfa| (name.function, name.arity);
    Some(match key.as_str() {
        "module" => module.name.into(),
        "exports" => cx
            .make(Items(functions.filter(|name| module.exports.contains_key(name)).map(signature))),
        "functions" => cx.make(Items(functions.map(signature))),
        "attributes" => cx.make(module.attributes.clone()),
        "compile" => cx.make(module.compile_info.clone()),
        "md5" => cx.make(&module.md5[..]),
        "nifs" => TermRef::nil(),
        _ => return None,
    })
}
