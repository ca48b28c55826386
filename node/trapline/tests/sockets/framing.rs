//! Cutting bytes into frames, with passive receives.

use std::io::ErrorKind;

use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use trapline::Binary;
use trapline::tcp::{Error, Framing};

use crate::support::*;

const STREAMS: [(Framing, &[u8], [&str; 3]); 4] = [
    (Framing::Line, b"ab\r\n\nc\n", ["ab\r\n", "\n", "c\n"]),
    (Framing::Length1, b"\x02ab\x00\x01\n", ["ab", "", "\n"]),
    (Framing::Length2, b"\x00\x02ab\x00\x00\x00\x01\n", ["ab", "", "\n"]),
    (Framing::Length4, b"\0\0\0\x02ab\0\0\0\0\0\0\0\x01\n", ["ab", "", "\n"]),
];

#[tokio::test]
async fn frames_that_come_together_are_cut_apart() {
    run(|p| async move {
        for (framing, bytes, frames) in STREAMS {
            let socket = fed(&p, framed(framing), bytes).await;
            assert_eq!(all_frames(&socket).await, frames.map(Binary::from), "{framing:?}");
            assert_eq!(socket.recv().await, Ok(None));
        }
    })
    .await;
}

#[tokio::test]
async fn r1_receives_that_are_dropped_in_the_middle_of_frames_lose_nothing() {
    run(|p| async move {
        for (framing, bytes, expected) in STREAMS {
            let (socket, mut peer) = pair(&p, framed(framing)).await;
            let mut frames = Vec::new();
            for byte in bytes {
                peer.write_u8(*byte).await.unwrap();
                if let Ok(frame) = timeout(MOMENT, frame(&socket)).await {
                    frames.push(frame);
                }
            }
            drop(peer);
            frames.extend(all_frames(&socket).await);
            assert_eq!(frames, expected.map(Binary::from), "{framing:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_send_adds_the_length_and_nothing_else() {
    run(|p| async move {
        for (framing, bytes, frames) in STREAMS {
            let (socket, mut peer) = pair(&p, framed(framing)).await;
            for frame in frames {
                socket.send(frame).await.unwrap();
            }
            drop(socket);
            assert_eq!(read_all(&mut peer).await, bytes, "{framing:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn raw_frames_keep_within_the_limit() {
    run(|p| async move {
        let bytes = pattern(300_000);
        let frames = all_frames(&fed(&p, framed(Framing::Raw).max_frame(999), &bytes).await).await;
        assert!(frames.iter().all(|frame| (1..=999).contains(&frame.len())));
        assert!(frames.concat() == bytes);
    })
    .await;
}

#[tokio::test]
async fn the_framing_changes_between_frames() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Line), b"VALUE 3\r\na\nb\r\nEND\r\n\x02hi?").await;
        assert_eq!(*frame(&socket).await, *b"VALUE 3\r\n");
        assert_eq!(socket.recv_exact(0).await, Ok(Some("".into())));
        assert_eq!(socket.recv_exact(5).await, Ok(Some("a\nb\r\n".into())));
        assert_eq!(*frame(&socket).await, *b"END\r\n");
        socket.next_exact(1);
        socket.set_framing(Framing::Length1);
        assert_eq!(*frame(&socket).await, *b"hi");
        socket.set_framing(Framing::Raw);
        assert_eq!((socket.framing(), frame(&socket).await), (Framing::Raw, "?".into()));
    })
    .await;
}

#[tokio::test]
async fn r1_a_dropped_exact_receive_leaves_the_framing_as_it_was() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line)).await;
        peer.write_all(b"one\ntwo\n").await.unwrap();
        assert_eq!(*frame(&socket).await, *b"one\n");
        assert!(socket.recv_exact(100).now_or_never().is_none());
        assert_eq!(*frame(&socket).await, *b"two\n");
    })
    .await;
}

#[tokio::test]
async fn a_length_past_the_limit_is_refused_before_its_bytes_come() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Length4)).await;
        peer.write_u32(u32::MAX).await.unwrap();
        assert_eq!(
            socket.recv().await.unwrap_err().to_string(),
            "a frame of at least 4294967295 bytes is past the limit of 16777216"
        );
        let exact = socket.recv_exact(usize::MAX).await;
        assert!(matches!(exact, Err(Error::FrameTooLarge { size: usize::MAX, .. })));
    })
    .await;
}

#[tokio::test]
async fn a_line_past_the_limit_is_refused_before_its_end_and_stays_to_be_read() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Line).max_frame(4)).await;
        peer.write_all(b"abc\nabcd").await.unwrap();
        assert_eq!(*frame(&socket).await, *b"abc\n");
        assert!(matches!(socket.recv().await, Err(Error::FrameTooLarge { size: 5, limit: 4, .. })));
        socket.set_max_frame(5);
        peer.write_all(b"\n").await.unwrap();
        assert_eq!(*frame(&socket).await, *b"abcd\n");
    })
    .await;
}

#[tokio::test]
async fn a_frame_too_long_for_its_prefix_is_not_sent() {
    run(|p| async move {
        let (socket, mut peer) = pair(&p, framed(Framing::Length1)).await;
        let refused = socket.send([7; 256]).await;
        assert!(matches!(refused, Err(Error::FrameTooLarge { size: 256, limit: 255, .. })));
        socket.send([255; 255]).await.unwrap();
        drop(socket);
        assert_eq!(read_all(&mut peer).await, [255; 256]);
    })
    .await;
}

#[tokio::test]
async fn an_end_in_the_middle_of_a_frame_is_an_error_that_keeps_the_bytes() {
    run(|p| async move {
        let socket = fed(&p, framed(Framing::Line), b"whole\nhalf").await;
        assert_eq!(*frame(&socket).await, *b"whole\n");
        assert!(matches!(socket.recv().await, Err(Error::Truncated { bytes: 4, .. })));
        socket.set_framing(Framing::Raw);
        assert_eq!(all_frames(&socket).await, [Binary::from("half")]);
    })
    .await;
}

#[tokio::test]
async fn a_reset_is_never_taken_for_the_end_of_the_stream() {
    run(|p| async move {
        let (socket, peer) = pair(&p, framed(Framing::Raw)).await;
        peer.set_zero_linger().unwrap();
        drop(peer);
        for _ in 0..2 {
            assert_eq!(socket.recv().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        }
        assert_eq!(socket.close().await, Ok(()));
    })
    .await;
}
