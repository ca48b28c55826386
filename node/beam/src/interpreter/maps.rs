//! Map patterns and expressions.

use smallvec::SmallVec;
use trapline_term::{TermRef, atom};

use super::frame::Frame;
use super::{Fallible, failure};
use crate::vm::{Context, Exception, Label, Reg, Src};

#[inline]
pub(super) fn get(f: Frame<'_>, map: Reg, fields: &[(Src, Reg)]) -> Option<()> {
    let map = f.get(map).as_map()?;
    fields.iter().try_for_each(|&(key, dst)| map.get(f.read(key)).map(|value| f.set(dst, value)))
}

#[inline(never)]
pub(super) fn new<'h>(cx: &mut Context<'h>, f: Frame<'h>, entries: &[[Src; 2]]) -> TermRef<'h> {
    let entries = entries.iter().map(|entry| entry.map(|operand| f.read(operand)));
    cx.heap.map(&mut entries.collect::<SmallVec<[_; 16]>>())
}

#[inline(never)]
pub(super) fn put<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    map: Reg,
    entries: &[[Src; 2]],
    must_exist: bool,
    fail: Label,
) -> Fallible<'h> {
    entries.iter().try_fold(f.get(map), |term, &[key, value]| {
        let key = f.read(key);
        let (tag, culprit) = match term.as_map() {
            None => (atom!("badmap"), term),
            Some(map) if must_exist && map.get(key).is_none() => (atom!("badkey"), key),
            Some(map) => return Ok(cx.heap.put(map, key, f.read(value))),
        };
        failure(fail, || Exception::error(cx.make((tag, culprit))))
    })
}
