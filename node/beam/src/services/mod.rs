//! The node's services: its I/O servers, and the parts of OTP's kernel that run here as they are.
//! No kernel is booted, and each part starts when it is first wanted.
//!
//! | What wants it | What happens |
//! |---|---|
//! | A call into a module that relies on a [`Service`] | The caller waits until that is up |
//! | The name of one of the [servers] | It is spawned and registered at once |
//! | A name that a service registers | The service starts, and the lookup or the [signal](relay) waits |
//!
//! A service starts by running the very modules that wait for it. So until it is up, every call
//! into those goes through [`await_service`], which lets the service's own processes by. It knows
//! them by their group leader.

mod applier;
mod boot;
mod global;
mod group_leader;
mod io;
mod relay;
mod servers;
mod system_logger;

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::timeout;
use trapline_runtime::internal::beam::SHUTDOWN_TIME;
use trapline_runtime::{Dest, Node, Reason};
use trapline_term::{Atom, Pid, Term, atom};

pub(crate) use self::applier::Applier;
pub(crate) use self::io::user;
use self::system_logger::SystemLogger;
use crate::vm::{Beam, Context, spawn_task};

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
    /// The pid or port that `seq_trace` reports to. No process has a token, so it is sent nothing.
    pub(crate) sequential_tracer: Mutex<Option<Term>>,
    services: [Startup; 5],
    /// The group leader of the servers that belong to no service.
    leader: OnceLock<Pid>,
    relays: Mutex<HashMap<Atom, Pid>>,
}

impl Default for Kernel {
    fn default() -> Self {
        // A peer can ask only for a name that is an atom here already.
        for name in servers::names().chain(relay::names()) {
            trapline_term::atom_from_literal(name);
        }
        let (system_logger, sequential_tracer, services, leader, relays) = Default::default();
        Self { system_logger, sequential_tracer, services, leader, relays }
    }
}

#[derive(Default)]
struct Startup {
    has_begun: AtomicBool,
    leader: OnceLock<Pid>,
    /// The parent of its processes, once they have all started.
    parent: SetOnce<Pid>,
    is_up: SetOnce<()>,
}

impl Beam {
    pub(crate) fn kernel(&self) -> &Kernel {
        let services: &dyn Any = &*self.services;
        services.downcast_ref().expect("a node's services are a Kernel")
    }
}

impl Kernel {
    /// Says that a service is up, with `parent` above its processes. `None` if that has been said.
    pub(crate) fn set_parent(&self, service: Service, parent: Pid) -> Option<()> {
        self.startup(service).parent.set(parent).ok()
    }

    fn startup(&self, service: Service) -> &Startup {
        &self.services[service as usize]
    }

    pub(crate) fn is_up(&self, service: Service) -> bool {
        self.startup(service).is_up.initialized()
    }
}

/// Starts whatever is to have `name`. Gives the process that stands in for it, if it is not
/// registered at once.
pub(crate) fn start_named(beam: &Arc<Beam>, node: &Node, name: Atom) -> Option<Pid> {
    servers::start(beam, node, name);
    relay::relay(beam, node, name)
}

/// The service that bytecode must wait for before it takes `name` to be free.
pub(crate) fn service_named(beam: &Beam, name: Atom) -> Option<Service> {
    // Only bytecode can mean OTP's by `logger`: a Rust program may have its own.
    relay::awaited(beam, if name == atom!("logger") { "logger_sup" } else { name.as_str() })
}

fn begin(beam: &Arc<Beam>, node: &Node, service: Service) {
    if !beam.kernel().startup(service).has_begun.swap(true, Relaxed) {
        spawn_task(node, start(Applier::new(beam, node), service));
    }
}

/// Starts a service, and waits until it is up, unless the calling process is part of its start.
pub(crate) async fn await_service(cx: &mut Context<'_>, service: Service) {
    let (beam, node) = (&cx.state.beam, cx.process.node());
    let startup = beam.kernel().startup(service);
    begin(beam, node, service);
    let is_part = cx.process.group_leader().is_some_and(|leader| match service {
        // An application's group leader is its own, and it starts after those that it needs.
        Service::Elixir | Service::ElixirLogger => {
            leader.node() == cx.process.pid().node() && leader != user(beam, node)
        }
        _ => startup.leader.get() == Some(&leader),
    });
    // The controller takes `user` as its group leader before it has finished starting.
    let is_controller = || holder(node, "application_controller") == Some(cx.process.pid());
    if !(is_part || service == Service::Application && is_controller()) {
        startup.is_up.wait().await;
    }
}

/// Starts a service. If that fails, its modules are released all the same, and calls into them fail
/// in their own ways.
async fn start(mut applier: Applier, service: Service) {
    let beam = Arc::clone(&applier.beam);
    let startup = beam.kernel().startup(service);
    applier.group_leader = Some(*startup.leader.get_or_init(|| group_leader::start(&applier)));
    tokio::select! {
        _ = startup.parent.wait() => {}
        ended = boot::run(&applier, service) => {
            if let Err(reason) = ended && !applier.node.is_stopping() {
                let reason = format!("{reason:.1000}");
                tracing::error!(?service, %reason, "cannot start a service");
            }
        }
    }
    if service == Service::Global {
        global::synchronise(&applier).await;
    }
    beam.code.release(service as usize);
    let _ = startup.is_up.set(());
}

/// Stops the applications, then the servers that they may use, and the logger last.
pub(crate) async fn stop(beam: Arc<Beam>, node: Node) {
    let parent = |service| beam.kernel().startup(service).parent.get().copied();
    end(&node, parent(Service::Application), &["application_controller"]).await;
    for name in servers::names() {
        // A supervisor's children have shutdown times of their own.
        let time = if servers::is_supervisor(name) { Duration::MAX } else { SHUTDOWN_TIME };
        let _ = timeout(time, end(&node, holder(&node, name), &[name])).await;
    }
    end(&node, parent(Service::Logger), &["logger_sup", "logger"]).await;
    // Once these leaders are gone, the node's stop kills the processes that they led, such as
    // `global`'s helpers.
    let leaders = beam.kernel().services.iter().map(|startup| &startup.leader);
    for &leader in leaders.chain([&beam.kernel().leader]).filter_map(OnceLock::get) {
        node.kill(leader).await;
        await_exit(&node, leader).await;
    }
}

/// The process that is registered as `name`. Unlike `whereis`, this starts no server.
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
        await_exit(node, pid).await;
    }
}

/// Waits until a process has exited.
async fn await_exit(node: &Node, process: Pid) {
    let mailbox = node.local_mailbox();
    mailbox.monitor(Dest::Pid(process), drop).await;
    let _ = mailbox.receive().await;
}
