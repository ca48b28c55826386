//! Writing bytes or iodata to a hasher, a compressor or a buffer, in slices.

use std::task::{Poll, ready};

use trapline_term::TermRef;
use trapline_term::etf::BYTES_PER_FUEL;

use super::iter::{IoDataIter, Leaf};
use crate::error::{Error, Result};
use crate::slices::{TrapName, in_slices};

/// Something that consumes bytes, and what that costs.
pub(crate) trait Sink {
    const BYTES_PER_FUEL: usize = BYTES_PER_FUEL;

    fn put(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

pub(crate) async fn write_bytes<S: Sink>(name: TrapName, mut bytes: &[u8], mut sink: S) -> S {
    in_slices(name, |fuel| write_some(&mut bytes, &mut sink, fuel)).await;
    sink
}

pub(crate) async fn write_iodata<S: Sink>(
    name: TrapName,
    data: TermRef<'_>,
    mut sink: S,
) -> Result<S> {
    let (mut iter, mut bytes) = (IoDataIter::of(data), &[][..]);
    let step = |fuel: &mut usize| loop {
        ready!(write_some(&mut bytes, &mut sink, fuel));
        match ready!(iter.next(fuel))? {
            Some(Leaf::Binary(_, binary)) => bytes = binary,
            Some(Leaf::Integer(integer)) => sink.put(&[byte(integer)?]),
            None => return Poll::Ready(Ok::<_, Error>(())),
        }
    };
    in_slices(name, step).await?;
    Ok(sink)
}

fn write_some<S: Sink>(bytes: &mut &[u8], sink: &mut S, fuel: &mut usize) -> Poll<()> {
    let (now, later) = bytes.split_at(bytes.len().min(*fuel * S::BYTES_PER_FUEL));
    if !now.is_empty() {
        sink.put(now);
    }
    *fuel -= now.len() / S::BYTES_PER_FUEL;
    *bytes = later;
    if later.is_empty() { Poll::Ready(()) } else { Poll::Pending }
}

pub(crate) fn byte(integer: TermRef<'_>) -> Result<u8> {
    let byte = integer.as_int().and_then(|value| value.try_into().ok());
    byte.ok_or_else(|| Error::badarg("an integer in iodata is not in 0..=255"))
}
