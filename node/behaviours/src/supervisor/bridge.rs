//! The supervisor bridge: how a Rust supervisor has a child that starts in OTP's way.
//!
//! A `start_link` function runs in the child's parent, and the child then obeys only that process.
//! A supervisor's mailbox is no place for bytecode to receive in. So a bridge runs the function, and
//! stays between the two: exit signals pass down through it, and the child's exit passes up.

use std::convert::identity;
use std::sync::Arc;

use trapline_builtins::functions::{Application, interpreter};
use trapline_runtime::internal::behaviours::{EncodedCall, Pcb, core, register, set_bound};
use trapline_runtime::{Arguments, Exit, Mfa, NameError, Node, Priority, Process, Reason};
use trapline_term::{Atom, Pid, Term, atom, atoms, etf};

use super::started::tell_supervisor;

/// Kills the child if its bridge ends first, as it does when the supervisor kills it.
struct KillOnDrop(Arc<Pcb>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.kill(Reason::KILLED);
    }
}

/// Runs a bridge in `p`, which exits as its child does. The options that it was spawned with are
/// meant for the child, and pass to it.
pub(super) async fn bridge<M, A: Arguments + Send + 'static, R>(
    p: Process<Term>,
    start: Mfa<M, A, R>,
) {
    let ended = match application_of(start, p.node()) {
        Ok(application) => run(&p, application).await.unwrap_or_else(identity),
        Err(reason) => reason,
    };
    p.exit(ended).await;
}

fn application_of<M, A: Arguments + Send + 'static, R>(
    start: Mfa<M, A, R>,
    node: &Node,
) -> Result<Application, Reason> {
    let EncodedCall { name: (module, function, _), args, .. } =
        EncodedCall::new(node, start).map_err(Reason::error)?;
    let [module, function] = [module, function].map(|name| Atom::new(&name).map_err(Reason::error));
    let args = etf::decode(&args.bytes, core(node).limits()).map_err(Reason::error)?;
    Application::new(module?, function?, args)
        .ok_or_else(|| Reason::error("a function takes at most 255 arguments"))
}

/// Gives the child's exit reason, or else why it didn't start.
async fn run(p: &Process<Term>, application: Application) -> Result<Reason, Reason> {
    let pcb = &p.pcb;
    // The function may register the child under this name itself.
    let name = pcb.read(|relations| relations.name).filter(|name| pcb.unregister(*name));
    let interpreter =
        interpreter(p.node()).ok_or_else(|| Reason::error("this node runs no bytecode"))?;
    p.trap_exit(|Exit { from, reason, .. }| {
        Term::tuple([atoms::EXIT.into(), from.into(), reason.into()])
    });
    let result = (application.start(interpreter, true).run)(Arc::clone(pcb)).await?;
    if result.as_atom() == Some(atom!("ignore")) {
        tell_supervisor(pcb, (atom!("ignored"), p.pid())).await;
        return Ok(Reason::NORMAL);
    }
    let child = started(result)?;
    let local = pcb.core().process(child).map(KillOnDrop);
    if let Some(KillOnDrop(child)) = &local {
        pass_on_options(pcb, child, name)?;
    }
    // A child that has linked itself and exited already has its real reason ahead of this link's.
    let _ = p.link(child).await;
    tell_supervisor(pcb, (atom!("adopted"), p.pid(), child)).await;
    let obeys = |from| from == pcb.core().pid(0) || pcb.read(|it| it.parent) == Some(from);
    loop {
        let message = p.receive().await;
        let Some(&[tag, from, reason]) = message.as_tuple() else { continue };
        let (from, reason) = (from.as_pid(), Reason::from(reason.to_term()));
        match from.filter(|_| tag == atoms::EXIT) {
            Some(from) if from == child => return Ok(reason),
            Some(from) if obeys(from) => p.send_exit(child, reason).await,
            _ => {}
        }
    }
}

/// The pid in a `start_link` function's result.
fn started(result: Term) -> Result<Pid, Reason> {
    let pid = match result.as_tuple() {
        Some(&[tag, pid] | &[tag, pid, _]) if tag == atoms::OK => pid.as_pid(),
        Some(&[tag, why]) if tag == atoms::ERROR => return Err(why.to_term().into()),
        _ => None,
    };
    pid.ok_or_else(|| Term::tuple([atom!("bad_return").into(), result]).into())
}

fn pass_on_options(bridge: &Arc<Pcb>, child: &Arc<Pcb>, name: Option<Atom>) -> Result<(), Reason> {
    if bridge.header.priority() != Priority::Normal {
        child.header.set_priority(bridge.header.priority());
    }
    bridge.mailbox().memory_limit().inspect(|&limit| child.mailbox().set_memory_limit(Some(limit)));
    bridge.mailbox().bound().inspect(|&bound| set_bound(child, Some(bound)));
    match name.map(|name| register(child, name)) {
        Some(Err(NameError::AlreadyNamed(has))) if Some(has) == name => Ok(()),
        Some(Err(error)) => Err(Reason::error(error)),
        Some(Ok(())) | None => Ok(()),
    }
}
