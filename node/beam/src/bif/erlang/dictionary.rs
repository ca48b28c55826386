//! The process dictionary, which is a map on the process's heap.

use trapline_runtime::internal::beam::{Label, Origin};
use trapline_term::{TermRef, atom, atoms};

use crate::vm::{Context, FromTerm, Items};

bifs! { "erlang":
    "erase" / 0 => plain erase_all,
    "erase" / 1 => plain erase,
    "get" / 0 => plain get_all,
    "get" / 1 => plain get,
    "get_keys" / 0 => plain keys(.., None),
    "get_keys" / 1 => plain keys,
    "put" / 2 => plain put,
}

fn entries<'h>(cx: &Context<'h>) -> impl Iterator<Item = (TermRef<'h>, TermRef<'h>)> + use<'h> {
    cx.dictionary().as_map().into_iter().flat_map(|map| map.iter())
}

fn get<'h>(cx: &mut Context<'h>, key: TermRef<'h>) -> TermRef<'h> {
    cx.dictionary().as_map().and_then(|map| map.get(key)).unwrap_or(atoms::UNDEFINED.into())
}

fn put<'h>(cx: &mut Context<'h>, key: TermRef<'h>, value: TermRef<'h>) -> TermRef<'h> {
    // Where `proc_lib` and Elixir's `Task` record what a process is. `ps` can't look in a heap.
    if key.as_atom() == Some(atom!("$initial_call"))
        && let Some(call) = FromTerm::from_term(value)
    {
        let (module, function, arity) = call;
        cx.process.pcb.update(|relations| {
            relations.function = Some(Origin::Interpreted(module, function, arity));
        });
    }
    show_label(cx, key, Some(value));
    let old = get(cx, key);
    let new = match cx.dictionary().as_map() {
        Some(map) => cx.heap.put(map, key, value),
        None => cx.heap.map(&mut [[key, value]]),
    };
    cx.set_dictionary(new);
    old
}

/// Keeps a copy for `ps` of what `proc_lib:set_label/1` puts in the dictionary.
#[inline]
fn show_label(cx: &Context<'_>, key: TermRef<'_>, value: Option<TermRef<'_>>) {
    let pcb = &cx.process.pcb;
    if key.as_atom() == Some(atom!("$process_label"))
        && (value.is_some() || pcb.read(|relations| relations.label.is_some()))
    {
        let label = value.map(|value| Label::new(format!("{value:.256}")));
        pcb.update(|relations| std::mem::replace(&mut relations.label, label));
    }
}

fn erase<'h>(cx: &mut Context<'h>, key: TermRef<'h>) -> TermRef<'h> {
    let Some((rest, old)) = cx.dictionary().as_map().and_then(|map| cx.heap.remove(map, key))
    else {
        return atoms::UNDEFINED.into();
    };
    show_label(cx, key, None);
    cx.set_dictionary(rest);
    old
}

fn get_all<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    cx.make(Items(entries(cx)))
}

fn erase_all<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let all = get_all(cx);
    show_label(cx, atom!("$process_label").into(), None);
    cx.set_dictionary(TermRef::nil());
    all
}

fn keys<'h>(cx: &mut Context<'h>, value: Option<TermRef<'h>>) -> TermRef<'h> {
    let found = entries(cx).filter(|(_, other)| value.is_none_or(|value| *other == value));
    cx.make(Items(found.map(|(key, _)| key)))
}
