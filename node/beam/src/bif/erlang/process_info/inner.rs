//! The items of `process_info` that only a bytecode process itself can see.

use std::sync::Arc;
use trapline_runtime::internal::beam::Pcb;
use trapline_runtime::internal::beam::Relations;
use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::{Alloc, Heap, Raw, heap_words};
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use crate::bif::erlang::send::copy;
use crate::bif::erts_debug::reachable;
use crate::vm::{Flags, FromTerm, IntoTerm, Items, Location, ProcessView, locate, stacktrace};

const ITEMS: [&str; 27] = [
    "async_dist",
    "backtrace",
    "binary",
    "catchlevel",
    "current_function",
    "current_location",
    "current_stacktrace",
    "dictionary",
    "error_handler",
    "fullsweep_after",
    "garbage_collection",
    "garbage_collection_info",
    "heap_size",
    "label",
    "last_calls",
    "max_heap_size",
    "memory",
    "message_queue_data",
    "messages",
    "min_bin_vheap_size",
    "min_heap_size",
    "parent",
    "priority_messages",
    "sequential_trace_token",
    "stack_size",
    "total_heap_size",
    "trace",
];

/// Whether `item` is one that this module describes.
pub(super) fn has(item: TermRef<'_>) -> bool {
    key_in(item).is_some() || item.as_atom().is_some_and(|name| ITEMS.contains(&name.as_str()))
}

/// The `Key` of `{dictionary, Key}`.
fn key_in(item: TermRef<'_>) -> Option<TermRef<'_>> {
    let (tag, key) = <(Atom, TermRef<'_>)>::from_term(item)?;
    (tag == atom!("dictionary")).then_some(key)
}

/// An item that is read from `dictionary`, which is a map or `[]`.
pub(super) fn in_dictionary<'h>(
    dictionary: TermRef<'h>,
    item: TermRef<'h>,
    heap: &mut Alloc<'h>,
) -> Option<TermRef<'h>> {
    let map = dictionary.as_map();
    if item == atom!("dictionary") {
        return Some(Items(map.into_iter().flat_map(|map| map.iter())).into_term(heap));
    }
    let key = if item == atom!("label") { atom!("$process_label").into() } else { key_in(item)? };
    Some(map.and_then(|map| map.get(key)).unwrap_or(atoms::UNDEFINED.into()))
}

/// A process, with the view of a system task if it runs bytecode.
pub(super) struct InnerInfo<'a, 'g> {
    pub(super) process: &'a Arc<Pcb>,
    pub(super) view: Option<&'a ProcessView<'g>>,
    /// How many calls are looked at.
    pub(super) depth: usize,
}

impl<'a> InnerInfo<'a, '_> {
    /// The value of each item.
    pub(super) fn describe(&self, items: &[Term]) -> Vec<Term> {
        let mut scratch = Heap::default();
        let heap = &mut scratch.alloc();
        let dictionary = self.unless_sensitive().map_or(TermRef::nil(), |view| view.dictionary);
        let mut messages = Vec::new();
        if let Some(view) = self.view.filter(|_| items.contains(&atom!("messages").into())) {
            view.process.each_message(|message| messages.push(heap.copy(message.as_ref()).0));
        }
        let value = |item: &'_ Term| {
            let item = heap.adopt(item.clone());
            let found = in_dictionary(dictionary, item, heap);
            copy(
                found
                    .or_else(|| self.item(item.as_atom()?, &messages, heap))
                    .unwrap_or(TermRef::nil()),
            )
        };
        items.iter().map(value).collect()
    }

    fn unless_sensitive(&self) -> Option<&'a ProcessView<'a>> {
        self.view.filter(|view| !view.attributes.flags().sensitive)
    }

    fn item<'h>(
        &self,
        name: Atom,
        messages: &[TermRef<'h>],
        heap: &mut Alloc<'h>,
    ) -> Option<TermRef<'h>> {
        let flags = self.view.map_or_else(Flags::default, |it| it.attributes.flags().clone());
        let (young, old) = self.view.map_or((0, 0), |view| view.heap_words);
        let (stack, frames) = self.view.map_or((0, 0), |it| (it.stack.capacity(), it.stack.len()));
        Some(match name.as_str() {
            "backtrace" => self.backtrace().as_bytes().into_term(heap),
            "binary" => Items(self.binaries()).into_term(heap),
            "catchlevel" => self.view.map_or(0, |it| it.stack.handlers()).into_term(heap),
            "current_function" => self.current_function().into_term(heap),
            "current_location" => match self.calls().next() {
                Some(call) => stacktrace::entry(heap, &call, None, TermRef::nil()),
                None => {
                    let (module, function, arity) = self.current_function();
                    (module, function, arity, TermRef::nil()).into_term(heap)
                }
            },
            "current_stacktrace" => {
                let calls = self.calls().take(self.depth);
                let entries: Vec<_> = calls
                    .map(|call| stacktrace::entry(heap, &call, None, TermRef::nil()))
                    .collect();
                Items(entries).into_term(heap)
            }
            "garbage_collection" => {
                let mut all = flags.of_collector(heap);
                all.push((atom!("minor_gcs"), self.view.map_or(0, |it| it.collections).into()));
                Items(all).into_term(heap)
            }
            "garbage_collection_info" => [
                (atom!("old_heap_block_size"), old),
                (atom!("heap_block_size"), young + stack),
                (atom!("mbuf_size"), self.message_words()),
                (atom!("stack_size"), frames),
                (atom!("old_heap_size"), old),
                (atom!("heap_size"), young),
            ]
            .into_term(heap),
            "heap_size" => (young + stack).into_term(heap),
            "last_calls" if flags.save_calls > 0 => TermRef::nil(),
            "last_calls" => atoms::FALSE.into(),
            "memory" => (super::memory(self.process) + self.view.map_or(0, ProcessView::bytes))
                .into_term(heap),
            "message_queue_len" => messages.len().into_term(heap),
            "messages" if flags.sensitive => TermRef::nil(),
            "messages" => messages.into_term(heap),
            "parent" => {
                let parent = self.view.and_then(|it| it.attributes.parent(self.process.pid()));
                let parent = parent.or_else(|| self.process.read(|it| it.parent));
                parent.map_or(atoms::UNDEFINED.into(), |parent| parent.into_term(heap))
            }
            "priority_messages" => self.process.read(takes_priority_messages).into_term(heap),
            "sequential_trace_token" => TermRef::nil(),
            "stack_size" => frames.into_term(heap),
            "total_heap_size" => (young + old + stack + self.message_words()).into_term(heap),
            "trace" => 0_u8.into(),
            flag => flags.get(flag, heap)?,
        })
    }

    /// The address, the size and the count of holders of each buffer that the process can reach.
    fn binaries(&self) -> Vec<(usize, usize, usize)> {
        let parts = reachable(self.view.map_or_else(Vec::new, ProcessView::roots));
        let describe = |part: TermRef<'_>| {
            reductions::spend(1);
            part.buffer_use().map(|(address, holders)| (address, part.buffer_len(), holders))
        };
        let mut all: Vec<_> = parts.filter_map(describe).collect();
        all.sort_unstable();
        all.dedup_by_key(|(address, ..)| *address);
        all
    }

    /// The words of the messages that wait, unless they are said to be off the heap.
    fn message_words(&self) -> usize {
        let mut words = 0;
        if let Some(view) = self.view.filter(|view| !view.attributes.flags().off_heap) {
            view.process.each_message(|message| words += heap_words(message));
        }
        words
    }

    /// The running function, and then its callers.
    fn calls(&self) -> impl Iterator<Item = Location> {
        let addresses =
            self.view.map(|view| stacktrace::addresses(view.pc, view.stack, self.depth.max(1)));
        addresses.into_iter().flatten().filter_map(locate)
    }

    fn current_function(&self) -> (Atom, Atom, u32) {
        match self.calls().next() {
            Some(Location { function, .. }) => {
                (function.module, function.function, function.arity.into())
            }
            None if self.view.is_some_and(|view| view.is_hibernating) => {
                (atom!("erlang"), atom!("hibernate"), 3)
            }
            None => super::initial_call(self.process),
        }
    }

    fn backtrace(&self) -> String {
        let calls = self.calls().filter(|_| self.unless_sensitive().is_some());
        calls.map(|call| call.function.to_string() + "\n").collect()
    }
}

fn takes_priority_messages(relations: &Relations) -> bool {
    relations.aliases.values().any(|alias| alias.has_priority)
        || relations.links.values().any(|link| link.has_priority)
        || relations.monitors.values().any(|monitor| monitor.has_priority)
}
