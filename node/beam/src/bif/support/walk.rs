//! Reading and making lists of any length, in slices.

use std::task::{Poll, ready};

use trapline_builtins::slices::{TrapName, burn, for_each, in_slices};
use trapline_term::TermRef;
use trapline_term::heap::Raw;

use crate::vm::{Context, Fault, IntoTerm, Result};

/// Gives `take` the items of a list until it refuses one. Returns the list from there on.
pub(crate) async fn take_while<'h>(
    name: TrapName,
    mut list: TermRef<'h>,
    mut take: impl FnMut(TermRef<'h>) -> bool + Unpin,
) -> TermRef<'h> {
    let step = |fuel: &mut usize| loop {
        ready!(burn(fuel));
        match list.as_cell() {
            Some(&[head, tail]) if take(head) => list = tail,
            _ => return Poll::Ready(list),
        }
    };
    in_slices(name, step).await
}

/// Gives `take` the items of a list. It is a `badarg` if one is refused, or the list is improper.
pub(crate) async fn each<'h>(
    name: TrapName,
    list: TermRef<'h>,
    mut take: impl FnMut(TermRef<'h>) -> Option<()> + Unpin,
) -> Result<'h, ()> {
    let rest = take_while(name, list, |item| take(item).is_some()).await;
    rest.is_nil().then_some(()).ok_or(Fault::Badarg)
}

/// `[Items... | Tail]`.
pub(crate) async fn list<'h>(
    name: TrapName,
    cx: &mut Context<'h>,
    items: impl DoubleEndedIterator<Item: IntoTerm<'h>> + Unpin,
    mut tail: TermRef<'h>,
) -> TermRef<'h> {
    for_each(name, items.rev(), |item| {
        let head = cx.make(item);
        tail = cx.heap.cons(head, tail);
    })
    .await;
    tail
}

/// Whether a term is a list, proper or not.
#[inline]
pub(crate) fn is_list(term: TermRef<'_>) -> bool {
    term.is_nil() || term.as_cell().is_some()
}

pub(crate) fn byte(term: TermRef<'_>) -> Option<u8> {
    term.as_small()?.try_into().ok()
}

/// The text of a string that is all ASCII, and has no more than `longest` characters.
pub(crate) fn ascii(list: TermRef<'_>, longest: usize) -> Option<String> {
    let (mut text, mut rest) = (String::new(), list);
    while let Some(&[head, tail]) = rest.as_cell().filter(|_| text.len() < longest) {
        text.push(byte(head).filter(u8::is_ascii)?.into());
        rest = tail;
    }
    rest.is_nil().then_some(text)
}
