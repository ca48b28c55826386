//! What `ps` says that a process waits for. The built-ins' tests cover their own traps.

use std::future::pending;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use trapline::ProcessStatus::{self, Trapped, Waiting};
use trapline::{Addr, Bound, Cookie, Dest, Node, NodeBuilder, Process, Reply, atom, local, tcp};

use crate::harness::silent_port;

const MOMENT: Duration = Duration::from_millis(5);

pub(crate) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        sleep(MOMENT).await;
    }
}

async fn start() -> Node {
    let builder = NodeBuilder::new().name("a@127.0.0.1:0").cookie(Cookie::generate());
    let builder = builder.connect_trap(Duration::ZERO).connect_timeout(Duration::from_secs(3600));
    builder.start().await.unwrap()
}

/// Runs `code` and then a future that never ends, until the process shows as `expected`.
async fn shows<F: Future + Send + 'static>(
    node: &Node,
    expected: (ProcessStatus, &str),
    code: impl FnOnce(Process<()>) -> F + Send + 'static,
) {
    let process = node.spawn(|p| async move {
        code(p).await;
        pending::<()>().await;
    });
    until(expected.1, || {
        let info = node.process_info(&process).unwrap();
        (info.status, info.waiting_for.as_deref().unwrap_or_default()) == expected
    })
    .await;
}

fn deaf<M: Send + 'static>(node: &Node) -> Addr<M> {
    node.spawner().bound(Bound::wait(1)).spawn(local(|_: Process<M>| pending::<()>())).unwrap()
}

async fn overfill(to: Addr<()>) {
    to.send(()).await;
    to.send(()).await;
}

async fn call(server: Addr<Reply<()>>) {
    let _ = server.call(|reply| reply).await;
}

#[tokio::test]
async fn each_wait_has_its_name() {
    let node = &start().await;
    let (full, server) = (deaf(node), deaf(node));
    shows(node, (Waiting, "message"), async |p| p.receive().await).await;
    shows(node, (Waiting, "reply"), |_| call(server)).await;
    shows(node, (Waiting, "future"), async |_| ()).await;
    shows(node, (Trapped, "mailbox"), |_| overfill(full)).await;

    let (_release, held) = std::sync::mpsc::channel::<()>();
    shows(node, (Trapped, "blocking"), |_| trapline::blocking(move || held.recv())).await;

    let (_silent, port) = silent_port();
    let peer = format!("silent@127.0.0.1:{port}");
    // After this send the attempt is old, and holds no more senders.
    node.addr(Dest::NameOn(atom!("x"), peer.parse().unwrap())).send(()).await;
    shows(node, (Trapped, "connect"), async |p| p.node().connect(peer).await).await;
    node.stop_within(Duration::ZERO).await;
}

#[tokio::test]
async fn each_wait_on_a_socket_has_its_name() {
    let node = &start().await;
    let (_silent, port) = silent_port();
    let dial =
        async move |p: &Process<()>| tcp::connect(p, format!("127.0.0.1:{port}")).await.unwrap();
    shows(node, (Trapped, "tcp_accept"), async |p| {
        tcp::listen(&p, "127.0.0.1:0").await.unwrap().accept(&p).await.map(drop)
    })
    .await;
    shows(node, (Trapped, "tcp_recv"), async move |p| dial(&p).await.recv().await).await;
    shows(node, (Trapped, "tcp_flush"), async move |p| {
        let socket = dial(&p).await;
        socket.send(vec![0; 64 << 20]).await.unwrap();
        socket.flush().await
    })
    .await;
    node.stop().await;
}

#[tokio::test]
async fn a_wait_that_was_given_up_is_no_longer_shown() {
    let node = &start().await;
    let (full, server) = (deaf(node), deaf(node));
    let other = (Waiting, "future");
    shows(node, other, async |p| p.receive().timeout(MOMENT).await).await;
    shows(node, other, async |p| timeout(MOMENT, p.receive()).await).await;
    shows(node, other, |_| timeout(MOMENT, call(server))).await;
    shows(node, other, |_| timeout(MOMENT, overfill(full))).await;
    let (_release, held) = std::sync::mpsc::channel::<()>();
    shows(node, other, |_| timeout(MOMENT, trapline::blocking(move || held.recv()))).await;
    node.stop().await;
}
