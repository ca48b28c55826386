//! Walking iodata and chardata: a binary, or a list of integers, binaries and such lists, whose
//! tail may be a binary.

use std::task::{Poll, ready};

use trapline_term::heap::TermBuilder;
use trapline_term::{TermRef, View};

use crate::error::{Error, Result};
use crate::slices::{TrapName, burn, for_each};

pub(crate) enum Leaf<'h> {
    Integer(TermRef<'h>),
    Binary(TermRef<'h>, &'h [u8]),
}

#[derive(Clone)]
pub(crate) struct IoDataIter<'h> {
    /// What follows the last leaf in its own list, or `None` if that leaf was the tail.
    rest: Option<TermRef<'h>>,
    /// The same for each list around that one, outermost first.
    outer: Vec<TermRef<'h>>,
}

impl<'h> IoDataIter<'h> {
    pub(crate) fn of(data: TermRef<'h>) -> Self {
        Self { rest: Some(data), outer: Vec::new() }
    }

    pub(crate) fn next(&mut self, fuel: &mut usize) -> Poll<Result<Option<Leaf<'h>>>> {
        loop {
            ready!(burn(fuel));
            let Some(rest) = self.rest.take().or_else(|| self.outer.pop()) else {
                return Poll::Ready(Ok(None));
            };
            let mut list = match rest.view() {
                View::List(list) => list,
                View::Binary(bytes) => return Poll::Ready(Ok(Some(Leaf::Binary(rest, bytes)))),
                _ => return Poll::Ready(Err(Error::badarg("expected a list or a binary"))),
            };
            let Some(head) = list.next() else { continue };
            self.rest = Some(list.rest());
            return Poll::Ready(match head.view() {
                View::Int(_) | View::BigInt(_) => Ok(Some(Leaf::Integer(head))),
                View::Binary(bytes) => Ok(Some(Leaf::Binary(head, bytes))),
                View::List(_) => {
                    self.outer.extend(self.rest.replace(head));
                    continue;
                }
                _ => Err(Error::badarg("an element is no integer, binary or list")),
            });
        }
    }

    /// Replaces the top of `builder`, which stands for the last leaf, with the data from that leaf on.
    pub(crate) async fn append_rest(self, name: TrapName, builder: &mut TermBuilder<'h>) {
        for_each(name, self.rest.into_iter().chain(self.outer.into_iter().rev()), |tail| {
            builder.push(tail);
            builder.list_with_tail(1);
        })
        .await;
    }
}
