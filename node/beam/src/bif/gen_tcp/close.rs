//! Closing a socket, changing its owner, and monitoring it.

use std::time::Duration;

use crate::vm::ProcessContext;
use tokio::time::timeout;
use trapline_builtins::ports::Demand;
use trapline_builtins::tcp::Socket;
use trapline_runtime::{Addr, Reason};
use trapline_term::{Pid, Port, Ref, Term, atom, atoms};

use crate::bif::inet::port::{OpenPort, is_owner};
use crate::bif::inet::settings::ActiveMode;
use crate::bif::inet::{InetResult, Timeout, closed, messages, reason};
use crate::vm::{Context, Result, Status};

/// A close waits this long for the peer to take any more of the queue.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

bifs! { "gen_tcp":
    "close" / 1 => traps close,
    "controlling_process" / 2 => traps controlling_process,
}

bifs! { "inet":
    "cancel_monitor" / 1 => plain cancel_monitor,
    "close" / 1 => traps close,
    "monitor" / 1 => plain monitor,
}

/// Takes the first message from `port` that has one of the tags.
async fn take_message(process: &ProcessContext, port: Port, tags: &[&str]) -> Option<Term> {
    let is_wanted =
        |message: &Term| messages::tag_from(port, message).is_some_and(|tag| tags.contains(&tag));
    process.receive_if(is_wanted).timeout(Duration::ZERO).await.ok()
}

async fn close(cx: &mut Context<'_>, port: Port) {
    let process = cx.process;
    if let Some(open) = OpenPort::find_even_if_closing(cx, port) {
        if is_owner(cx, port) != Some(false) {
            open.state().final_messages.clear();
            open.endpoint.close();
        } else {
            open.unlink(&process.pcb);
            open.exit(Reason::NORMAL);
        }
        let linger = Timeout(open.state().settings.linger());
        if let Ok(socket) = open.socket() {
            let _ = linger.limit(wait_for_queue(socket)).await;
        }
    }
    take_message(process, port, &["tcp_closed"]).await;
}

async fn wait_for_queue(socket: &Socket) {
    let mut before = usize::MAX;
    while (1..before).contains(&socket.queued()) {
        before = socket.queued();
        let _ = timeout(DRAIN_TIMEOUT, socket.flush()).await;
    }
}

fn monitor<'h>(cx: &mut Context<'h>, port: Port) -> Result<'h> {
    let args = [atom!("port").into(), cx.make(port)];
    Err(cx.apply(atom!("erlang"), atom!("monitor"), args))
}

fn cancel_monitor(cx: &mut Context<'_>, monitor: Ref) -> bool {
    crate::bif::erlang::monitors::remove_monitor(cx.process, monitor, false)
}

async fn controlling_process(cx: &mut Context<'_>, port: Port, to: Pid) -> Status {
    let Some(open) = OpenPort::find(cx, port) else { return Status(Err(closed())) };
    Status(hand_over(cx.process, &open, to).await)
}

/// The socket is passive while its messages move, so that none can overtake them.
async fn hand_over(process: &ProcessContext, open: &OpenPort, to: Pid) -> InetResult {
    let owner = open.endpoint.owner().ok_or_else(closed)?;
    let new_owner = match process.find(to) {
        _ if owner.pid() == to => return Ok(()),
        _ if owner.pid() != process.pid() => return Err(atom!("not_owner")),
        new_owner => process.node().addr(new_owner.ok_or(atoms::BADARG)?.pid()),
    };
    let mut demand = Demand::Passive;
    if let Ok(socket) = open.socket() {
        let _ = socket.change_demand(|old| {
            demand = old;
            Demand::Passive
        });
    }
    let port = open.endpoint.port();
    let mut has_ended = forward(process, port, &new_owner).await;
    let given = open.endpoint.give(&owner, to).map_err(reason);
    if given.is_ok() {
        open.link_new_owner(to);
    }
    if given == Err(closed()) {
        // The peer has closed meanwhile, and the new owner must hear of that.
        let unsent = std::mem::take(&mut open.state().final_messages);
        has_ended |= forward(process, port, &new_owner).await || !unsent.is_empty();
        unsent.into_iter().for_each(|message| drop(new_owner.force_send(message)));
    } else if demand != Demand::Passive {
        let _ = open.activate(ActiveMode::Is(demand));
    }
    if has_ended { Ok(()) } else { given }
}

/// Moves the port's messages, and returns whether they tell of its end.
async fn forward(process: &ProcessContext, port: Port, new_owner: &Addr<Term>) -> bool {
    let tags = ["tcp", "tcp_closed", "tcp_error", "tcp_passive", "http", "ssl_tls", "data"];
    let mut has_ended = false;
    while let Some(message) = take_message(process, port, &tags).await {
        has_ended |= messages::tag_from(port, &message) == Some("tcp_closed");
        let _ = new_owner.force_send(message);
    }
    has_ended
}
