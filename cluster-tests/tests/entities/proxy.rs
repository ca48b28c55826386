//! A loopback proxy that can be cut.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cut {
    /// Connections are reset, old and new.
    Resetting,
    /// Nothing passes. What was sent meanwhile arrives once the cut is healed.
    Silent,
}

/// It runs until its runtime is dropped.
pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    cut: watch::Sender<Option<Cut>>,
}

impl Proxy {
    pub(crate) fn new(runtime: &Runtime, target: SocketAddr) -> Self {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (cut, cuts)) = (listener.local_addr().unwrap(), watch::channel(None));
        runtime.spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(relay(client, target, cuts.clone()));
            }
        });
        Self { address, cut }
    }

    pub(crate) fn set(&self, cut: Option<Cut>) {
        self.cut.send_replace(cut);
    }
}

async fn relay(
    mut client: TcpStream,
    target: SocketAddr,
    mut cuts: watch::Receiver<Option<Cut>>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    {
        let mut copying = pin!(async {
            let mut server = TcpStream::connect(target).await?;
            server.set_nodelay(true)?;
            copy_bidirectional(&mut client, &mut server).await
        });
        loop {
            let cut = *cuts.borrow_and_update();
            if cut == Some(Cut::Resetting) {
                break;
            }
            tokio::select! {
                copied = &mut copying, if cut.is_none() => match copied {
                    Ok(_) => return Ok(()),
                    Err(_) => break,
                },
                changed = cuts.changed() => changed.map_err(io::Error::other)?,
            }
        }
    }
    client.set_zero_linger()
}
