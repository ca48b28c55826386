//! The functions of `zlib` that take all of their data at once.

use std::io::{self, Read, Write};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flate2::{Compression, GzBuilder};
use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress};
use trapline_builtins::iodata;
use trapline_runtime::internal::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_term::{Binary, TermRef, atom};

use crate::native::{Context, Fault, Result};

/// The plain bytes between two preemption points.
const CHUNK: usize = 4096;
const DEFLATED_PER_REDUCTION: usize = 8;
/// How a gzip header names Unix.
const UNIX: u8 = 3;

natives! { "zlib":
    "compress" / 1 => sliced compress,
    "gunzip" / 1 => sliced gunzip,
    "gzip" / 1 => sliced gzip,
    "uncompress" / 1 => traps uncompress,
    "unzip" / 1 => sliced unzip,
    "zip" / 1 => sliced zip,
}

async fn compress(data: TermRef<'_>) -> Result<'_, Binary> {
    deflate(data, ZlibEncoder::new(Vec::new(), Compression::default()), ZlibEncoder::finish).await
}

async fn zip(data: TermRef<'_>) -> Result<'_, Binary> {
    let encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    deflate(data, encoder, DeflateEncoder::finish).await
}

async fn gzip(data: TermRef<'_>) -> Result<'_, Binary> {
    let encoder = GzBuilder::new().operating_system(UNIX).write(Vec::new(), Compression::default());
    deflate(data, encoder, GzEncoder::finish).await
}

async fn uncompress<'h>(cx: &mut Context<'h>, data: TermRef<'h>) -> Result<'h, Binary> {
    let packed = iodata::to_binary(data).await?;
    match dictionary_of(&packed) {
        Some(checksum) => Err(Fault::tagged(cx, atom!("need_dictionary"), checksum.into())),
        None => inflate(ZlibDecoder::new(io::Cursor::new(packed))).await,
    }
}

/// The checksum of the dictionary that a valid zlib header asks for.
fn dictionary_of(packed: &[u8]) -> Option<u32> {
    let &[method, flags, a, b, c, d] = packed.first_chunk()?;
    let is_valid = method & 0x8F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31);
    (is_valid && flags & 0x20 != 0).then(|| u32::from_be_bytes([a, b, c, d]))
}

/// This format has no checksum, so only the decoder can notice damage. One with a sliding window
/// would take a reference to before the start for zeros.
async fn unzip(data: TermRef<'_>) -> Result<'_, Binary> {
    let packed = iodata::to_binary(data).await?;
    let mut decoder = Box::<DecompressorOxide>::default();
    let (mut unread, mut plain) = (&packed[..], Vec::new());
    loop {
        Checkpoint::new().await;
        let len = plain.len();
        plain.try_reserve(CHUNK).or(Err(Fault::SYSTEM_LIMIT))?;
        plain.resize(len + CHUNK, 0);
        let (status, read, written) = decompress(
            &mut decoder,
            unread,
            &mut plain,
            len,
            TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF,
        );
        unread = &unread[read..];
        plain.truncate(len + written);
        reductions::spend((read + written) / BYTES_PER_REDUCTION);
        match status {
            TINFLStatus::Done => return Ok(plain.into()),
            TINFLStatus::HasMoreOutput => {}
            _ => return Err(atom!("data_error").into()),
        }
    }
}

async fn gunzip(data: TermRef<'_>) -> Result<'_, Binary> {
    inflate(MultiGzDecoder::new(io::Cursor::new(iodata::to_binary(data).await?))).await
}

async fn deflate<E: Write>(
    data: TermRef<'_>,
    mut encoder: E,
    finish: fn(E) -> io::Result<Vec<u8>>,
) -> Result<'_, Binary> {
    for chunk in iodata::to_binary(data).await?.chunks(CHUNK) {
        Checkpoint::new().await;
        encoder.write_all(chunk).expect("a Vec takes any bytes");
        reductions::spend(chunk.len() / DEFLATED_PER_REDUCTION);
    }
    Ok(finish(encoder).expect("a Vec takes any bytes").into())
}

async fn inflate<'h>(mut decoder: impl Read) -> Result<'h, Binary> {
    let mut plain = Vec::new();
    loop {
        Checkpoint::new().await;
        plain.try_reserve(CHUNK).or(Err(Fault::SYSTEM_LIMIT))?;
        match decoder.by_ref().take(CHUNK as u64).read_to_end(&mut plain) {
            Ok(0) => return Ok(plain.into()),
            Ok(len) => reductions::spend(len / BYTES_PER_REDUCTION),
            Err(_) => return Err(atom!("data_error").into()),
        }
    }
}
