//! Writing each kind of term in the form that OTP picks for it.

use super::tag;
use crate::{Pid, Port, Ref};

/// A tag and a 32-bit length.
pub(crate) const HEADER_LEN: usize = 5;

/// Appends terms, and the headers of terms that have parts, to a buffer.
pub(crate) trait Put {
    fn bytes(&mut self, bytes: &[u8]);

    #[inline]
    fn u32(&mut self, value: u32) {
        self.bytes(&value.to_be_bytes());
    }

    /// A tag and a 32-bit length.
    #[inline]
    fn header(&mut self, tag: u8, len: usize) {
        self.bytes(&header(tag, len));
    }

    #[inline]
    fn int(&mut self, value: i64) {
        if let Ok(byte) = u8::try_from(value) {
            self.bytes(&[tag::SMALL_INT, byte]);
        } else if let Ok(value) = i32::try_from(value) {
            let [a, b, c, d] = value.to_be_bytes();
            self.bytes(&[tag::INT, a, b, c, d]);
        } else {
            self.wide_int(value < 0, value.unsigned_abs().into());
        }
    }

    /// An integer that doesn't fit in an `i32`.
    fn wide_int(&mut self, negative: bool, magnitude: u128) {
        let len = 16 - magnitude.leading_zeros() as usize / 8;
        self.big_int(negative, &magnitude.to_le_bytes()[..len]);
    }

    fn big_int(&mut self, negative: bool, magnitude: &[u8]) {
        match u8::try_from(magnitude.len()) {
            Ok(len) => self.bytes(&[tag::SMALL_BIG, len]),
            Err(_) => self.header(tag::LARGE_BIG, magnitude.len()),
        }
        self.bytes(&[negative.into()]);
        self.bytes(magnitude);
    }

    #[inline]
    fn float(&mut self, value: f64) {
        self.bytes(&[tag::FLOAT]);
        self.bytes(&value.to_be_bytes());
    }

    /// `text` has at most 255 characters.
    #[inline]
    fn atom(&mut self, text: &str) {
        match (text.len() as u16).to_be_bytes() {
            [0, len] => self.bytes(&[tag::SMALL_ATOM, len]),
            [high, low] => self.bytes(&[tag::ATOM, high, low]),
        }
        self.bytes(text.as_bytes());
    }

    #[inline]
    fn tuple(&mut self, len: usize) {
        match u8::try_from(len) {
            Ok(len) => self.bytes(&[tag::SMALL_TUPLE, len]),
            Err(_) => self.header(tag::LARGE_TUPLE, len),
        }
    }

    fn pid(&mut self, pid: Pid) {
        self.bytes(&[tag::PID]);
        self.atom(pid.node().as_str());
        self.bytes(&pid.id().rotate_left(32).to_be_bytes());
        self.u32(pid.creation());
    }

    fn port(&mut self, port: Port) {
        self.bytes(&[tag::PORT]);
        self.atom(port.node().as_str());
        self.bytes(&port.id().to_be_bytes());
        self.u32(port.creation());
    }

    fn reference(&mut self, reference: Ref) {
        self.bytes(&[tag::REF, 0, reference.words().len() as u8]);
        self.atom(reference.node().as_str());
        self.u32(reference.creation());
        for &word in reference.words() {
            self.u32(word);
        }
    }
}

/// How much [`Put::big_int`] writes for a magnitude of `len` bytes.
pub(super) fn big_int_len(len: usize) -> usize {
    1 + len + if u8::try_from(len).is_ok() { 2 } else { HEADER_LEN }
}

impl Put for Vec<u8> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// A buffer, and the minor version of the format that goes into it.
pub(super) struct Versioned<'o> {
    pub(super) buffer: &'o mut Vec<u8>,
    pub(super) minor_version: u8,
}

impl Put for Versioned<'_> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.buffer.bytes(bytes);
    }

    #[inline]
    fn float(&mut self, value: f64) {
        if self.minor_version > 0 {
            return self.buffer.float(value);
        }
        let text = format!("{value:.20e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        let text = format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
        self.bytes(&[tag::TEXT_FLOAT]);
        self.bytes(format!("{text:\0<31}").as_bytes());
    }

    #[inline]
    fn atom(&mut self, text: &str) {
        if self.minor_version > 1 || text.chars().any(|c| c > '\u{FF}') {
            return self.buffer.atom(text);
        }
        self.bytes(&[tag::LATIN1_ATOM, 0, text.chars().count() as u8]);
        self.buffer.extend(text.chars().map(|c| c as u8));
    }
}

/// Rewrites the header at `start`, now that its length is known.
#[inline]
pub(crate) fn fill_header(out: &mut [u8], start: usize, tag: u8, len: usize) {
    out[start..][..HEADER_LEN].copy_from_slice(&header(tag, len));
}

/// A length that wrapped would turn the rest of a payload into terms, so it spoils the tag instead.
#[inline]
fn header(tag: u8, len: usize) -> [u8; HEADER_LEN] {
    match u32::try_from(len).map(u32::to_be_bytes) {
        Ok([a, b, c, d]) => [tag, a, b, c, d],
        Err(_) => [tag::UNENCODABLE; HEADER_LEN],
    }
}
