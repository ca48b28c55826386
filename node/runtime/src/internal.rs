//! What the other crates of the workspace build on. Users of `trapline` don't see it.

use std::any::{Any, TypeId};
use std::sync::Arc;

use trapline_term::Atom;

pub use crate::address::asking_priority;
pub use crate::address::duty::gen_call;
use crate::address::route::Place;
pub use crate::function::{ProcessFunction, list_functions};
pub use crate::guest::{
    Application, Birth, Bytecode, Contact, Guest, Interpreter, ModuleFile, MonitorOptions, Peeked,
    Presence, Question, Resident, SavePointer, Unalias, ask, expect_function, load_modules,
    plug_in, set_schedulers_online,
};
pub use crate::node::{
    Core, HaltFlush, Outlet, Progress, SHUTDOWN_TIME, STALL_TIMEOUT, Settings, Vitals, crash,
    exit_status, halt, name_from_peer, set_exit_status, start, start_simulated, vitals,
};
pub use crate::process::Body;
use crate::process::monitor::{Notice, Watch, Watched};
pub use crate::process::owner::{Exiting, Notifier, Owner, Resource};
pub use crate::process::ranking::{Measure, Summary, Surveyor, rank};
pub use crate::process::task::reading_mailbox;
pub use crate::remote::leader::send_group_leader;
pub use crate::remote::net_kernel::ping;
pub use crate::remote::requests::{RemoteSpawn, SpawnReplies};
pub use crate::remote::signal::{
    Payload, Piece, Refusal, Room, Signal, SpawnRefusal, SpawnRequest, Target,
};
pub use crate::remote::watching::{Connection, Subscription};
pub use crate::remote::{Flow, Network, Peer, PeerVitals, Traffic};
pub use crate::scheduler::SchedulerVitals;
pub use crate::server::{
    Desk, Envelope, Fault, Kept, Revocable, Starts, System, Weight, ask_unencoded, guard, keep,
    server_addr, take_back,
};
pub use crate::trap::{Step, Trap, Trapping, as_trap};
use crate::{Addr, Dest, Down, Monitor, Node, NodeName, Process, Reason, SendFailure, Spawnable};

/// Charging work to the running process.
pub mod reductions {
    pub use crate::scheduler::reductions::{
        BYTES_PER_REDUCTION, Checkpoint, preempt, remain, spend, tick,
    };
}

/// Runs `errand` when the scheduler's turn ends, or now outside a process. This is how a process
/// wakes or spawns a tokio task.
pub fn defer(errand: impl FnOnce() + Send + 'static) {
    crate::scheduler::slice::defer(errand);
}

/// The inside of a node.
pub fn core(node: &Node) -> &Arc<Core> {
    &node.core
}

/// The node that an address sends through.
pub fn node_of<M>(addr: &Addr<M>) -> &Node {
    addr.node()
}

/// The exit reason of a process that has panicked with `panic`.
pub fn panic_reason(panic: &(dyn Any + Send)) -> Reason {
    Reason::from_panic(panic)
}

/// Sends bytes that are meant to be in the external term format. Nobody looks at them until the
/// receiver does.
pub async fn send_encoded(node: &Node, to: Dest, bytes: Vec<u8>) -> Result<(), SendFailure> {
    /// No process has this as its message type, so it always goes through the encoder.
    struct Verbatim(Vec<u8>);

    let addr = Addr::routed(
        node,
        to,
        Some(|Verbatim(bytes), limits| match bytes.len() {
            size if size <= limits.max_size => Ok((bytes.clone(), Default::default())),
            _ => Err(trapline_term::EncodeError::TooLarge { limit: limits.max_size }),
        }),
    );
    addr.send(Verbatim(bytes)).checked().await.map_err(|error| error.failure)
}

/// Whether `dest` would be on this node, whether or not there is such a process.
pub fn is_here(node: &Node, dest: Dest) -> bool {
    matches!(node.core.locate(dest), Place::Here(_))
}

/// Creates a process and shows it to `admit` before it runs. If that fails, it never does.
pub fn spawn_if<M: Send + 'static, E>(
    node: &Node,
    code: impl Spawnable<M>,
    admit: impl FnOnce(&Addr<M>) -> Result<(), E>,
) -> Result<Addr<M>, E> {
    let child = node.create(code.origin(), TypeId::of::<M>);
    let process = Process::new(Arc::clone(&child), code.codec());
    let addr = process.addr();
    admit(&addr).inspect_err(|_| child.finish(None, Reason::NORMAL))?;
    child.launch(code.into_body(process));
    Ok(addr)
}

/// Monitors a name on another node, if that is connected. This neither connects nor waits.
pub fn monitor_if_connected<M: Send + 'static>(
    Process { pcb, .. }: &Process<M>,
    name: Atom,
    node: NodeName,
    map: impl FnOnce(Down) -> M + Send + 'static,
) -> Option<Monitor> {
    let peer =
        pcb.core().peers.get(node.atom()).filter(|peer| peer.is_up() && !pcb.is_exiting())?;
    let (serial, to) = (pcb.next_serial(), Target::Name(name));
    let monitor = Monitor(pcb.reference(serial));
    let notice = Notice::down(monitor, Dest::NameOn(name, node), map);
    pcb.watch(serial, Watch { target: Watched::Remote(Arc::clone(&peer), to), notice });
    peer.post(pcb.lane(), Signal::Monitor { from: pcb.pid(), to, reference: monitor.0 });
    Some(monitor)
}
