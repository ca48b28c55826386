//! Owners, their exits, and passing a socket on.

use std::task::{Context, Waker};

use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;
use trapline::tcp::{self, Error, Event, Framing, Socket};
use trapline::{Binary, Process, Reason, bump_reductions};

use crate::support::*;

#[tokio::test]
async fn a_socket_closes_when_its_owner_exits_and_its_output_still_arrives() {
    let host = Host::solo().await;
    let (socket, mut peer) = host
        .run(|p| async move {
            let (socket, peer) = pair(&p, framed(Framing::Raw)).await;
            socket.send(pattern(FLOOD)).await.unwrap();
            (socket, peer)
        })
        .await;
    assert!(read_all(&mut peer).await == pattern(FLOOD));
    assert_eq!((socket.owner(), socket.recv().await), (None, Err(Error::Closed)));
    assert!(Socket::find(&host.0, socket.id()).is_none());
}

#[tokio::test]
async fn pitfall_19_a_killed_listeners_address_is_free_when_its_monitor_fires() {
    run(|p| async move {
        let listener = tcp::listen(&p, LOOPBACK).await.unwrap();
        let (owner, _) =
            p.spawn_monitor(|_: Process<()>| std::future::pending::<()>(), |_| Mail::Number(0));
        listener.give_to(&p, &owner).unwrap();
        p.send_exit(&owner, Reason::KILL).await;
        p.receive().await;
        let again = tcp::listen(&p, listener.local_addr()).await.unwrap();
        assert_eq!((listener.owner(), again.owner()), (None, Some(p.pid())));
    })
    .await;
}

#[tokio::test]
async fn a_socket_closes_with_its_last_clone() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        let clone = socket.clone();
        drop(socket);
        clone.send("open").await.unwrap();
        clone.active(&p, Mail::Socket).unwrap();
        drop(clone);
        assert_eq!(read_all(&mut peer).await, b"open");
    })
    .await;
}

#[tokio::test]
async fn a_handover_outlives_the_old_owner_and_keeps_what_was_buffered() {
    let host = Host::solo().await;
    let (old, handover) = host
        .run(|p| async move {
            let socket = fed(&p, framed(Framing::Line), b"one\ntwo\n").await;
            assert_eq!(*frame(&socket).await, *b"one\n");
            (p.pid(), socket.release(&p).unwrap())
        })
        .await;
    until(|| host.0.process_info(old).is_none()).await;
    host.run(|p| async move {
        let socket = handover.claim(&p).unwrap();
        socket.active_once(&p, Mail::Socket).unwrap();
        assert_eq!(p.receive().await, data(&socket, "two\n"));
    })
    .await;
}

#[tokio::test]
async fn a_handover_that_nobody_claims_closes() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Raw)).await;
        drop(socket.release(&p).unwrap());
        assert_eq!(read_all(&mut peer).await, b"");

        let listener = tcp::listen(&p, LOOPBACK).await.unwrap();
        let handover = listener.release(&p).unwrap();
        listener.close();
        assert_eq!(handover.claim(&p).unwrap_err(), Error::Closed);
    })
    .await;
}

#[tokio::test]
async fn only_the_owner_activates_or_gives_away_and_only_to_the_living() {
    let (host, elsewhere) = (Host::solo().await, Host::solo().await);
    let (owner, other) = (host.0.mailbox::<Mail>(), host.0.mailbox::<Mail>());
    let (socket, _peer) = pair(&owner, framed(Framing::Raw)).await;
    assert_eq!(socket.active_once(&other, Mail::Socket), Err(Error::NotOwner));
    assert_eq!(socket.passive(&other), Err(Error::NotOwner));
    assert_eq!(socket.give_to(&other, &other), Err(Error::NotOwner));

    let (gone, foreign) = (host.0.mailbox::<Mail>().pid(), elsewhere.0.mailbox::<Mail>());
    assert_eq!(socket.give_to(&owner, gone), Err(Error::NoProcess));
    assert_eq!(socket.give_to(&owner, &foreign), Err(Error::NoProcess));
    assert_eq!(socket.give_to(&owner, &owner), Ok(()));
    assert_eq!(socket.give_to(&owner, &other), Ok(()));
    drop(owner);
    assert_eq!(socket.owner(), Some(other.pid()));
    assert_eq!(socket.release(&other).unwrap().claim(&foreign).unwrap_err(), Error::NoProcess);
}

#[tokio::test]
async fn a_recall_takes_frames_back_even_if_a_receive_has_passed_over_them() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Length1), b"\x01a\x00\x02bc\x01d").await;
        socket.active_for(&p, 3, Mail::Socket).unwrap();
        p.receive_if(|mail| matches!(mail, Mail::Socket(Event::Passive(_)))).await;
        p.addr().send(Mail::Number(7)).await;
        assert_eq!(socket.release(&p).unwrap_err(), Error::Active);

        socket.recall(&p, Mail::event).await.unwrap();
        assert_eq!((p.try_receive(), p.try_receive()), (Some(Mail::Number(7)), None));
        let socket = socket.release(&p).unwrap().claim(&p).unwrap();
        socket.set_framing(Framing::Raw);
        assert_eq!(all_frames(&socket).await.concat(), b"\x01a\x00\x02bc\x01d");
    })
    .await;
}

#[tokio::test]
async fn r1_a_recall_that_is_dropped_halfway_is_finished_by_the_next() {
    run(|p| async move {
        let bytes = pattern(100);
        let socket = fed(&p, framed(Framing::Raw).max_frame(1), &bytes).await;
        socket.active(&p, Mail::Socket).unwrap();
        until(|| p.info().queue_len == 101).await;
        // What is left of the slice is too little for the whole recall.
        trapline::yield_now().await;
        bump_reductions(1950).await;
        let mut dropped = Box::pin(socket.recall(&p, Mail::event));
        assert!(dropped.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(dropped);
        assert_eq!(socket.recv().await, Err(Error::Active));

        socket.recall(&p, Mail::event).await.unwrap();
        assert_eq!(all_frames(&socket).await.concat(), bytes);
    })
    .await;
}

#[tokio::test]
async fn a_stream_stays_whole_through_many_active_owners() {
    const OWNERS: usize = 40;
    const EACH: usize = 50;
    let lines: Vec<Binary> = (0..OWNERS * EACH).map(|n| format!("{n}\n").into()).collect();
    let host = Host::start(trapline::NodeBuilder::new().schedulers(2)).await;
    let first = host.0.mailbox::<Mail>();
    let (socket, mut peer) = pair(&first, framed(Framing::Line)).await;
    let bytes = lines.concat();
    tokio::spawn(async move {
        for piece in bytes.chunks(7) {
            peer.write_all(piece).await.unwrap();
        }
    });

    let (mut handover, mut seen) = (socket.release(&first).unwrap(), Vec::new());
    for _ in 0..OWNERS {
        let (sender, next) = oneshot::channel();
        host.0.spawn(|p: Process<Mail>| async move {
            let socket = handover.claim(&p)?;
            socket.active(&p, Mail::Socket)?;
            for _ in 0..EACH {
                seen.push(p.receive().await);
            }
            socket.recall(&p, Mail::event).await?;
            drop(sender.send((socket.release(&p)?, seen)));
            Ok::<_, Error>(())
        });
        (handover, seen) = soon(next).await.unwrap();
    }
    let events = lines.into_iter().map(|line| Mail::Socket(Event::Data(socket.id(), line)));
    assert_eq!(seen, Vec::from_iter(events));
}

/// Recalls its socket in a cast that comes before the socket's frames.
struct Recaller(Option<Socket>, Option<oneshot::Sender<Vec<Binary>>>);

impl trapline::Server for Recaller {
    type Call = trapline::Never;
    type Cast = ();
    type Info = Event;

    async fn init(&mut self, p: &Process<Event>) -> trapline::Handled {
        Self::own_addr(p).cast(()).await;
        let socket = self.0.insert(fed(p, framed(Framing::Line), b"one\ntwo\n").await);
        socket.active(p, |event| event)?;
        until(|| p.info().queue_len == 4).await;
        Ok(())
    }

    async fn handle_cast(&mut self, (): (), p: &Process<Event>) -> trapline::Handled {
        let socket = self.0.take().unwrap();
        socket.recall(p, |event| Some(event.clone())).await?;
        assert_eq!(p.info().queue_len, 0);
        self.1.take().unwrap().send(all_frames(&socket).await).unwrap();
        Ok(())
    }
}

#[tokio::test]
async fn a_recall_finds_the_frames_in_a_priority_servers_own_queue() {
    let (host, (tell, told)) = (Host::solo().await, oneshot::channel());
    host.0.spawn(|p| trapline::Server::serve_by_priority(Recaller(None, Some(tell)), p));
    assert_eq!(soon(told).await.unwrap(), ["one\n", "two\n"].map(Binary::from));
}
