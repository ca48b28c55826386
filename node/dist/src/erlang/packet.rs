//! Bytes behind a 16-bit length, as the handshake and epmd send them.

use std::io;

use tokio::io::AsyncReadExt;

use crate::transport::MeteredSocket;

pub(super) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// Reads no further than the packet, since signals may follow it. `None` if it is over `longest`.
pub(super) async fn read(
    socket: &mut MeteredSocket,
    longest: usize,
) -> io::Result<Option<Vec<u8>>> {
    let length = socket.read_u16().await?.into();
    if length > longest {
        return Ok(None);
    }
    let mut packet = vec![0; length];
    socket.read_exact(&mut packet).await?;
    Ok(Some(packet))
}
