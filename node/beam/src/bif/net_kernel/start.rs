//! Starting and stopping the distribution under `erl`. Any other node keeps the name that it started
//! with, or the lack of one.
//!
//! OTP's supervisor `net_sup` calls `start_link`, at the boot or for `net_kernel:start`. Its child is a
//! process that keeps the node on the network for as long as it lives.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use trapline_builtins::distribution::Distribution;
use trapline_runtime::{NodeName, Process, Reason, local};
use trapline_term::view::Map;
use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use super::monitor_nodes::announce_own;
use super::settings::Settings;
use crate::services::{Applier, Connections, Membership};
use crate::vm::{Context, Entries, Reply, Result};

const DEFAULT_TICKTIME: u64 = 60;

bifs! { "net_kernel":
    "start" / 2 => plain start,
    "start_link" / 1 => traps start_link,
    "stop" / 0 => plain stop,
}

#[derive(Default)]
pub(super) struct Started {
    pub(super) how: Mutex<Option<How>>,
    /// The tick time that is being changed to.
    pub(super) next_ticktime: Mutex<Option<Duration>>,
}

#[derive(Clone, Copy)]
pub(super) struct How {
    pub(super) has_long_name: bool,
    /// Whether it was by a call, and not by the command line.
    pub(super) is_dynamic: bool,
}

impl Started {
    pub(super) fn of(cx: &Context<'_>) -> Arc<Self> {
        cx.process.core().extension()
    }
}

fn start<'h>(cx: &mut Context<'h>, name: Atom, options: Map<'h>) -> Result<'h> {
    match cx.process.node().whereis("net_kernel") {
        Some(server) => Ok(cx.make((atoms::ERROR, (atom!("already_started"), server)))),
        None if cx.emulator().is_none() => Ok(cx.make((atoms::ERROR, atom!("notsup")))),
        None => {
            let options = Entries(options.iter().chain([(atom!("name").into(), name.into())]));
            Err(cx.apply(atom!("erl_distribution"), atom!("start"), [options]))
        }
    }
}

fn stop<'h>(cx: &mut Context<'h>) -> Result<'h, (Atom, Atom)> {
    if cx.emulator().is_some() {
        return Err(cx.apply(atom!("erl_distribution"), atom!("stop"), TermRef::nil()));
    }
    Ok((atoms::ERROR, if cx.is_distributed() { atom!("not_allowed") } else { atom!("not_found") }))
}

async fn start_link<'h>(cx: &mut Context<'h>, options: Map<'h>) -> Result<'h, Reply<Pid>> {
    let is_dynamic = options.get(atom!("clean_halt")).is_none_or(|it| it != atoms::TRUE);
    match join(cx, options, is_dynamic).await {
        Ok(membership) => Ok(Reply(keep(cx, membership).ok_or(atoms::SYSTEM_LIMIT))),
        Err(why) => {
            tracing::error!("cannot start the distribution: {why}");
            match is_dynamic {
                true => Err(cx.apply(atom!("erlang"), atom!("exit"), [atom!("nodistribution")])),
                false => Err(cx.apply(atom!("erlang"), atom!("halt"), [1])),
            }
        }
    }
}

async fn join<'h>(
    cx: &mut Context<'h>,
    options: Map<'h>,
    is_dynamic: bool,
) -> std::result::Result<Membership, String> {
    let (beam, node) = (Arc::clone(&cx.state.beam), cx.process.node());
    let emulator = beam.kernel().emulator.get().ok_or("the node doesn't run as erl")?;
    let settings = Settings(Applier::beside(&beam, cx.process));
    settings.refuse_unsupported().await?;
    let protocol = settings.flag(atom!("proto_dist")).await.concat().join(" ");
    let tls = match &*protocol {
        "" | "inet_tcp" | "inet6_tcp" => None,
        "inet_tls" | "inet6_tls" => Some(settings.tls().await?),
        other => return Err(format!("-proto_dist {other} is not supported")),
    };
    let option = |key| options.get(key).map(TermRef::to_term);
    let switch = |key| option(key).and_then(|it| it.to::<bool>().ok());

    let has_long_name =
        option(atom!("name_domain")).is_none_or(|it| it.as_atom() == Some(atom!("longnames")));
    let given = option(atom!("name")).and_then(|it| it.as_atom()).ok_or("there is no name")?;
    let (alive, host) = given.as_str().split_once('@').unwrap_or((given.as_str(), ""));
    let host = if host.is_empty() { settings.host(has_long_name).await? } else { host.to_owned() };
    if !has_long_name && host.contains('.') {
        return Err(format!("the short name {given} has a dot in its host; use -name"));
    }
    // A node that leaves its name to the first that it dials makes one up.
    let is_nameless = alive == "undefined";
    let alive = match is_nameless {
        true => format!("{:X}", cx.process.pid().creation()),
        false => alive.to_owned(),
    };
    let name: NodeName = format!("{alive}@{host}").parse().map_err(|why| format!("{why}"))?;

    let listens = !is_nameless
        && switch(atom!("dist_listen")).unwrap_or(!settings.is_off(atom!("dist_listen")).await);
    let has_hidden_flag =
        !settings.flag(atom!("hidden")).await.is_empty() && !settings.is_off(atom!("hidden")).await;
    let ticktime = option(atom!("net_ticktime")).and_then(|it| it.to().ok());
    let ticktime =
        ticktime.or(settings.key(atom!("net_ticktime")).await).unwrap_or(DEFAULT_TICKTIME);
    let fixed_port = settings.fixed_port().await;
    let cookies = settings.flag(atom!("setcookie")).await;
    let connections = Connections {
        name,
        cookie: cookies
            .iter()
            .find_map(|it| if let [own] = &it[..] { Some(own.clone()) } else { None }),
        is_visible: listens && !switch(atom!("hidden")).unwrap_or(has_hidden_flag),
        listen: Some(settings.listen(protocol.starts_with("inet6"), fixed_port).await?)
            .filter(|_| listens),
        fixed_port,
        tls,
        starts_epmd: !settings.is_off(atom!("start_epmd")).await,
        ticktime: Duration::from_secs(ticktime.max(1)),
    };
    let others = cookies.iter().filter_map(|words| {
        let [node, cookie] = &words[..] else { return None };
        Some((Atom::new(node).ok()?, cookie.clone()))
    });
    Distribution::of(node).access.lock().cookies.extend(others);
    *Started::of(cx).how.lock() = Some(How { has_long_name, is_dynamic });
    let membership = (emulator.join)(node.clone(), connections).await?;
    announce_own(node, name, None);
    Ok(membership)
}

/// Spawns the child of the calling supervisor.
fn keep(cx: &Context<'_>, membership: Membership) -> Option<Pid> {
    let child = cx.process.spawner().link().spawn(local(async |p: Process<()>| {
        p.trap_exit(drop);
        p.receive().await;
        // A node that stops keeps its connections to the last.
        if !p.node().is_stopping() {
            let name = p.node().name();
            membership.await;
            announce_own(p.node(), name, Some(atom!("net_kernel_terminated")));
        }
        p.exit(Reason::SHUTDOWN).await
    }));
    let child = child.ok()?.pid()?;
    // As one of the kernel's processes, it is left alone by a stop until its supervisor's turn.
    cx.process.find(child)?.set_group_leader(cx.process.pcb.group_leader());
    Some(child)
}
