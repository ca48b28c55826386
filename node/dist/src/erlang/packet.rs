//! Bytes behind a 16-bit length, as the handshake and epmd send them.

use std::io;

use tokio::io::AsyncReadExt;

use crate::hub::wire::Wire;

pub(super) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// Reads no further than the packet, since signals may follow it. `None` if it is over `longest`.
pub(super) async fn read(wire: &mut Wire, longest: usize) -> io::Result<Option<Vec<u8>>> {
    let length = wire.read_u16().await?.into();
    if length > longest {
        return Ok(None);
    }
    let mut packet = vec![0; length];
    wire.read_exact(&mut packet).await?;
    Ok(Some(packet))
}
