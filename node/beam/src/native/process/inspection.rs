//! Looking at what only a bytecode process itself can see.

use trapline_term::heap::Heap;
use trapline_term::{Atom, Pid, Term, TermRef, atoms};

use crate::code::locate;
use crate::native::{Context, Fault, IntoTerm, Items, Result};
use crate::process::{Glance, glance, trace};

natives! { "erlang":
    "garbage_collect" / 1 => traps garbage_collect,
    "process_info" / 2 => traps process_info,
}

async fn garbage_collect(cx: &mut Context<'_>, pid: Pid) -> bool {
    glance(cx.guest.node(), pid, |process| process.wishes.collect = true).await.is_some()
}

async fn process_info<'h>(cx: &mut Context<'h>, pid: Pid, item: Atom) -> Result<'h> {
    match glance(cx.guest.node(), pid, move |process| describe(process, item)).await {
        Some(value) => Ok(cx.make((item, value.ok_or(Fault::Badarg)?))),
        None => Ok(atoms::UNDEFINED.into()),
    }
}

fn describe(process: &Glance<'_>, item: Atom) -> Option<Term> {
    let ((young, old), stack) = (process.heap_words, process.stack.capacity());
    let mut calls = trace::addresses(process.pc, process.stack).filter_map(locate);
    let mut scratch = Heap::default();
    let heap = &mut scratch.alloc();
    let value: TermRef<'_> = match item.as_str() {
        "current_function" => calls.next().map_or(atoms::UNDEFINED.into(), |call| {
            (call.function.module, call.function.function, call.function.arity).into_term(heap)
        }),
        "dictionary" => Items(process.dictionary.as_map().into_iter().flat_map(|map| map.iter()))
            .into_term(heap),
        "heap_size" => (young + stack).into_term(heap),
        "messages" => Items(process.guest.messages()).into_term(heap),
        "stack_size" => process.stack.len().into_term(heap),
        "total_heap_size" => (young + old + stack).into_term(heap),
        _ => return None,
    };
    Some(value.to_term())
}
