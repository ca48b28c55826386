//! MD5, CRC-32 and Adler-32.

use adler2::Adler32;
use crc32fast::Hasher as Crc32;
use md5::{Digest, Md5};
use trapline_term::TermRef;

use crate::error::Result;
use crate::feed::{Sink, feed, feed_iodata};

impl Sink for Md5 {
    /// A block for each reduction, so a budget of 2,000 is about 150 µs of hashing.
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
    feed(&"md5", data.as_ref(), Md5::new()).await.finalize().into()
}

/// The CRC-32 (IEEE 802.3) of `data`: Erlang's `erlang:crc32/1`.
pub async fn crc32(data: impl AsRef<[u8]>) -> u32 {
    feed(&"crc32", data.as_ref(), Crc32::new()).await.finalize()
}

/// The Adler-32 checksum of `data`: Erlang's `erlang:adler32/1`.
pub async fn adler32(data: impl AsRef<[u8]>) -> u32 {
    feed(&"adler32", data.as_ref(), Adler32::new()).await.checksum()
}

pub(crate) async fn md5_of_iodata(data: TermRef<'_>) -> Result<[u8; 16]> {
    Ok(feed_iodata(&"md5", data, Md5::new()).await?.finalize().into())
}

pub(crate) async fn continue_crc32(so_far: u32, data: TermRef<'_>) -> Result<u32> {
    Ok(feed_iodata(&"crc32", data, Crc32::new_with_initial(so_far)).await?.finalize())
}

pub(crate) async fn continue_adler32(so_far: u32, data: TermRef<'_>) -> Result<u32> {
    // The library counts on both sums being reduced, which a made-up checksum's need not be.
    const MODULUS: u32 = 65_521;
    let [high, low] = [so_far >> 16, so_far & 0xFFFF].map(|sum| sum % MODULUS);
    Ok(feed_iodata(&"adler32", data, Adler32::from_checksum(high << 16 | low)).await?.checksum())
}
