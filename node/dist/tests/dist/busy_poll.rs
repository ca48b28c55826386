//! Whether a node busy-polls for an answer.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use trapline_dist::Tcp;
use trapline_dist::transport::{Connector, Socket};

use crate::support::*;

/// A connector, or one of its sockets, that counts how often the kernel is asked for input.
struct Counting<T>(T, Arc<AtomicUsize>);

impl Connector for Counting<Tcp> {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        Box::pin(async {
            Ok(Box::new(Counting(self.0.connect(address).await?, self.1.clone())) as Box<_>)
        })
    }
}

impl Socket for Counting<Box<dyn Socket>> {
    fn has_input(&self) -> bool {
        self.1.fetch_add(1, SeqCst);
        self.0.has_input()
    }
}

impl AsyncRead for Counting<Box<dyn Socket>> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Counting<Box<dyn Socket>> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

/// How often a node looks for an answer to a hundred messages.
async fn looks(busy_wait: Duration) -> usize {
    let (mut a, count) = (Plan::new("a"), Arc::new(AtomicUsize::new(0)));
    a.settings.busy_wait = busy_wait;
    let (a, b) = (a.start_with(Counting(Tcp, count.clone())), Host::start("b"));
    for _ in 0..100 {
        assert_reaches(&a, &b).await;
    }
    count.load(SeqCst)
}

#[tokio::test]
async fn an_idle_node_looks_for_an_answer_unless_it_is_told_not_to() {
    assert!(looks(Duration::from_millis(1)).await > 0);
    assert_eq!(looks(Duration::ZERO).await, 0);
}
