//! Frames that go to the owner's mailbox.

use tokio::io::AsyncWriteExt;
use trapline::tcp::{Error, Event, Framing};
use trapline::term::{from_bytes, to_bytes};
use trapline::{Binary, Process, Reason, Term, receive};

use crate::support::*;

#[tokio::test]
async fn r3_active_once_delivers_one_frame_as_the_owners_type() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
        socket.active_once(&p, Mail::Socket).unwrap();
        assert_eq!(socket.recv().await, Err(Error::Active));
        peer.write_all(b"one\ntwo\nthree\n").await.unwrap();
        assert_eq!(p.receive().await, data(&socket, "one\n"));
        assert_eq!(*frame(&socket).await, *b"two\n");
        socket.active_once(&p, |_| Mail::Number(3)).unwrap();
        assert_eq!(p.receive().await, Mail::Number(3));
        assert_eq!(p.try_receive(), None);
    })
    .await;
}

#[tokio::test]
async fn m7_frames_that_the_owner_asked_for_pass_its_bound() {
    run(|p| async move {
        p.set_bound(Some(trapline::Bound::kill(1)));
        let socket = fed(&p, framed(Framing::Line), b"1\n2\n3\n4\n").await;
        socket.active_for(&p, 3, Mail::Socket).unwrap();
        until(|| p.info().queue_len == 4).await;
        assert_eq!(p.receive().await, data(&socket, "1\n"));
    })
    .await;
}

#[tokio::test]
async fn a_count_adds_up_and_ends_with_a_notice() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
        let notice = Mail::Socket(Event::Passive(socket.id()));
        socket.active_for(&p, 1, Mail::Socket).unwrap();
        socket.active_for(&p, 2, Mail::Socket).unwrap();
        peer.write_all(b"1\n2\n3\n4\n").await.unwrap();
        for frame in ["1\n", "2\n", "3\n"] {
            assert_eq!(p.receive().await, data(&socket, frame));
        }
        assert_eq!(p.receive().await, notice);
        socket.active_for(&p, 0, Mail::Socket).unwrap();
        assert_eq!(p.receive().await, notice);
        assert_eq!(*frame(&socket).await, *b"4\n");
    })
    .await;
}

#[tokio::test]
async fn an_unlimited_socket_delivers_every_frame_in_order_and_then_the_end() {
    run(|p| async move {
        let lines: Vec<_> = (0..20_000).map(|number| format!("{number}\n")).collect();
        let socket = fed(&p, framed(Framing::Line), lines.concat().as_bytes()).await;
        socket.active(&p, Mail::Socket).unwrap();
        for line in lines {
            assert_eq!(p.receive().await, Mail::Socket(Event::Data(socket.id(), line.into())));
        }
        assert_eq!(p.receive().await, Mail::Socket(Event::Closed(socket.id())));
        assert_eq!(socket.recv().await, Ok(None));
    })
    .await;
}

#[tokio::test]
async fn passive_ends_delivery_and_activation_ends_a_waiting_receive() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
        let activate = async { socket.active(&p, Mail::Socket) };
        assert_eq!(tokio::join!(biased; socket.recv(), activate), (Err(Error::Active), Ok(())));
        socket.passive(&p).unwrap();
        peer.write_all(b"one\n").await.unwrap();
        assert_eq!(*frame(&socket).await, *b"one\n");
        assert_eq!(p.try_receive(), None);
    })
    .await;
}

#[tokio::test]
async fn an_owner_waits_selectively_for_a_line_and_then_an_exact_size() {
    run(|p| async move {
        let next = async |socket: &trapline::tcp::Socket| {
            socket.active_once(&p, Mail::Socket).unwrap();
            receive!(p, { Mail::Socket(Event::Data(port, data)) if port == socket.id() => data })
        };
        let other = fed(&p, framed(Framing::Line), b"other\n").await;
        other.active_once(&p, Mail::Socket).unwrap();
        let socket = fed(&p, framed(Framing::Line), b"VALUE 3\r\na\nb\r\nEND\r\n").await;
        assert_eq!(next(&socket).await, Binary::from("VALUE 3\r\n"));
        socket.next_exact(5);
        assert_eq!(next(&socket).await, Binary::from("a\nb\r\n"));
        assert_eq!(next(&socket).await, Binary::from("END\r\n"));
        assert_eq!(p.receive().await, data(&other, "other\n"));
    })
    .await;
}

#[tokio::test]
async fn a_change_of_framing_completes_the_frame_that_is_awaited() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
        peer.write_all(b"one\nno newline").await.unwrap();
        frame(&socket).await;
        socket.active_once(&p, Mail::Socket).unwrap();
        assert!(p.receive().timeout(MOMENT).await.is_err());
        socket.next_exact(2);
        assert_eq!(p.receive().await, data(&socket, "no"));
    })
    .await;
}

#[tokio::test]
async fn an_error_is_delivered_once_and_leaves_the_socket_passive() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Length1).max_frame(1), b"\x01a\x02bc").await;
        socket.active(&p, Mail::Socket).unwrap();
        assert_eq!(p.receive().await, data(&socket, "a"));
        let event = p.receive().await;
        let error = socket.recv().await.unwrap_err();
        assert!(matches!(error, Error::FrameTooLarge { size: 2, limit: 1, .. }));
        assert_eq!(event, Mail::Socket(Event::Error(socket.id(), error)));
        assert_eq!(p.try_receive(), None);
    })
    .await;
}

#[tokio::test]
async fn r3_events_are_terms_of_gen_tcps_shapes_and_survive_the_wire() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Line), b"half").await;
        let (port, error) = (socket.id(), socket.recv().await.unwrap_err());
        for (event, text) in [
            (Event::Data(port, "hi".into()), format!(r#"{{tcp,{port},<<"hi">>}}"#)),
            (Event::Passive(port), format!("{{tcp_passive,{port}}}")),
            (Event::Closed(port), format!("{{tcp_closed,{port}}}")),
            (
                Event::Error(port, error),
                format!("{{tcp_error,{port},{{truncated,#{{bytes => 4}}}}}}"),
            ),
        ] {
            assert_eq!(Term::from_value(&event).unwrap(), text.parse::<Term>().unwrap());
            let mail = Mail::Socket(event);
            assert_eq!(from_bytes::<Mail>(&to_bytes(&mail).unwrap()).unwrap(), mail);
        }
        let portless = to_bytes(&"{tcp_closed,7}".parse::<Term>().unwrap()).unwrap();
        let error = from_bytes::<Event>(&portless).unwrap_err().to_string();
        assert!(error.contains("expected a port, found the integer 7"), "{error}");
    })
    .await;
}

#[tokio::test]
async fn r7_frames_in_the_mailbox_count_toward_the_memory_limit() {
    let host = Host::solo().await;
    let watcher = host.0.mailbox();
    let hoarder = |p: Process<Mail>| async move {
        p.set_memory_limit(Some(100_000));
        let socket = fed(&p, framed(Framing::Raw), &pattern(200_000)).await;
        socket.active(&p, Mail::Socket).unwrap();
        std::future::pending::<()>().await;
    };
    watcher.spawn_monitor(hoarder, |down| down);
    assert_eq!(soon(watcher.receive()).await.unwrap().reason, Reason::KILLED);
}
