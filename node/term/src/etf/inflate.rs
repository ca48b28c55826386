//! Compressed terms.

use std::task::Poll;

use bytes::Bytes;
use flate2::{Decompress, FlushDecompress, Status};

use super::{BYTES_PER_FUEL, Limits, tag};
use crate::DecodeError;

/// The version byte, the tag and the inflated size.
const HEADER_LEN: usize = 6;
const MIN_STEP: usize = 256;

/// Turns a compressed encoding into a plain one. Its buffer grows with what the stream gives, not
/// with what the header claims.
#[derive(Debug)]
pub(crate) struct Inflater {
    zlib: Decompress,
    plain: Vec<u8>,
    claimed: usize,
    /// Whether bytes may follow the compressed data.
    pub(super) allows_rest: bool,
}

impl Inflater {
    /// Checks the size of any encoding, and returns an inflater if it is compressed.
    #[inline]
    pub(crate) fn open(input: &[u8], limits: Limits) -> Result<Option<Box<Self>>, DecodeError> {
        let claimed = match *input {
            [tag::VERSION, tag::COMPRESSED, a, b, c, d, ..] => {
                Some((u32::from_be_bytes([a, b, c, d]) as usize).saturating_add(1))
            }
            _ => None,
        };
        if claimed.unwrap_or(input.len()) > limits.max_size {
            return Err(DecodeError::TooLarge { limit: limits.max_size });
        }
        Ok(claimed.map(Self::new))
    }

    fn new(claimed: usize) -> Box<Self> {
        let (zlib, plain) = (Decompress::new(true), vec![tag::VERSION]);
        Box::new(Self { zlib, plain, claimed, allows_rest: false })
    }

    /// How many bytes of the input have been read.
    pub(super) fn used(&self) -> usize {
        HEADER_LEN + self.zlib.total_in() as usize
    }

    pub(crate) fn finish(&mut self, input: &[u8]) -> Result<Bytes, DecodeError> {
        loop {
            if let Poll::Ready(plain) = self.step(input, &mut { usize::MAX })? {
                return Ok(plain);
            }
        }
    }

    pub(crate) fn step(
        &mut self,
        input: &[u8],
        fuel: &mut usize,
    ) -> Result<Poll<Bytes>, DecodeError> {
        while *fuel > 0 {
            let (read, len) = (self.used(), self.plain.len());
            let malformed = |cause| Err(DecodeError::Malformed { offset: len, cause });
            let affordable = fuel.saturating_mul(BYTES_PER_FUEL);
            let chunk = &input[read..][..affordable.min(input.len() - read)];
            // One byte more than is due, to catch a stream that runs over.
            let room = (self.claimed - len + 1).min(len.max(MIN_STEP)).min(affordable);
            self.plain.resize(len + room, 0);
            let status = self.zlib.decompress(chunk, &mut self.plain[len..], FlushDecompress::None);
            self.plain.truncate(1 + self.zlib.total_out() as usize);

            let consumed = self.used() - read;
            let progress = consumed.max(self.plain.len() - len);
            *fuel = fuel.saturating_sub(progress.div_ceil(BYTES_PER_FUEL));
            match status {
                Err(_) => return malformed("the compressed data is corrupt"),
                Ok(_) if self.plain.len() > self.claimed => {
                    return malformed("the compressed data is longer than its header says");
                }
                Ok(Status::StreamEnd) if self.used() < input.len() && !self.allows_rest => {
                    return malformed("bytes follow the compressed data");
                }
                Ok(Status::StreamEnd) if self.plain.len() == self.claimed => {
                    self.plain.shrink_to_fit();
                    return Ok(Poll::Ready(std::mem::take(&mut self.plain).into()));
                }
                Ok(status) if status == Status::StreamEnd || progress == 0 => {
                    return malformed("the compressed data ends early");
                }
                Ok(_) => {}
            }
        }
        Ok(Poll::Pending)
    }
}
