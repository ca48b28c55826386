//! What the tests share: a node, a connected pair, and waits that are bounded.

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use trapline::tcp::{Event, Framing, Options, Socket};
use trapline::{Binary, NodeBuilder, Process};

pub(crate) use crate::common::{HOUR, Host, MOMENT, soon, until, waits_for};

/// More than the kernel buffers for a peer that doesn't read.
pub(crate) const FLOOD: usize = 32 << 20;
pub(crate) const LOOPBACK: &str = "127.0.0.1:0";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mail {
    Socket(Event),
    Number(u32),
}

impl Mail {
    pub(crate) fn event(&self) -> Option<Event> {
        if let Self::Socket(event) = self { Some(event.clone()) } else { None }
    }
}

impl Host {
    pub(crate) async fn solo() -> Self {
        Self::start(NodeBuilder::new().schedulers(1)).await
    }

    /// Runs `code` as a process, and returns its result.
    pub(crate) async fn run<F: Future<Output: Send> + Send + 'static>(
        &self,
        code: impl FnOnce(Process<Mail>) -> F + Send + 'static,
    ) -> F::Output {
        crate::common::run(self, code).await
    }
}

/// Runs `code` as a process, on a new node with one scheduler.
pub(crate) async fn run<F: Future<Output = ()> + Send + 'static>(
    code: impl FnOnce(Process<Mail>) -> F + Send + 'static,
) {
    Host::solo().await.run(code).await;
}

pub(crate) fn framed(framing: Framing) -> Options {
    Options::new().framing(framing).linger(HOUR)
}

/// A socket that `owner` owns, and its other end.
pub(crate) async fn pair<M>(owner: &Process<M>, options: Options) -> (Socket, TcpStream) {
    let listener = options.listen(owner, LOOPBACK).await.unwrap();
    let peer = TcpStream::connect(listener.local_addr()).await.unwrap();
    peer.set_nodelay(true).unwrap();
    (listener.accept(owner).await.unwrap(), peer)
}

/// A socket whose peer has sent `bytes` and no more.
pub(crate) async fn fed<M>(owner: &Process<M>, options: Options, bytes: &[u8]) -> Socket {
    let (socket, mut peer) = pair(owner, options).await;
    let bytes = bytes.to_vec();
    tokio::spawn(async move { peer.write_all(&bytes).await });
    socket
}

pub(crate) async fn frame(socket: &Socket) -> Binary {
    socket.recv().await.unwrap().expect("there should be another frame")
}

pub(crate) async fn all_frames(socket: &Socket) -> Vec<Binary> {
    let mut frames = Vec::new();
    while let Some(frame) = socket.recv().await.unwrap() {
        frames.push(frame);
    }
    frames
}

pub(crate) async fn read_all(peer: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    soon(peer.read_to_end(&mut bytes)).await.unwrap();
    bytes
}

pub(crate) fn data(socket: &Socket, frame: &'static str) -> Mail {
    Mail::Socket(Event::Data(socket.id(), frame.into()))
}

/// Bytes in which a gap or a swap shows.
pub(crate) fn pattern(size: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..=250).repeat(size.div_ceil(251));
    bytes.truncate(size);
    bytes
}
