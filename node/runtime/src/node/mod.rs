//! Starting and stopping a node, and looking into it.

mod status;
mod stop;

pub use self::{status::*, stop::*};

use std::io;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Handle, Runtime};
use trapline_types::NodeName;

use crate::process::{Core, Node, Pcb, Settings, TimerEntry};
use crate::remote::Peers;
use crate::scheduler::{Schedulers, Watched, reductions, watch};
use crate::signal::Signals;

/// Starts a node's schedulers, on `tokio` or else on threads of its own.
///
/// Its own runtime has a spare worker, so that sockets and timers are served while every scheduler
/// is hogged.
pub fn start(name: NodeName, settings: Settings, tokio: Option<Handle>) -> io::Result<Node> {
    // Zero stands for any incarnation in Erlang's protocol.
    let creation = getrandom::u32().map_err(io::Error::other)?.max(1);
    let mut own_runtime = None;
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(settings.schedulers.get() + 1).thread_name("trapline").enable_all();
    let tokio = match tokio {
        Some(tokio) => tokio,
        None => own_runtime.insert(builder.build()?).handle().clone(),
    };
    let workers = own_runtime.as_ref().map_or(0, |runtime| runtime.metrics().num_workers());
    let node = launch(name, creation, settings, tokio, own_runtime, &|task| task);
    let core = Arc::clone(&node.core);
    let run = move || watch(&core, core.settings.release_memory, workers);
    let watchdog = std::thread::Builder::new().name("trapline-watchdog".into()).spawn(run);
    watchdog.inspect_err(|_| node.core.halt())?;
    Ok(node)
}

/// Starts a node that depends on neither the real clock nor chance.
///
/// So it has no watchdog, which would reorder work whenever the machine was slow, and it never
/// waits busily. Each task that runs its processes or their timers passes through `wrap`.
pub fn start_simulated(
    name: NodeName,
    creation: NonZeroU32,
    settings: Settings,
    tokio: Handle,
    wrap: &Wrap<'_>,
) -> Node {
    reductions::renew_task_budget();
    let settings = Settings { busy_wait: Duration::ZERO, ..settings };
    launch(name, creation.get(), settings, tokio, None, wrap)
}

type Wrap<'a> = dyn Fn(BoxFuture<'static, ()>) -> BoxFuture<'static, ()> + 'a;

/// Joins the layers into a node, and spawns its tasks.
fn launch(
    name: NodeName,
    creation: u32,
    settings: Settings,
    tokio: Handle,
    own_runtime: Option<Runtime>,
    wrap: &Wrap<'_>,
) -> Node {
    trapline_term::register_local_node(name.atom(), creation);
    let signals = Box::new(Signals(Box::new(Peers::default())));
    let node = Node::new(name, creation, settings, tokio.clone(), signals);
    let (core, stop, has_spare_worker) =
        (Arc::clone(&node.core), Stop::of(&node.core), own_runtime.is_some());
    *stop.own_runtime.lock() = own_runtime;
    stop.own(tokio.spawn(wrap(Box::pin(async move { core.timers.run(TimerEntry::fire).await }))));
    for index in 0..node.core.schedulers.all.len() {
        let core = Arc::clone(&node.core);
        let scheduler = async move { core.schedulers.run(index, has_spare_worker).await };
        stop.own(tokio.spawn(wrap(Box::pin(scheduler))));
    }
    tokio.spawn(halt_with_runtime(node.clone()));
    node
}

impl Watched for Core {
    type Task = Pcb;

    fn schedulers(&self) -> &Schedulers<Pcb> {
        &self.schedulers
    }

    fn report_hog(&self, id: u64, held: Duration) -> bool {
        let is_due = held >= self.settings.hog_warning;
        let Some(hog) = is_due.then(|| self.processes.get(id)).flatten() else { return is_due };
        self.counters.hogs.fetch_add(1, Relaxed);
        let advice = match hog.is_interpreted() {
            true => {
                "it is in a built-in, an exported Rust function or a garbage collection, so give \
                 that smaller terms, or raise hog_warning"
            }
            false => "make it preemptible, or use trapline::blocking",
        };
        let (pid, function) = (hog.pid(), hog.function());
        tracing::warn!(%pid, %function, ?held, "a process is hogging its scheduler; {advice}");
        true
    }
}
