//! The TCP sockets under the connections.

use std::any::Any;
use std::future::poll_fn;
use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use trapline_dist::transport::{Acceptor, Connector, Socket};
use trapline_dist::{Listener, Tcp};

use crate::support::soon;

/// The dialled end and the accepted end of one socket.
async fn ends() -> [Box<dyn Socket>; 2] {
    let listener = Listener::bind("127.0.0.1:0").unwrap();
    let dialled = Tcp.connect(&listener.local_addr().to_string()).await.unwrap();
    let mut acceptor = listener.into_acceptor().unwrap();
    [dialled, poll_fn(|cx| acceptor.poll_accept(cx)).await.unwrap().0]
}

#[tokio::test]
async fn pitfall_11_both_ends_set_tcp_nodelay() {
    for end in ends().await {
        assert!((end as Box<dyn Any>).downcast::<TcpStream>().unwrap().nodelay().unwrap());
    }
}

#[tokio::test]
async fn pitfall_07_a_dropped_socket_is_reset_rather_than_left_to_drain() {
    for dropped in [0, 1] {
        let mut ends = Vec::from(ends().await);
        drop(ends.remove(dropped));
        let error = soon(ends[0].read_u8()).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    }
}

#[tokio::test]
async fn n3_the_last_look_needs_no_help_from_the_reactor() {
    let [mut dialled, mut accepted] = ends().await;
    assert!(!accepted.has_input());
    dialled.write_u8(7).await.unwrap();
    // Nothing here lets the reactor run.
    let arrived = (0..10_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        accepted.has_input()
    });
    assert!(arrived);
    assert_eq!(accepted.read_u8().await.unwrap(), 7);
}

#[test]
fn a_port_in_use_is_named() {
    let first = Listener::bind("127.0.0.1:0").unwrap();
    let error = Listener::bind(first.local_addr()).unwrap_err();
    assert_eq!(error.cause.kind(), io::ErrorKind::AddrInUse);
    assert!(error.to_string().starts_with(&format!("cannot listen on {}: ", first.local_addr())));
}
