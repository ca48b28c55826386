//! Bytes are reductions, and busy schedulers hold up no socket.

use std::sync::mpsc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use trapline::tcp::{Event, Framing};
use trapline::{NodeBuilder, Process, yield_now};

use crate::support::*;

const SIZE: usize = 4 << 20;
/// At 64 bytes a reduction.
const COST: u64 = SIZE as u64 / 64;

/// Checks that `work` costs the process about `COST`: all its bytes, and none of them twice.
async fn assert_charged(p: &Process<Mail>, work: impl Future) {
    let before = p.info().reductions;
    work.await;
    let spent = p.info().reductions - before;
    assert!((COST * 9 / 10..COST * 11 / 10).contains(&spent), "{spent} is not about {COST}");
}

#[tokio::test]
async fn s9_bytes_that_are_received_are_charged_to_the_owner() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Raw), &pattern(SIZE)).await;
        assert_charged(&p, all_frames(&socket)).await;

        let socket = fed(&p, framed(Framing::Raw), &pattern(SIZE)).await;
        assert_charged(&p, socket.recv_exact(SIZE)).await;

        let socket = fed(&p, framed(Framing::Raw), &pattern(SIZE)).await;
        socket.active(&p, Mail::Socket).unwrap();
        let closed = Mail::Socket(Event::Closed(socket.id()));
        assert_charged(&p, async { while p.receive().await != closed {} }).await;
    })
    .await;
}

#[tokio::test]
async fn s9_bytes_that_are_sent_are_charged_to_the_owner_whoever_sends_them() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw).send_queue(FLOOD)).await;
        assert_charged(&p, socket.send(pattern(SIZE))).await;

        let shared = socket.clone();
        p.spawn_link(|sender: Process<Mail>| async move {
            assert_charged(&sender, shared.send(pattern(SIZE))).await;
            peer.write_all(b"?").await.unwrap();
            std::future::pending::<()>().await;
        });
        socket.active_once(&p, Mail::Socket).unwrap();
        assert_charged(&p, p.receive()).await;
    })
    .await;
}

#[tokio::test]
async fn s9_a_reader_with_frames_in_hand_is_preempted_for_their_bytes() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Raw), &pattern(SIZE)).await;
        // A recall leaves all the bytes in the socket, so that no receive below has to wait.
        socket.active(&p, Mail::Socket).unwrap();
        p.receive_if(|mail| matches!(mail, Mail::Socket(Event::Closed(_)))).await;
        socket.recall(&p, Mail::event).await.unwrap();
        let neighbour = p.spawn(|_: Process<()>| async move {
            loop {
                yield_now().await;
            }
        });
        while socket.recv_exact(8192).await.unwrap().is_some() {}
        // Each of the neighbour's turns costs it one reduction.
        let turns = p.node().process_info(&neighbour).unwrap().reductions;
        assert!(turns >= COST / 2000 / 2, "the neighbour had {turns} turns");
    })
    .await;
}

#[trapline::process]
async fn spinner() {
    loop {}
}

#[tokio::test]
async fn s9_sockets_and_timers_are_served_while_every_scheduler_is_busy() {
    // On the test's runtime, the schedulers and the sockets have one thread between them.
    let shared = NodeBuilder::new().runtime(tokio::runtime::Handle::current());
    for builder in [NodeBuilder::new(), shared] {
        let host = Host::start(builder.schedulers(2)).await;
        for _ in 0..8 {
            host.0.spawn(spinner());
        }
        host.run(|p| async move {
            let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
            for _ in 0..10 {
                socket.active_once(&p, Mail::Socket).unwrap();
                peer.write_all(b"one\ntwo\n").await.unwrap();
                assert_eq!(p.receive().await, data(&socket, "one\n"));
                assert_eq!(*frame(&socket).await, *b"two\n");
            }
            p.send_after(MOMENT, Mail::Number(1));
            assert_eq!(p.receive().await, Mail::Number(1));
        })
        .await;
    }
}

#[tokio::test]
async fn s9_a_socket_is_read_and_written_while_its_owner_hogs_the_only_scheduler() {
    let host = Host::solo().await;
    let (peers, mut peer) = tokio::sync::mpsc::unbounded_channel();
    let (done, wait) = mpsc::channel::<()>();
    let hog = host.0.spawn(|p: Process<Mail>| async move {
        let (socket, peer) = pair(&p, framed(Framing::Line)).await;
        socket.active_once(&p, Mail::Socket).unwrap();
        socket.send(pattern(FLOOD)).await.unwrap();
        peers.send(peer.into_std().unwrap()).unwrap();
        let _ = wait.recv();
    });
    // The test's own runtime serves the other end.
    let mut peer = TcpStream::from_std(soon(peer.recv()).await.unwrap()).unwrap();
    let mut bytes = vec![0; FLOOD];
    soon(peer.read_exact(&mut bytes)).await.unwrap();
    assert!(bytes == pattern(FLOOD));
    peer.write_all(b"line\n").await.unwrap();
    until(|| host.0.process_info(&hog).unwrap().queue_len == 1).await;
    drop(done);
}
