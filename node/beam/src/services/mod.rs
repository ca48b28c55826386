//! OTP's kernel, which `init` boots as it does on OTP's emulator.
//!
//! Under `erl` that is the first thing that happens. Any other node starts each [`Service`] only when
//! it is wanted, so a small program doesn't wait for the boot, and one in Rust never has it.
//!
//! | What wants it | What happens |
//! |---|---|
//! | A call into a module that relies on it | The caller waits until it is up |
//! | A name that it registers | The lookup or the [signal](relay) waits |
//!
//! A service starts by running the very modules that wait for it. So until it is up, every call
//! into those goes through [`await_service`], which lets the service's own processes by.

mod boot;
mod emulator;
mod global;
mod io;
mod relay;
pub(crate) mod signals;
mod system_logger;
pub(crate) mod terminal;

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{Pcb, core};
use trapline_term::{Atom, Pid, Term, atom};

pub(crate) use self::boot::{boot, stop, stop_node};
pub use self::emulator::{Break, Connections, Emulator, Join, Membership};
pub(crate) use self::relay::relay;
use self::system_logger::SystemLogger;
pub(crate) use crate::process::Applier;
use crate::vm::{Beam, Context, spawn_task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    /// `init` and the application `kernel`. The others need it.
    Kernel,
    /// `global`. It is apart from the kernel since it connects nodes, and has them boot.
    Global,
    /// The application `elixir`.
    Elixir,
    /// Elixir's application `logger`.
    ElixirLogger,
}

impl Service {
    const ALL: [Self; 4] = [Self::Kernel, Self::Global, Self::Elixir, Self::ElixirLogger];

    /// The service that a module relies on, other than by the name of a process.
    pub(crate) fn of(module: Atom) -> Option<Self> {
        match module.as_str() {
            "application"
            | "application_controller"
            | "code"
            | "erl_prim_loader"
            | "inet_db"
            | "init"
            | "logger"
            | "logger_config"
            | "os" => Some(Self::Kernel),
            "global" | "global_group" => Some(Self::Global),
            "Elixir.Logger" => Some(Self::ElixirLogger),
            "elixir_config" => Some(Self::Elixir),
            name => name.starts_with("Elixir.").then_some(Self::Elixir),
        }
    }
}

/// The names that programs know, each with the service that registers it.
const NAMES: [(&str, Service); 17] = [
    ("application_controller", Service::Kernel),
    ("code_server", Service::Kernel),
    ("erl_prim_loader", Service::Kernel),
    ("erl_signal_server", Service::Kernel),
    ("file_server_2", Service::Kernel),
    ("global_group", Service::Global),
    ("global_name_server", Service::Global),
    ("inet_db", Service::Kernel),
    ("init", Service::Kernel),
    ("kernel_refc", Service::Kernel),
    ("kernel_safe_sup", Service::Kernel),
    ("kernel_sup", Service::Kernel),
    ("logger", Service::Kernel),
    ("logger_proxy", Service::Kernel),
    ("logger_sup", Service::Kernel),
    ("rex", Service::Kernel),
    ("standard_error", Service::Kernel),
];

/// A node's services.
pub(crate) struct Kernel {
    pub(crate) system_logger: SystemLogger,
    /// The pid or port that `seq_trace` reports to. No process has a token, so it is sent nothing.
    pub(crate) sequential_tracer: Mutex<Option<Term>>,
    /// Set if the node runs as `erl`.
    pub(crate) emulator: OnceLock<Emulator>,
    pub(crate) init: OnceLock<Pid>,
    /// What `init:stop` was given.
    stop_status: OnceLock<Term>,
    services: [Startup; Service::ALL.len()],
    relays: Mutex<HashMap<Atom, Pid>>,
}

impl Default for Kernel {
    fn default() -> Self {
        // A peer can ask only for a name that is an atom here already.
        for (name, _) in NAMES {
            trapline_term::atom_from_literal(name);
        }
        let (system_logger, sequential_tracer, emulator, init, stop_status, services, relays) =
            Default::default();
        Self { system_logger, sequential_tracer, emulator, init, stop_status, services, relays }
    }
}

#[derive(Default)]
struct Startup {
    has_begun: AtomicBool,
    is_up: SetOnce<()>,
}

impl Beam {
    pub(crate) fn kernel(&self) -> &Kernel {
        let services: &dyn Any = &*self.services;
        services.downcast_ref().expect("a node's services are a Kernel")
    }

    /// Lets everyone into a service's modules.
    fn release(&self, service: Service) {
        self.code.release(service as usize);
        let _ = self.kernel().startup(service).is_up.set(());
    }
}

impl Kernel {
    fn startup(&self, service: Service) -> &Startup {
        &self.services[service as usize]
    }

    pub(crate) fn is_up(&self, service: Service) -> bool {
        self.startup(service).is_up.initialized()
    }
}

/// The group leader of the processes that have been given none.
pub(crate) fn user(beam: &Arc<Beam>, node: &Node) -> Pid {
    let kernel = beam.kernel();
    kernel.emulator.get().and(kernel.init.get().copied()).unwrap_or_else(|| io::user(beam, node))
}

/// The service that must be up before `name` is taken to be free.
pub(crate) fn service_named(beam: &Beam, name: Atom) -> Option<Service> {
    let is_awaited = |service| !beam.kernel().is_up(service);
    Service::ALL[..2].iter().copied().any(is_awaited).then_some(())?;
    let (_, service) = NAMES.into_iter().find(|&(known, _)| known == name.as_str())?;
    (is_awaited(service) && beam.code.path.has_otp()).then_some(service)
}

/// Starts a service, unless that has begun. The result is set when it is up.
pub(crate) fn begin<'a>(beam: &'a Arc<Beam>, node: &Node, service: Service) -> &'a SetOnce<()> {
    if service != Service::Kernel {
        begin(beam, node, Service::Kernel);
    }
    if !beam.kernel().startup(service).has_begun.swap(true, Relaxed) {
        spawn_task(node, start(Applier::new(beam, node), service));
    }
    &beam.kernel().startup(service).is_up
}

/// Starts a service, and waits until it is up, unless the calling process is part of its start.
pub(crate) async fn await_service(cx: &mut Context<'_>, service: Service) {
    let is_up = begin(&cx.state.beam, cx.process.node(), service);
    if !is_part(cx, service) {
        is_up.wait().await;
    }
}

/// Whether the calling process has a part in starting a service.
pub(crate) fn is_part(cx: &Context<'_>, service: Service) -> bool {
    let (beam, own) = (&cx.state.beam, cx.process.pid());
    // The controller takes `user` as its group leader before the boot is over.
    let is_controller =
        |pid| holder(cx.process.node(), atom!("application_controller")) == Some(pid);
    is_led_by_part(beam, &cx.process.pcb, service)
        || is_controller(own)
        || cx.state.attributes.parent(own).is_some_and(is_controller)
}

/// The kernel's processes are led by `init`, or by the master that is spawned between that and
/// `kernel_sup`. Each later application has a master of its own, and starts after those that it needs.
fn is_led_by_part(beam: &Arc<Beam>, process: &Pcb, service: Service) -> bool {
    let (Some(init), Some(leader)) = (beam.kernel().init.get(), process.group_leader()) else {
        return false;
    };
    let last = match service {
        Service::Kernel | Service::Global => holder(process.node(), atom!("kernel_sup")),
        Service::Elixir | Service::ElixirLogger => None,
    };
    leader.node() == init.node()
        && (init.id()..=last.map_or(u64::MAX, |it| it.id())).contains(&leader.id())
}

/// Starts a service. If that fails, its modules are released all the same, and calls into them fail
/// in their own ways.
async fn start(applier: Applier, service: Service) {
    let beam = Arc::clone(&applier.beam);
    if let Err(reason) = boot::start(applier, service).await {
        tracing::error!(?service, reason = %format!("{reason:.1000}"), "cannot start a service");
    }
    beam.release(service);
}

/// The process that is registered as `name`. Unlike `whereis`, this starts no service.
fn holder(node: &Node, name: Atom) -> Option<Pid> {
    core(node).processes.holder(name).map(|process| process.pid())
}
