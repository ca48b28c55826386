//! Closing a socket.

use std::time::Duration;

use tokio::time::timeout;
use trapline_builtins::tcp::Socket;
use trapline_runtime::Reason;
use trapline_term::{Port, Term, atoms};

use super::Timeout;
use super::port::InetPort;
use crate::vm::Context;

/// A close waits this long for the peer to take any more of the queue.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

bifs! { "prim_inet":
    "close" / 1 => traps close,
}

/// The caller gets no exit signal, and loses one that the port has sent it before.
async fn close(cx: &mut Context<'_>, id: Port) {
    let Some(port) = InetPort::find(cx, id) else {
        let is_signal = |message: &Term| matches!(message.as_tuple(), Some(&[tag, from, _]) if tag == atoms::EXIT && from.as_port() == Some(id));
        let _ = cx.process.receive_if(is_signal).timeout(Duration::ZERO).await;
        return;
    };
    if port.open.is_owned_by(cx) {
        port.open.ownership.close();
    } else {
        port.open.unlink(&cx.process.pcb);
        port.open.exit(Reason::NORMAL);
    }
    // The peer may have closed meanwhile, and `inet` is about to look for the message.
    port.open.settle();
    let linger = Timeout(port.state().settings.linger());
    if let Ok(socket) = port.socket() {
        let _ = linger.limit(wait_for_queue(socket)).await;
    }
}

async fn wait_for_queue(socket: &Socket) {
    let mut before = usize::MAX;
    while (1..before).contains(&socket.queued()) {
        before = socket.queued();
        let _ = timeout(DRAIN_TIMEOUT, socket.flush()).await;
    }
}
