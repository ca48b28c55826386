//! Sends, and their back-pressure.

use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use trapline::tcp::{Error, Framing};
use trapline::{Process, ProcessStatus, Reason};

use crate::support::*;

#[tokio::test]
async fn senders_trap_while_the_queue_is_full_and_go_on_in_turn() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        socket.send(pattern(FLOOD)).await.unwrap();
        for number in 0..3 {
            let socket = socket.clone();
            let sender = p.spawn(move |_: Process<()>| async move {
                socket.send([number]).await?;
                socket.send([number]).await
            });
            waits_for(p.node(), &sender, "tcp_send").await;
            assert_eq!(p.node().process_info(&sender).unwrap().status, ProcessStatus::Trapped);
        }
        drop(socket);
        let bytes = read_all(&mut peer).await;
        assert!(bytes[..FLOOD] == pattern(FLOOD));
        assert_eq!(bytes[FLOOD..], [0, 1, 2, 0, 1, 2]);
    })
    .await;
}

#[tokio::test]
async fn a_send_does_not_wait_while_the_queue_is_within_its_limit() {
    run(|p| async move {
        let (socket, _deaf) = pair(&p, framed(Framing::Raw).send_queue(FLOOD)).await;
        socket.send(vec![0; FLOOD]).await.unwrap();
        socket.send(vec![0; FLOOD]).await.unwrap();
        assert!(timeout(MOMENT, socket.send("one too many")).await.is_err());
    })
    .await;
}

#[tokio::test]
async fn r1_a_dropped_send_that_was_waiting_sends_nothing() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Length4)).await;
        socket.send(vec![0; FLOOD]).await.unwrap();
        assert!(timeout(MOMENT, socket.send("dropped")).await.is_err());
        let read = tokio::spawn(async move { read_all(&mut peer).await });
        socket.send("last").await.unwrap();
        socket.close().await.unwrap();
        assert_eq!(read.await.unwrap()[4 + FLOOD..], *b"\0\0\0\x04last");
    })
    .await;
}

#[tokio::test]
async fn r1_a_frame_goes_whole_although_its_sender_is_killed() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        let shared = socket.clone();
        let sender = p.spawn(move |_: Process<()>| async move {
            shared.send(pattern(FLOOD)).await?;
            shared.send("never").await
        });
        waits_for(p.node(), &sender, "tcp_send").await;
        p.send_exit(&sender, Reason::KILL).await;
        until(|| p.node().process_info(&sender).is_none()).await;
        drop(socket);
        assert!(read_all(&mut peer).await == pattern(FLOOD));
    })
    .await;
}

#[tokio::test]
async fn flush_waits_until_the_kernel_has_everything() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        socket.send(vec![0; FLOOD]).await.unwrap();
        assert!(timeout(MOMENT, socket.flush()).await.is_err());
        peer.read_exact(&mut vec![0; FLOOD]).await.unwrap();
        assert_eq!(socket.flush().await, Ok(()));
    })
    .await;
}

#[tokio::test]
async fn a_waiting_send_fails_when_the_peer_goes() {
    run(|p| async move {
        let (socket, peer) = pair(&p, framed(Framing::Raw)).await;
        socket.send(vec![0; FLOOD]).await.unwrap();
        let (sent, ()) = tokio::join!(biased; socket.send("waits"), async { drop(peer) });
        assert!(matches!(&sent, Err(Error::Io { action, .. }) if action == "send"), "{sent:?}");
        assert_eq!(socket.send("later").await, sent);
        assert_eq!(socket.close().await, sent);
    })
    .await;
}
