//! Shutdown and close.

use std::io::ErrorKind;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use trapline::Process;
use trapline::tcp::{Error, Event, Framing};

use crate::support::*;

#[tokio::test]
async fn shutdown_flushes_and_leaves_the_socket_receiving() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
        socket.send(pattern(FLOOD)).await.unwrap();
        let (shut, bytes) = tokio::join!(socket.shutdown(), read_all(&mut peer));
        assert!(shut.is_ok() && bytes == pattern(FLOOD));
        assert_eq!(socket.send("more").await, Err(Error::ShutDown));
        peer.write_all(b"thanks\n").await.unwrap();
        assert_eq!(*frame(&socket).await, *b"thanks\n");
    })
    .await;
}

#[tokio::test]
async fn a_peer_that_has_finished_sending_can_still_be_answered() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        peer.shutdown().await.unwrap();
        assert_eq!(socket.recv().await, Ok(None));
        socket.send(pattern(FLOOD)).await.unwrap();
        let (closed, bytes) = tokio::join!(socket.close(), read_all(&mut peer));
        assert!(closed.is_ok() && bytes == pattern(FLOOD));
    })
    .await;
}

#[tokio::test]
async fn close_flushes_to_a_peer_that_sends_before_it_reads() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        socket.send(pattern(FLOOD)).await.unwrap();
        assert!(socket.close().now_or_never().is_none());
        peer.write_all(&vec![0; FLOOD]).await.unwrap();
        assert!(read_all(&mut peer).await == pattern(FLOOD));
        assert_eq!(socket.close().await, Ok(()));
    })
    .await;
}

#[tokio::test]
async fn a_peer_that_takes_nothing_is_reset_at_the_deadline() {
    run(|p| async move {
        for only_output in [true, false] {
            let (socket, mut deaf) = pair(&p, framed(Framing::Raw).linger(MOMENT)).await;
            socket.send(vec![0; FLOOD]).await.unwrap();
            let ended = if only_output { socket.shutdown().await } else { socket.close().await };
            assert!(matches!(ended, Err(Error::Unsent { bytes: 1..FLOOD, .. })), "{ended:?}");
            let cut = deaf.read_to_end(&mut Vec::new()).await.unwrap_err();
            assert_eq!(cut.kind(), ErrorKind::ConnectionReset);
            until(|| socket.owner().is_none()).await;
            assert_eq!(socket.recv().await, Err(Error::Closed));
        }
    })
    .await;
}

#[tokio::test]
async fn a_peer_that_keeps_reading_gets_everything_however_long_that_takes() {
    const LINGER: Duration = Duration::from_secs(5);

    let here = tokio::runtime::Handle::current();
    let host = Host::start(trapline::NodeBuilder::new().schedulers(1).runtime(here)).await;
    let me = host.0.mailbox::<Mail>();
    let (socket, mut peer) = pair(&me, framed(Framing::Raw).linger(LINGER)).await;
    socket.send(pattern(FLOOD)).await.unwrap();
    let read_slowly = async {
        let mut bytes = vec![0; FLOOD];
        for part in bytes.chunks_mut(FLOOD / 16) {
            peer.read_exact(part).await.unwrap();
            tokio::time::pause();
            tokio::time::advance(LINGER / 4).await;
            tokio::time::resume();
        }
        bytes
    };
    let (closed, bytes) = tokio::join!(socket.close(), read_slowly);
    assert!(closed.is_ok() && bytes == pattern(FLOOD), "{closed:?}");
}

#[tokio::test]
async fn by_default_a_peer_that_pauses_for_a_minute_gets_what_a_dropped_socket_had_queued() {
    let here = tokio::runtime::Handle::current();
    let host = Host::start(trapline::NodeBuilder::new().schedulers(1).runtime(here)).await;
    let me = host.0.mailbox::<Mail>();
    let (socket, mut peer) = pair(&me, trapline::tcp::Options::new()).await;
    socket.send(pattern(FLOOD)).await.unwrap();
    drop(socket);
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(60)).await;
    tokio::time::resume();
    assert!(read_all(&mut peer).await == pattern(FLOOD));
}

#[tokio::test]
async fn the_deadline_does_not_cut_what_has_been_flushed() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw).linger(Duration::ZERO)).await;
        socket.send("bye").await.unwrap();
        assert_eq!(socket.shutdown().await, Ok(()));
        assert_eq!(read_all(&mut peer).await, b"bye");
        tokio::time::sleep(MOMENT).await;
        peer.write_all(b"?").await.unwrap();
        assert_eq!(*frame(&socket).await, *b"?");
        assert_eq!(socket.close().await, Ok(()));
    })
    .await;
}

#[tokio::test]
async fn close_ends_every_wait_on_the_socket() {
    run(|p| async move {
        let (socket, _deaf) = pair(&p, framed(Framing::Raw)).await;
        socket.send(vec![0; FLOOD]).await.unwrap();
        let closing = socket.clone();
        p.spawn(move |_: Process<()>| async move { drop(closing.close().now_or_never()) });
        let ended = tokio::join!(socket.recv(), socket.send("waits"));
        assert_eq!(ended, (Err(Error::Closed), Err(Error::Closed)));
        assert_eq!(socket.active_once(&p, Mail::Socket), Err(Error::Closed));

        let (socket, _peer) = pair(&p, framed(Framing::Raw)).await;
        socket.active_once(&p, Mail::Socket).unwrap();
        socket.close().await.unwrap();
        assert_eq!(p.receive().await, Mail::Socket(Event::Closed(socket.id())));
    })
    .await;
}

#[tokio::test]
async fn r6_a_stop_closes_sockets_without_waiting_for_their_peers() {
    let host = Host::solo().await;
    let me = host.0.mailbox::<Mail>();
    let (socket, mut deaf) = pair(&me, framed(Framing::Raw)).await;
    socket.send(vec![0; FLOOD]).await.unwrap();
    soon(host.0.stop()).await;
    assert_eq!(soon(socket.recv()).await, Err(Error::Closed));
    assert!(soon(socket.flush()).await.is_err());
    let cut = soon(deaf.read_to_end(&mut Vec::new())).await.unwrap_err();
    assert_eq!(cut.kind(), ErrorKind::ConnectionReset);
}
