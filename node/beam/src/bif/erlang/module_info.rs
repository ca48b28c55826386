//! What a loaded module holds: `module_info`, `function_exported` and their like.

use crate::vm::process_function;
use trapline_term::{Atom, TermRef, atoms};

use crate::file::Mfa;
use crate::vm::{Context, Fault, Items, Module, Result, bif_table};

bifs! { "erlang":
    "function_exported" / 3 => plain is_exported_now | traps is_exported,
    "get_module_info" / 1 => plain info_now(.., None) | traps info(.., None),
    "get_module_info" / 2 => plain info_now | traps info,
    "is_builtin" / 3 => pure is_builtin,
    "loaded" / 0 => plain loaded,
    "module_loaded" / 1 => plain is_loaded,
}

/// A module's current version. This traps for one that counts as loaded, but whose file is unread.
fn current<'h>(cx: &Context<'h>, name: Atom) -> Result<'h, Option<&'static Module>> {
    match cx.state.beam.code.versions(name).current {
        None if cx.state.beam.code.is_built_in(name) => Err(Fault::Trap),
        current => Ok(current),
    }
}

fn is_exported_now<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    arity: i64,
) -> Result<'h, bool> {
    if cx.state.beam.code.has_function(module, function, arity) {
        return Ok(true);
    }
    Ok(current(cx, module)?.is_none() && is_process_function(module, function, arity))
}

async fn is_exported(cx: &mut Context<'_>, module: Atom, function: Atom, arity: i64) -> bool {
    let is_loaded = cx.loader().ensure_loaded(module).await.is_ok();
    is_loaded && cx.state.beam.code.has_function(module, function, arity)
        || is_process_function(module, function, arity)
}

fn is_process_function(module: Atom, function: Atom, arity: i64) -> bool {
    arity.try_into().is_ok_and(|arity| process_function(module, function, arity).is_some())
}

fn is_builtin(module: Atom, function: Atom, arity: i64) -> bool {
    arity.try_into().is_ok_and(|arity| bif_table::entry(Mfa { module, function, arity }).is_some())
}

fn is_loaded(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.is_loaded(module)
}

fn loaded(cx: &mut Context<'_>) -> Items<Vec<Atom>> {
    Items(cx.state.beam.code.loaded().into_iter().collect())
}

fn info_now<'h>(cx: &mut Context<'h>, name: Atom, key: Option<Atom>) -> Result<'h> {
    let module = current(cx, name)?.ok_or(Fault::Badarg)?;
    item_or_summary(cx, name, Some(module), key).ok_or(Fault::Badarg)
}

async fn info<'h>(cx: &mut Context<'h>, name: Atom, key: Option<Atom>) -> Option<TermRef<'h>> {
    let module = cx.loader().ensure_loaded(name).await.ok();
    item_or_summary(cx, name, module, key)
}

fn item_or_summary<'h>(
    cx: &mut Context<'h>,
    name: Atom,
    module: Option<&Module>,
    key: Option<Atom>,
) -> Option<TermRef<'h>> {
    if let Some(key) = key {
        return describe(cx, name, module, key);
    }
    let keys =
        ["module", "exports", "attributes", "compile", "md5"].map(trapline_term::atom_from_literal);
    let pairs = keys.into_iter().map(|key| Some((key, describe(cx, name, module, key)?)));
    let pairs = pairs.collect::<Option<Vec<_>>>()?;
    Some(cx.make(Items(pairs)))
}

/// `module` is `None` for one that has only BIFs.
fn describe<'h>(
    cx: &mut Context<'h>,
    name: Atom,
    module: Option<&Module>,
    key: Atom,
) -> Option<TermRef<'h>> {
    let signature = |function: Mfa| (function.function, function.arity);
    Some(match (key.as_str(), module) {
        ("module", _) => name.into(),
        ("exports" | "functions", None) => {
            cx.make(Items(bif_table::functions().filter(|it| it.module == name).map(signature)))
        }
        (key @ ("exports" | "functions"), Some(module)) => {
            let functions = module.functions.iter().map(|(_, function)| *function);
            let listed =
                functions.filter(|it| key == "functions" || module.exports.contains_key(it));
            cx.make(Items(listed.map(signature)))
        }
        ("nifs", Some(module)) if let Some(library) = module.nifs.library() => {
            let nifs = module.functions.iter().enumerate().filter(|(at, _)| library.defines(*at));
            cx.make(Items(nifs.map(|(_, (_, function))| signature(*function))))
        }
        ("attributes", Some(module)) => cx.make(module.attributes.clone()),
        ("compile", Some(module)) => cx.make(module.compile_info.clone()),
        ("md5", _) => cx.make(&module.map_or([0; 16], |module| module.md5)[..]),
        ("native", _) => atoms::FALSE.into(),
        ("attributes" | "compile" | "native_addresses" | "nifs", _) => TermRef::nil(),
        _ => return None,
    })
}
