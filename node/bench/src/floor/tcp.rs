//! Items with their length before them, on a socket.

use anyhow::Result;
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};

use super::Link;

const BUFFER: usize = 64 * 1024;

pub(crate) struct Tcp(BufStream<TcpStream>);

impl Tcp {
    fn new(socket: TcpStream) -> Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self(BufStream::with_capacity(BUFFER, BUFFER, socket)))
    }

    async fn count(mut self) -> Result<()> {
        let (mut item, mut count) = (Vec::new(), 0);
        loop {
            item.resize(self.0.read_u32().await? as usize, 0);
            if item.is_empty() {
                self.0.write_u64(count).await?;
                self.0.flush().await?;
            } else {
                self.0.read_exact(&mut item).await?;
                count += 1;
            }
        }
    }
}

impl Link for Tcp {
    async fn serve(listener: TcpListener) -> Result<()> {
        loop {
            tokio::spawn(Self::new(listener.accept().await?.0)?.count());
        }
    }

    async fn connect(address: &str) -> Result<Self> {
        Self::new(TcpStream::connect(address).await?)
    }

    async fn send(&mut self, item: Bytes) -> Result<()> {
        self.0.write_u32(item.len().try_into()?).await?;
        Ok(self.0.write_all(&item).await?)
    }

    async fn flush(&mut self) -> Result<u64> {
        self.send(Bytes::new()).await?;
        self.0.flush().await?;
        Ok(self.0.read_u64().await?)
    }
}
