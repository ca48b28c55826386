//! Putting a map's entries in order, in slices. Of those with the same key, the last one stays.

use std::cmp::Ordering;

use trapline_builtins::slices::{TrapName, for_each};
use trapline_runtime::internal::beam::reductions::{self, Checkpoint};
use trapline_term::TermRef;

pub(super) type Entry<'h> = [TermRef<'h>; 2];

/// So many entries are sorted in one go.
pub(super) const RUN: usize = 256;

pub(super) async fn sorted<'h>(name: TrapName, entries: &[Entry<'h>]) -> Vec<Entry<'h>> {
    // Each is the result of more merges than the one after it.
    let mut runs: Vec<Vec<Entry<'h>>> = Vec::new();
    for (count, chunk) in (1_usize..).zip(entries.chunks(RUN)) {
        reductions::spend(chunk.len());
        Checkpoint::new().await;
        let mut run = Vec::from_iter(chunk.iter().rev().copied());
        run.sort_by_key(|&[key, _]| key);
        run.dedup_by_key(|&mut [key, _]| key);
        let is_last = count * RUN >= entries.len();
        let merges = if is_last { runs.len() } else { count.trailing_zeros() as usize };
        for earlier in runs.split_off(runs.len() - merges).into_iter().rev() {
            run = merged(name, earlier.into_iter(), run.into_iter()).await;
        }
        runs.push(run);
    }
    runs.pop().unwrap_or_default()
}

/// Both must be in order, with no key twice.
pub(super) async fn merged<'h>(
    name: TrapName,
    earlier: impl Iterator<Item = Entry<'h>> + Unpin,
    later: impl Iterator<Item = Entry<'h>> + Unpin,
) -> Vec<Entry<'h>> {
    let mut all = Vec::with_capacity(earlier.size_hint().0 + later.size_hint().0);
    let (mut earlier, mut later) = (earlier.peekable(), later.peekable());
    let least = || match earlier.peek().zip(later.peek()).map(|(a, b)| a[0].cmp(&b[0])) {
        Some(Ordering::Less) => earlier.next(),
        Some(Ordering::Equal) => earlier.next().and(later.next()),
        Some(Ordering::Greater) => later.next(),
        None => earlier.next().or_else(|| later.next()),
    };
    for_each(name, std::iter::from_fn(least), |entry| all.push(entry)).await;
    all
}
