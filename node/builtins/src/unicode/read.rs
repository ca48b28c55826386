//! Reading the characters out of chardata.

use std::task::{Poll, ready};

use trapline_term::heap::TermBuilder;
use trapline_term::{Binary, TermRef};

use super::encoding::{Decoded, Encoding, MAX_LEN};
use crate::error::{Error, Result};
use crate::iodata::iter::{IoDataIter, Leaf};
use crate::slices::{TrapName, burn, in_slices};

/// Where reading ended.
pub(crate) enum End<'h> {
    Complete,
    /// In the middle of the last character, of which these are the bytes.
    Incomplete(Binary),
    /// At something that is no character. This is the data from there on.
    Invalid(Box<TermBuilder<'h>>),
}

/// Gives `put` each character, up to the first that is invalid or that `to` doesn't have.
pub(super) async fn read<'h>(
    name: TrapName,
    data: TermRef<'h>,
    (from, to): (Encoding, Encoding),
    mut put: impl FnMut(char),
) -> Result<End<'h>> {
    let iter = IoDataIter::of(data);
    let mut reader = Reader { from, to, iter, leaf: data, bytes: &[], partial: Vec::new() };
    Ok(match in_slices(name, |fuel| reader.step(&mut put, fuel)).await? {
        Stop::AtInvalid => End::Invalid(reader.into_rest(name).await?.into()),
        Stop::AtEnd if reader.partial.is_empty() => End::Complete,
        Stop::AtEnd => End::Incomplete(reader.partial.into()),
    })
}

enum Stop {
    AtEnd,
    AtInvalid,
}

struct Reader<'h> {
    from: Encoding,
    to: Encoding,
    iter: IoDataIter<'h>,
    leaf: TermRef<'h>,
    /// What is left of the leaf, if that is a binary.
    bytes: &'h [u8],
    /// The start of a character, from the ends of earlier binaries.
    partial: Vec<u8>,
}

impl<'h> Reader<'h> {
    fn step(&mut self, put: &mut impl FnMut(char), fuel: &mut usize) -> Poll<Result<Stop>> {
        loop {
            while !self.bytes.is_empty() {
                ready!(burn(fuel));
                match self.decode() {
                    Decoded::Char(c, len) if self.to.has(c) => {
                        put(c);
                        self.bytes = &self.bytes[len - self.partial.len()..];
                        self.partial.clear();
                    }
                    Decoded::Incomplete => self.partial.extend(std::mem::take(&mut self.bytes)),
                    _ => return Poll::Ready(Ok(Stop::AtInvalid)),
                }
            }
            match ready!(self.iter.next(fuel))? {
                Some(Leaf::Binary(binary, bytes)) => (self.leaf, self.bytes) = (binary, bytes),
                Some(Leaf::Integer(integer))
                    if self.to == Encoding::Latin1 && integer < 0.into() =>
                {
                    return Poll::Ready(Err(Error::badarg("a code point is negative")));
                }
                Some(Leaf::Integer(integer)) => {
                    self.leaf = integer;
                    let Some(c) = self.code_point(integer) else {
                        return Poll::Ready(Ok(Stop::AtInvalid));
                    };
                    put(c);
                }
                None => return Poll::Ready(Ok(Stop::AtEnd)),
            }
        }
    }

    fn decode(&self) -> Decoded {
        if self.partial.is_empty() {
            return self.from.decode(self.bytes);
        }
        let joined: Vec<u8> =
            self.partial.iter().chain(self.bytes).copied().take(MAX_LEN).collect();
        match self.from.decode(&joined) {
            // OTP waits for the whole of a code unit that is split between binaries.
            Decoded::Invalid if !joined.len().is_multiple_of(self.from.unit_len()) => {
                Decoded::Incomplete
            }
            decoded => decoded,
        }
    }

    fn code_point(&self, integer: TermRef<'_>) -> Option<char> {
        let c = char::from_u32(integer.as_int()?.try_into().ok()?)?;
        (self.partial.is_empty() && self.from.has(c) && self.to.has(c)).then_some(c)
    }

    /// The data that has not been read. As in OTP, it must still have the shape of chardata.
    async fn into_rest(self, name: TrapName) -> Result<TermBuilder<'h>> {
        let mut unread = self.iter.clone();
        in_slices(name, |fuel| {
            while ready!(unread.next(fuel))?.is_some() {}
            Poll::Ready(Result::<()>::Ok(()))
        })
        .await?;

        let (mut rest, split) = (TermBuilder::default(), !self.partial.is_empty());
        if split {
            rest.push_new(Binary::from(self.partial));
        }
        match self.leaf.to_binary().map(Binary::into_bytes) {
            Some(binary) => rest.push_new(binary.slice(binary.len() - self.bytes.len()..)),
            None => rest.push(self.leaf),
        }
        self.iter.append_rest(name, &mut rest).await;
        if split {
            rest.push(TermRef::nil());
            rest.list_with_tail(2);
        }
        Ok(rest)
    }
}
