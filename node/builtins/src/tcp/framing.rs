//! Where one frame ends and the next begins.

use bytes::Bytes;

use super::Error;

/// How a socket's bytes are cut into frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Framing {
    /// A frame is whatever has arrived.
    #[default]
    Raw,
    /// A frame ends with `\n`, which is part of it. A send adds nothing.
    Line,
    /// A frame follows its length, in one byte. A send adds the length, and a receive removes it.
    Length1,
    /// The same with two bytes, big-endian.
    Length2,
    /// The same with four bytes, big-endian.
    Length4,
}

impl Framing {
    /// The size of the length prefix.
    pub(super) fn width(self) -> usize {
        match self {
            Self::Raw | Self::Line => 0,
            Self::Length1 => 1,
            Self::Length2 => 2,
            Self::Length4 => 4,
        }
    }

    /// What goes before a frame of `size` bytes.
    pub(super) fn prefix(self, size: usize) -> Result<Bytes, Error> {
        let limit = match self.width() {
            0 => return Ok(Bytes::new()),
            width => usize::MAX >> (8 * (size_of::<usize>() - width)),
        };
        if size > limit {
            return Err(Error::FrameTooLarge { size, limit });
        }
        Ok(Bytes::copy_from_slice(&size.to_be_bytes()[size_of::<usize>() - self.width()..]))
    }
}
