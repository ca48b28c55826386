//! Bytes behind a 16-bit length, as the handshake and epmd send them. Over TLS the handshake's
//! lengths are *wide*, with 32 bits.

use std::io;

use tokio::io::AsyncReadExt;

use crate::transport::MeteredSocket;

pub(super) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// The same packets with wide lengths.
pub(super) fn widened(mut packets: &[u8]) -> Vec<u8> {
    let mut wide = Vec::new();
    while let Some(&length) = packets.first_chunk()
        && let Some(packet) = packets.split_off(..2 + usize::from(u16::from_be_bytes(length)))
    {
        wide.extend([0, 0].iter().chain(packet));
    }
    wide
}

/// Reads no further than the packet, since signals may follow it. `None` if it is over `longest`.
pub(super) async fn read(
    socket: &mut MeteredSocket,
    longest: usize,
    is_wide: bool,
) -> io::Result<Option<Vec<u8>>> {
    let length =
        if is_wide { socket.read_u32().await? as usize } else { socket.read_u16().await?.into() };
    if length > longest {
        return Ok(None);
    }
    let mut packet = vec![0; length];
    socket.read_exact(&mut packet).await?;
    Ok(Some(packet))
}
