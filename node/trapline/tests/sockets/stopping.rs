//! Sockets when their node stops.

use std::io::ErrorKind;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use trapline::tcp::Options;

use crate::support::*;

/// More than the reader's socket buffer holds, and less than both ends' buffers do.
#[cfg(target_os = "linux")]
const SIZE: usize = 512 << 10;

/// The peer of a socket whose owner has sent more than the kernel takes, and goes on until the stop.
async fn flooded(host: &Host) -> TcpStream {
    let (tell, told) = tokio::sync::oneshot::channel();
    host.0.spawn(|p: trapline::Process<()>| async move {
        let (socket, peer) = pair(&p, Options::new().linger(MOMENT)).await;
        socket.send(pattern(FLOOD)).await.unwrap();
        tell.send(peer).unwrap();
        p.receive().await;
    });
    soon(told).await.unwrap()
}

#[tokio::test]
async fn a_stop_sends_what_is_queued_to_a_reader_that_is_later_than_the_linger_time() {
    let host = Host::solo().await;
    let mut peer = flooded(&host).await;
    let read = async move {
        tokio::time::sleep(10 * MOMENT).await;
        read_all(&mut peer).await
    };
    let ((), bytes) = tokio::join!(soon(host.0.stop()), read);
    assert!(bytes == pattern(FLOOD) && !host.0.stop_was_cut_short());
}

#[tokio::test]
async fn a_stop_gives_up_on_a_reader_that_has_stalled_and_resets_its_connection() {
    let here = tokio::runtime::Handle::current();
    let host = Host::start(trapline::NodeBuilder::new().schedulers(1).runtime(here)).await;
    let mut peer = flooded(&host).await;
    tokio::time::pause();
    tokio::time::timeout(HOUR, host.0.stop()).await.unwrap();
    tokio::time::resume();
    assert!(host.0.stop_was_cut_short());
    let error = soon(peer.read_to_end(&mut Vec::new())).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionReset);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stop_waits_for_what_the_kernel_holds_since_a_word_from_the_reader_would_drop_it() {
    let host = Host::solo().await;
    let me = host.0.mailbox::<Mail>();
    let (socket, mut peer) = pair(&me, Options::new()).await;
    socket.send(pattern(SIZE)).await.unwrap();
    let read = async move {
        tokio::time::sleep(10 * MOMENT).await;
        peer.write_all(b"ready").await.unwrap();
        tokio::time::sleep(MOMENT).await;
        read_all(&mut peer).await
    };
    let ((), bytes) = tokio::join!(soon(host.0.stop()), read);
    assert!(bytes == pattern(SIZE) && !host.0.stop_was_cut_short());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_socket_that_was_closed_before_a_stop_loses_nothing_that_the_kernel_holds() {
    let here = tokio::runtime::Handle::current();
    let host = Host::start(trapline::NodeBuilder::new().schedulers(1).runtime(here)).await;
    let me = host.0.mailbox::<Mail>();
    let (socket, mut peer) = pair(&me, Options::new()).await;
    socket.send(pattern(SIZE)).await.unwrap();
    socket.close().await.unwrap();
    tokio::time::pause();
    tokio::time::sleep(HOUR / 60).await;
    tokio::time::resume();
    let read = async move {
        tokio::time::sleep(MOMENT).await;
        peer.write_all(b"ready").await.unwrap();
        tokio::time::sleep(MOMENT).await;
        read_all(&mut peer).await
    };
    let ((), bytes) = tokio::join!(soon(host.0.stop()), read);
    assert!(bytes == pattern(SIZE) && !host.0.stop_was_cut_short());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stop_that_leaves_output_to_the_kernel_is_cut_short() {
    let here = tokio::runtime::Handle::current();
    let host = Host::start(trapline::NodeBuilder::new().schedulers(1).runtime(here)).await;
    let me = host.0.mailbox::<Mail>();
    let (socket, _peer) = pair(&me, Options::new()).await;
    socket.send(pattern(SIZE)).await.unwrap();
    socket.close().await.unwrap();
    tokio::time::pause();
    tokio::time::timeout(HOUR, host.0.stop()).await.unwrap();
    assert!(host.0.stop_was_cut_short());
}
