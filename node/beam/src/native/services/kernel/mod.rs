//! The parts of OTP's kernel that run here as they are, each started when it is first wanted.
//!
//! | What wants it | What happens |
//! |---|---|
//! | A call into a module that relies on a [`Service`] | The caller waits until that is up |
//! | The name of one of the [servers] | It is spawned and registered at once |
//!
//! A service starts by running the very modules that wait for it. So those are *held*: they are loaded
//! and every call into them goes through [`admit`], which lets the service's own processes by. It
//! knows them by their group leader.

mod leader;
mod servers;
mod steps;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tokio::sync::SetOnce;
use trapline_runtime::internal::{core, defer};
use trapline_runtime::{Dest, Node, Reason};
use trapline_term::{Atom, Pid};

pub(crate) use self::servers::start_named;
use super::logger::SystemLogger;
use super::{Caller, user};
use crate::Beam;
use crate::native::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Application,
    Logger,
    Global,
    /// The application `elixir`.
    Elixir,
    /// Elixir's application `logger`.
    ElixirLogger,
}

impl Service {
    /// The service that a module relies on.
    pub(crate) fn of(module: Atom) -> Option<Self> {
        match module.as_str() {
            "application" | "application_controller" => Some(Self::Application),
            "logger" | "logger_config" => Some(Self::Logger),
            "global" => Some(Self::Global),
            "Elixir.Logger" => Some(Self::ElixirLogger),
            "elixir_config" => Some(Self::Elixir),
            name => name.starts_with("Elixir.").then_some(Self::Elixir),
        }
    }
}

/// A node's services.
pub(crate) struct Kernel {
    pub(crate) system_logger: SystemLogger,
    services: [Progress; 5],
    /// The group leader of the servers that belong to no service.
    leader: OnceLock<Pid>,
}

impl Default for Kernel {
    fn default() -> Self {
        // A peer can ask only for a name that is an atom here already.
        for name in servers::names() {
            trapline_term::atom_from_literal(name);
        }
        let (system_logger, services, leader) = Default::default();
        Self { system_logger, services, leader }
    }
}

#[derive(Default)]
struct Progress {
    has_begun: AtomicBool,
    leader: OnceLock<Pid>,
    /// The parent of its processes, once they have all started.
    keeper: SetOnce<Pid>,
    is_up: SetOnce<()>,
}

impl Kernel {
    fn progress(&self, service: Service) -> &Progress {
        &self.services[service as usize]
    }

    pub(super) fn is_up(&self, service: Service) -> bool {
        self.progress(service).is_up.initialized()
    }
}

/// Starts the service that `module` relies on, and waits for it unless it may be waiting for us.
pub(crate) async fn admit(cx: &mut Context<'_>, module: Atom) {
    let Some(service) = Service::of(module) else { return };
    let (beam, node) = (&cx.state.beam, cx.guest.node());
    let progress = beam.kernel.progress(service);
    if !progress.has_begun.swap(true, Relaxed) {
        let (tokio, starting) =
            (core(node).tokio().clone(), start(Caller::new(beam, node), service));
        defer(move || drop(tokio.spawn(starting)));
    }
    let is_part = cx.guest.group_leader().is_some_and(|leader| match service {
        // An application's group leader is its own, and it starts after those that it needs.
        Service::Elixir | Service::ElixirLogger => {
            leader.node() == cx.guest.pid().node() && leader != user(beam, node)
        }
        _ => progress.leader.get() == Some(&leader),
    });
    // The controller takes `user` as its group leader before it has finished starting.
    let is_controller = || holder(node, "application_controller") == Some(cx.guest.pid());
    if !(is_part || service == Service::Application && is_controller()) {
        progress.is_up.wait().await;
    }
}

/// If this fails, the modules are let go all the same, and calls into them fail in their own ways.
async fn start(mut caller: Caller, service: Service) {
    let beam = Arc::clone(&caller.beam);
    let progress = beam.kernel.progress(service);
    caller.group_leader = Some(*progress.leader.get_or_init(|| leader::start(&caller)));
    tokio::select! {
        _ = progress.keeper.wait() => {}
        ended = steps::take(&caller, service) => {
            if let Err(reason) = ended && !caller.node.is_stopping() {
                let reason = format!("{reason:.1000}");
                tracing::error!(?service, %reason, "cannot start a service");
            }
        }
    }
    beam.code.release(service);
    let _ = progress.is_up.set(());
}

/// Stops the applications, then the servers that they may use, and the logger last.
pub(crate) async fn stop(beam: Arc<Beam>, node: Node) {
    let keeper = |service| beam.kernel.progress(service).keeper.get().copied();
    end(&node, keeper(Service::Application), &["application_controller"]).await;
    for name in servers::names() {
        end(&node, holder(&node, name), &[name]).await;
    }
    end(&node, keeper(Service::Logger), &["logger_sup", "logger"]).await;
    // The stop then kills what these have led, such as `global`'s helpers.
    let leaders = beam.kernel.services.iter().map(|progress| &progress.leader);
    for &leader in leaders.chain([&beam.kernel.leader]).filter_map(OnceLock::get) {
        node.kill(leader).await;
        outlive(&node, leader).await;
    }
}

/// Unlike `whereis`, this starts nothing.
fn holder(node: &Node, name: &str) -> Option<Pid> {
    node.registered()
        .iter()
        .find(|taken| taken.as_str() == name)
        .and_then(|name| node.whereis(name))
}

/// Tells a process to shut down, and waits until the holders of `names` have.
async fn end(node: &Node, process: Option<Pid>, names: &[&str]) {
    let Some(process) = process else { return };
    node.send_exit(process, Reason::SHUTDOWN).await;
    for pid in names.iter().filter_map(|name| holder(node, name)) {
        outlive(node, pid).await;
    }
}

/// Waits until a process has exited.
async fn outlive(node: &Node, process: Pid) {
    let mailbox = node.local_mailbox();
    mailbox.monitor(Dest::Pid(process), drop).await;
    let _ = mailbox.receive().await;
}
