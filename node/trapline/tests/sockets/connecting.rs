//! Listening, accepting and connecting.

use std::io::ErrorKind;

use futures_util::FutureExt;
use tokio::net::{TcpSocket, TcpStream};
use trapline::tcp::{self, Error, Framing, Listener, Socket};
use trapline::{Process, Term};

use crate::support::*;

#[tokio::test]
async fn two_sockets_talk_and_know_their_ends() {
    run(|p| async move {
        let options = framed(Framing::Length2).keepalive(MOMENT).nodelay(false).backlog(4);
        let listener = options.listen(&p, LOOPBACK).await.unwrap();
        let client = options.connect(&p, listener.local_addr()).await.unwrap();
        let server = listener.accept(&p).await.unwrap();
        assert_eq!(client.peer_addr(), listener.local_addr());
        assert_eq!(server.peer_addr(), client.local_addr());
        assert_eq!((client.owner(), server.owner()), (Some(p.pid()), Some(p.pid())));

        client.send("ping").await.unwrap();
        assert_eq!(*frame(&server).await, *b"ping");
        server.send(b"pong").await.unwrap();
        assert_eq!(*frame(&client).await, *b"pong");
    })
    .await;
}

#[tokio::test]
async fn a_failure_names_the_address_and_the_cause() {
    run(|p| async move {
        // The port is the test's own, and nothing listens on it.
        let deaf = TcpSocket::new_v4().unwrap();
        deaf.bind(LOOPBACK.parse().unwrap()).unwrap();
        let address = deaf.local_addr().unwrap();
        let refused = tcp::connect(&p, address).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
        assert!(refused.to_string().starts_with(&format!("cannot connect to \"{address}\": ")));

        let listener = tcp::listen(&p, LOOPBACK).await.unwrap();
        let taken = tcp::listen(&p, listener.local_addr()).await.unwrap_err();
        assert_eq!(taken.kind(), ErrorKind::AddrInUse);

        let portless = tcp::listen(&p, "127.0.0.1").await.unwrap_err();
        assert_eq!(portless.to_string(), r#"cannot listen on "127.0.0.1": invalid socket address"#);
    })
    .await;
}

#[tokio::test]
async fn many_processes_accept_on_one_listener() {
    run(|p| async move {
        let listener = tcp::listen(&p, LOOPBACK).await.unwrap();
        for number in 0..4 {
            let listener = listener.clone();
            let acceptor = p.spawn(move |p: Process<()>| async move {
                listener.accept(&p).await?.send([number]).await
            });
            waits_for(p.node(), &acceptor, "tcp_accept").await;
        }
        let mut answers = Vec::new();
        for _ in 0..4 {
            let mut peer = TcpStream::connect(listener.local_addr()).await.unwrap();
            answers.extend(read_all(&mut peer).await);
        }
        answers.sort_unstable();
        assert_eq!(answers, [0, 1, 2, 3]);
    })
    .await;
}

#[tokio::test]
async fn r1_a_dropped_accept_loses_no_connection() {
    run(|p| async move {
        let listener = tcp::listen(&p, LOOPBACK).await.unwrap();
        let mut dropped = Box::pin(listener.accept(&p));
        assert!((&mut dropped).now_or_never().is_none());
        let peer = TcpStream::connect(listener.local_addr()).await.unwrap();
        drop(dropped);
        assert_eq!(listener.accept(&p).await.unwrap().peer_addr(), peer.local_addr().unwrap());
    })
    .await;
}

#[tokio::test]
async fn closing_a_listener_fails_its_accepts_and_spares_its_sockets() {
    run(|p| async move {
        let listener = tcp::listen(&p, LOOPBACK).await.unwrap();
        let client = tcp::connect(&p, listener.local_addr()).await.unwrap();
        let server = listener.accept(&p).await.unwrap();
        let (accepted, ()) = tokio::join!(biased; listener.accept(&p), async { listener.close() });
        assert_eq!(accepted.unwrap_err(), Error::Closed);

        client.send("still here").await.unwrap();
        assert_eq!(*frame(&server).await, *b"still here");
        let again = tcp::listen(&p, listener.local_addr()).await.unwrap();
        assert_eq!(again.local_addr(), listener.local_addr());
    })
    .await;
}

#[tokio::test]
async fn a_port_names_a_socket_while_it_is_open() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        let (port, listening) =
            (socket.into_id(), tcp::listen(&p, LOOPBACK).await.unwrap().into_id());
        assert!(Term::from(port).to_string().starts_with("#Port<"));
        assert!(Listener::find(p.node(), listening).is_some());
        assert!(Socket::find(p.node(), listening).is_none());

        Socket::find(p.node(), port).unwrap().send("found").await.unwrap();
        Socket::find(p.node(), port).unwrap().close().await.unwrap();
        assert_eq!(read_all(&mut peer).await, b"found");
        assert!(Socket::find(p.node(), port).is_none());
    })
    .await;
}

#[tokio::test]
async fn r5_a_task_owns_sockets_through_its_mailbox() {
    let host = Host::solo().await;
    let me = host.0.mailbox::<Mail>();
    let listener = framed(Framing::Line).listen(&me, LOOPBACK).await.unwrap();
    let client = tcp::connect(&me, listener.local_addr()).await.unwrap();
    let server = soon(listener.accept(&me)).await.unwrap();
    client.send("line\n".repeat(1001)).await.unwrap();
    for _ in 0..1000 {
        assert_eq!(*soon(frame(&server)).await, *b"line\n");
    }
    server.active_once(&me, Mail::Socket).unwrap();
    assert_eq!(soon(me.receive()).await.unwrap(), data(&server, "line\n"));
    drop(me);
    assert_eq!(server.recv().await, Err(Error::Closed));
}
