//! An encoding that shares its large binaries instead of copying them.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use super::tag;
use super::write::Put;

/// The contents of the binaries that are left out of an encoding, each with the offset where it
/// belongs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Splices(Option<Box<SpliceList>>);

#[derive(Clone, Debug, Default, PartialEq)]
struct SpliceList {
    in_order: Vec<(usize, Bytes)>,
    len: usize,
}

impl Splices {
    /// Only a binary with more bytes than this is left out.
    pub const ABOVE: usize = 64 * 1024;

    /// Their bytes in all.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |list| list.len)
    }

    /// Whether the encoding is whole without them.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

/// Where an encoder puts the binaries that have a buffer of their own.
#[derive(Debug)]
pub(crate) enum Sharing {
    /// In line, as copies.
    Nothing,
    /// Beside bytes that are on their way to a term, and name them by index.
    Attached(Vec<Bytes>),
    Spliced(Splices),
}

impl Sharing {
    /// Whether a binary of `len` bytes is to be [shared](Sharing::put).
    #[inline]
    pub(crate) fn wants(&self, len: usize) -> bool {
        match self {
            Self::Nothing => false,
            Self::Attached(_) => true,
            Self::Spliced(_) => len > Splices::ABOVE,
        }
    }

    pub(crate) fn put(&mut self, binary: Bytes, out: &mut Vec<u8>) {
        match self {
            Self::Nothing => unreachable!("it wants no binary"),
            Self::Attached(attached) => {
                out.header(tag::ATTACHED, attached.len());
                attached.push(binary);
            }
            Self::Spliced(Splices(list)) => {
                out.header(tag::BINARY, binary.len());
                let list = list.get_or_insert_default();
                list.len += binary.len();
                list.in_order.push((out.len(), binary));
            }
        }
    }

    /// The bytes that count as written, and are not in the buffer.
    #[inline]
    pub(crate) fn left_out(&self) -> usize {
        if let Self::Spliced(splices) = self { splices.len() } else { 0 }
    }

    /// Follows bytes that have moved. A splice goes with its header, which ends where it belongs.
    pub(crate) fn relocate(&mut self, moved: impl Fn(usize) -> usize) {
        if let Self::Spliced(Splices(Some(list))) = self {
            list.in_order.iter_mut().for_each(|(offset, _)| *offset = moved(*offset - 1) + 1);
            list.in_order.sort_by_key(|&(offset, _)| offset);
        }
    }

    /// Turns offsets in the buffer, which must ascend, into offsets in the whole encoding.
    pub(crate) fn count_in<'o>(&self, offsets: impl Iterator<Item = &'o mut usize>) {
        let Self::Spliced(Splices(Some(list))) = self else { return };
        let (mut splices, mut before) = (list.in_order.iter().peekable(), 0);
        for offset in offsets {
            while let Some((_, binary)) = splices.next_if(|(at, _)| at <= offset) {
                before += binary.len();
            }
            *offset += before;
        }
    }

    pub(crate) fn attached(&self) -> &[Bytes] {
        if let Self::Attached(attached) = self { attached } else { &[] }
    }

    pub(crate) fn into_splices(self) -> Splices {
        if let Self::Spliced(splices) = self { splices } else { Splices::default() }
    }
}

/// An encoding in parts, to be read from the front.
#[derive(Debug)]
pub struct Rope {
    /// None is empty.
    parts: VecDeque<Bytes>,
    len: usize,
}

impl Rope {
    /// Puts `splices` in their places among the `bytes` that they were left out of.
    pub fn new(bytes: Vec<u8>, Splices(list): Splices) -> Self {
        let (bytes, mut parts, mut done) = (Bytes::from(bytes), VecDeque::new(), 0);
        for (offset, binary) in list.into_iter().flat_map(|list| list.in_order) {
            parts.extend([bytes.slice(done..offset), binary]);
            done = offset;
        }
        parts.push_back(bytes.slice(done..));
        parts.retain(|part| !part.is_empty());
        Self { len: parts.iter().map(Bytes::len).sum(), parts }
    }

    /// Whether all has been taken.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Takes the next `most` bytes, or all that are left. They are copied only if they span parts.
    pub fn take(&mut self, most: usize) -> Bytes {
        let len = most.min(self.len);
        self.len -= len;
        let first = self.take_from_part(len);
        if first.len() == len {
            return first;
        }
        let mut joined = BytesMut::with_capacity(len);
        joined.extend_from_slice(&first);
        while joined.len() < len {
            joined.extend_from_slice(&self.take_from_part(len - joined.len()));
        }
        joined.freeze()
    }

    fn take_from_part(&mut self, most: usize) -> Bytes {
        match self.parts.front_mut() {
            Some(part) if part.len() > most => part.split_to(most),
            _ => self.parts.pop_front().unwrap_or_default(),
        }
    }
}
