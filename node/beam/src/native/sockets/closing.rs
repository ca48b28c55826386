//! Closing a port, changing its owner, and hearing of its end.

use std::time::Duration;

use tokio::time::timeout;
use trapline_builtins::ports::Demand;
use trapline_builtins::tcp::Socket;
use trapline_runtime::internal::{Guest, MonitorOptions, Owner};
use trapline_runtime::{Addr, Reason};
use trapline_term::{Atom, Pid, Port, Ref, Term, TermRef, atom, atoms};

use super::links::exit_message;
use super::port::Open;
use super::settings::Activity;
use super::{Attempt, Status, Timeout, closed, messages, reason};
use crate::native::{Context, Result};

/// A close waits this long for the peer to take any more of the queue.
const PATIENCE: Duration = Duration::from_secs(5);

natives! { "gen_tcp":
    "close" / 1 => traps close,
    "controlling_process" / 2 => traps controlling_process,
}

natives! { "inet":
    "cancel_monitor" / 1 => plain cancel_monitor,
    "close" / 1 => traps close,
    "monitor" / 1 => plain monitor,
}

natives! { "erlang":
    "port_close" / 1 => plain port_close,
    "port_connect" / 2 => plain port_connect,
}

impl Open {
    /// Closes the port of a connection that has ended, as one that is active does.
    pub(super) fn close_and_tell(&self, reason: Atom) {
        let mut state = self.state();
        state.farewell = state.last_words(reason);
        drop(state);
        self.endpoint.close();
    }

    /// Closes the port with an exit signal to its links.
    pub(super) fn exit(&self, reason: Reason) {
        let owner = self.endpoint.owner();
        let (mut state, mut victim) = (self.state(), None);
        match owner.filter(|owner| state.links.has_owner(owner)) {
            Some(owner) if owner.traps_exits() => {
                let signal = exit_message(state.port, &reason);
                state.farewell.push(signal);
            }
            owner => victim = owner.filter(|_| !reason.is_normal()),
        }
        state.exit_reason = reason.clone();
        drop(state);
        self.endpoint.close();
        if let Some(owner) = victim {
            owner.kill(reason);
        }
    }
}

/// Takes the first message from `port` that has one of the tags.
async fn take_message(guest: &Guest, port: Port, tags: &[&str]) -> Option<Term> {
    let is_wanted =
        |message: &Term| messages::tag_from(port, message).is_some_and(|tag| tags.contains(&tag));
    guest.receive_if(is_wanted).timeout(Duration::ZERO).await.ok()
}

async fn close(cx: &mut Context<'_>, port: Port) {
    let guest = cx.guest;
    if let Some(open) = Open::find_even_if_closing(cx, port) {
        if is_owner(cx, port) != Some(false) {
            open.state().farewell.clear();
            open.endpoint.close();
        } else {
            open.unlink(&Owner::of(guest));
            open.exit(Reason::NORMAL);
        }
        let linger = Timeout(open.state().settings.linger());
        if let Ok(socket) = open.socket() {
            let _ = linger.limit(wait_for_queue(socket)).await;
        }
    }
    take_message(guest, port, &["tcp_closed"]).await;
}

async fn wait_for_queue(socket: &Socket) {
    let mut before = usize::MAX;
    while (1..before).contains(&socket.queued()) {
        before = socket.queued();
        let _ = timeout(PATIENCE, socket.flush()).await;
    }
}

fn port_close(cx: &mut Context<'_>, port: Port) -> Option<bool> {
    Open::find(cx, port)?.exit(Reason::NORMAL);
    Some(true)
}

/// `exit/2` for a port, which ignores only `normal` from another process than its owner.
pub(in crate::native) fn exit_port(cx: &Context<'_>, port: Port, reason: TermRef<'_>) {
    let is_ignored = reason == atoms::NORMAL && is_owner(cx, port) != Some(true);
    if let Some(open) = Open::find(cx, port).filter(|_| !is_ignored) {
        open.exit(if reason == atoms::KILL { Reason::KILLED } else { reason.to_term().into() });
    }
}

/// Whether the running process owns the port. `None` if that is closed.
fn is_owner(cx: &Context<'_>, port: Port) -> Option<bool> {
    Some(Open::find(cx, port)?.endpoint.owner()?.pid() == cx.guest.pid())
}

pub(in crate::native) fn monitor_port(
    cx: &Context<'_>,
    port: Port,
    options: MonitorOptions,
) -> Ref {
    let (open, watcher) = (Open::find(cx, port), Owner::of(cx.guest));
    let monitor = cx.guest.monitor_nobody((atom!("port"), port.into()), None, options);
    if let Some(open) = &open {
        let monitors = &mut open.state().monitors;
        if monitors.len() == monitors.capacity() {
            monitors.retain(|(watcher, monitor)| watcher.has_monitor(*monitor));
        }
        monitors.push((watcher.clone(), monitor));
    }
    // It may have closed since it was found.
    if open.is_none_or(|open| open.endpoint.owner().is_none()) {
        watcher.fire(monitor, Reason::NOPROC);
    }
    monitor
}

fn monitor<'h>(cx: &mut Context<'h>, port: Port) -> Result<'h> {
    let args = [atom!("port").into(), cx.make(port)];
    Err(cx.apply(atom!("erlang"), atom!("monitor"), args))
}

fn cancel_monitor(cx: &mut Context<'_>, monitor: Ref) -> bool {
    cx.guest.remove_monitor(monitor, false)
}

/// The old owner keeps its link.
fn port_connect(cx: &mut Context<'_>, port: Port, to: Pid) -> Option<bool> {
    let open = Open::find(cx, port)?;
    let owner = open.endpoint.owner()?;
    let was_linked = open.state().links.has_owner(&owner);
    open.endpoint.give(&owner, to).ok()?;
    open.link_new_owner(to);
    if was_linked {
        open.link(&owner);
    }
    Some(true)
}

async fn controlling_process(cx: &mut Context<'_>, port: Port, to: Pid) -> Status {
    let Some(open) = Open::find(cx, port) else { return Status(Err(closed())) };
    Status(hand_over(cx.guest, &open, to).await)
}

/// The socket is passive while its messages move, so that none can overtake them.
async fn hand_over(guest: &Guest, open: &Open, to: Pid) -> Attempt {
    let owner = open.endpoint.owner().ok_or_else(closed)?;
    let heir = match guest.resident(to) {
        _ if owner.pid() == to => return Ok(()),
        _ if owner.pid() != guest.pid() => return Err(atom!("not_owner")),
        heir => guest.node().addr(heir.ok_or(atoms::BADARG)?.pid()),
    };
    let mut demand = Demand::Passive;
    if let Ok(socket) = open.socket() {
        let _ = socket.change_demand(|old| {
            demand = old;
            Demand::Passive
        });
    }
    let port = open.endpoint.port();
    let mut has_ended = forward(guest, port, &heir).await;
    let given = open.endpoint.give(&owner, to).map_err(reason);
    if given.is_ok() {
        open.link_new_owner(to);
    }
    if given == Err(closed()) {
        // The peer has closed meanwhile. The last words are for the heir too.
        let unsent = std::mem::take(&mut open.state().farewell);
        has_ended |= forward(guest, port, &heir).await || !unsent.is_empty();
        unsent.into_iter().for_each(|message| drop(heir.force_send(message)));
    } else if demand != Demand::Passive {
        let _ = open.activate(Activity::Is(demand));
    }
    if has_ended { Ok(()) } else { given }
}

/// Moves the port's messages, and returns whether they tell of its end.
async fn forward(guest: &Guest, port: Port, heir: &Addr<Term>) -> bool {
    let tags = ["tcp", "tcp_closed", "tcp_error", "tcp_passive", "http", "ssl_tls", "data"];
    let mut has_ended = false;
    while let Some(message) = take_message(guest, port, &tags).await {
        has_ended |= messages::tag_from(port, &message) == Some("tcp_closed");
        let _ = heir.force_send(message);
    }
    has_ended
}
