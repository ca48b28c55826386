//! MD5, CRC-32 and Adler-32.

use adler2::Adler32;
use crc32fast::Hasher as Crc32;
use md5::{Digest, Md5};
use trapline_term::TermRef;

use crate::error::Result;
use crate::iodata::sink::{Sink, write_bytes, write_iodata};

const ADLER_MODULUS: u32 = 65_521;

impl Sink for Md5 {
    /// One of MD5's blocks of 64 bytes for each reduction.
    const BYTES_PER_FUEL: usize = 8;

    fn put(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }
}

impl Sink for Crc32 {
    fn put(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }
}

impl Sink for Adler32 {
    const BYTES_PER_FUEL: usize = 32;

    fn put(&mut self, bytes: &[u8]) {
        self.write_slice(bytes);
    }
}

/// The MD5 digest of `data`: Erlang's `erlang:md5/1`.
pub async fn md5(data: impl AsRef<[u8]>) -> [u8; 16] {
    write_bytes(&"md5", data.as_ref(), Md5::new()).await.finalize().into()
}

/// The CRC-32 (IEEE 802.3) of `data`: Erlang's `erlang:crc32/1`.
pub async fn crc32(data: impl AsRef<[u8]>) -> u32 {
    write_bytes(&"crc32", data.as_ref(), Crc32::new()).await.finalize()
}

/// The Adler-32 checksum of `data`: Erlang's `erlang:adler32/1`.
pub async fn adler32(data: impl AsRef<[u8]>) -> u32 {
    write_bytes(&"adler32", data.as_ref(), Adler32::new()).await.checksum()
}

pub(crate) async fn continue_crc32(so_far: u32, data: TermRef<'_>) -> Result<u32> {
    Ok(write_iodata(&"crc32", data, Crc32::new_with_initial(so_far)).await?.finalize())
}

pub(crate) async fn continue_adler32(so_far: u32, data: TermRef<'_>) -> Result<u32> {
    // The library counts on both sums being reduced, which a made-up checksum's need not be.
    let [high, low] = [so_far >> 16, so_far & 0xFFFF].map(|sum| sum % ADLER_MODULUS);
    Ok(write_iodata(&"adler32", data, Adler32::from_checksum(high << 16 | low)).await?.checksum())
}

/// `crc32_combine(First, Second, SizeOfSecond)`
pub fn crc32_combine(first: u32, second: u32, size: u32) -> u32 {
    // The library would ignore a second checksum of no bytes, which OTP doesn't.
    let mut shifted = Crc32::new_with_initial(first);
    shifted.combine(&Crc32::new_with_initial_len(0, size.into()));
    shifted.finalize() ^ second
}

/// `adler32_combine(First, Second, SizeOfSecond)`
pub fn adler32_combine(first: u32, second: u32, size: u32) -> u32 {
    if size == 0 {
        return first;
    }
    let halves = |checksum: u32| [checksum >> 16, checksum & 0xFFFF].map(i64::from);
    let ([first_high, first_low], [second_high, second_low]) = (halves(first), halves(second));
    // The second's low sum started from 1, and should have started from the first's.
    let lacking = first_low - 1;
    let sums = [first_high + second_high + lacking * i64::from(size), second_low + lacking];
    let [high, low] = sums.map(|sum| sum.rem_euclid(ADLER_MODULUS.into()) as u32);
    high << 16 | low
}
