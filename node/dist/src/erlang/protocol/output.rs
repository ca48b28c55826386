//! The bytes that wait to be written.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};

/// Copying fewer bytes than this costs less than another slice in a vectored write.
const SHARED_FROM: usize = 2048;

/// Frames for one write. Small parts are packed together, and large bodies stay where they are.
#[derive(Debug, Default)]
pub struct Output {
    /// No part is empty.
    parts: VecDeque<Bytes>,
    /// What follows the parts.
    packed: BytesMut,
    len: usize,
}

impl Output {
    /// Adds a tick, which is an empty frame.
    pub fn tick(&mut self) {
        self.copy(&[0; 4]);
    }

    pub(super) fn copy(&mut self, bytes: &[u8]) {
        self.len += bytes.len();
        self.packed.extend_from_slice(bytes);
    }

    /// Adds `body`, but for its first `skipped` bytes.
    pub(super) fn add(&mut self, body: impl AsRef<[u8]> + Into<Bytes>, skipped: usize) {
        let rest = &body.as_ref()[skipped..];
        if rest.len() < SHARED_FROM {
            return self.copy(rest);
        }
        self.len += rest.len();
        if !self.packed.is_empty() {
            self.parts.push_back(self.packed.split().freeze());
        }
        self.parts.push_back(body.into().slice(skipped..));
    }
}

impl Buf for Output {
    fn remaining(&self) -> usize {
        self.len
    }

    fn chunk(&self) -> &[u8] {
        self.parts.front().map_or(&self.packed, |part| part)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let parts = self.parts.iter().map(|part| &part[..]).chain([&self.packed[..]]);
        let filled = slices.iter_mut().zip(parts.filter(|part| !part.is_empty()));
        filled.map(|(slice, part)| *slice = IoSlice::new(part)).count()
    }

    fn advance(&mut self, mut count: usize) {
        self.len -= count;
        while let Some(part) = self.parts.pop_front_if(|part| part.len() <= count) {
            count -= part.len();
        }
        match self.parts.front_mut() {
            Some(part) => part.advance(count),
            None => self.packed.advance(count),
        }
    }
}
