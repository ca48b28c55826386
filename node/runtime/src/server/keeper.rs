//! How a Rust supervisor has a child that starts in OTP's way.
//!
//! A `start_link` function runs in the child's parent, and the child then obeys only that process.
//! A supervisor's mailbox is no place for bytecode to receive in. So a *keeper* runs the function,
//! and stays between the two: exit signals pass down through it, and the child's exit passes up.

use std::convert::identity;
use std::sync::Arc;

use trapline_term::{Atom, Pid, Term, atom, atoms, etf};

use super::parent::tell_supervisor;
use crate::function::encode_arguments;
use crate::guest::{self, Application, Guest};
use crate::mailbox::reader::Codec;
use crate::node::Core;
use crate::process::Pcb;
use crate::{Arguments, Mfa, NameError, Priority, Process, Reason};

/// Kills the child if its keeper ends first, as it does when the supervisor kills it.
struct Kept(Arc<Pcb>);

impl Drop for Kept {
    fn drop(&mut self) {
        self.0.kill(Reason::KILLED);
    }
}

/// Runs a keeper in `p`, which exits as its child does. The options that it was spawned with are
/// meant for the child, and pass to it.
pub async fn keep<M, A: Arguments, R>(p: Process<Term>, start: Mfa<M, A, R>) {
    let keeper = Guest(p);
    let ended = match application_of(start, keeper.pcb.core()) {
        Ok(application) => run(&keeper, application).await.unwrap_or_else(identity),
        Err(reason) => reason,
    };
    keeper.exit(ended).await;
}

fn application_of<M, A: Arguments, R>(
    start: Mfa<M, A, R>,
    core: &Core,
) -> Result<Application, Reason> {
    let args = encode_arguments(&start.args, core).map_err(Reason::error)?;
    Ok(Application {
        module: Atom::new(&start.module).map_err(Reason::error)?,
        function: Atom::new(&start.function).map_err(Reason::error)?,
        args: etf::decode(&args.bytes, core.limits()).map_err(Reason::error)?,
        group_leader: None,
        options: Term::nil(),
        wants_result: true,
    })
}

/// Gives the child's exit reason, or else why it didn't start.
async fn run(keeper: &Guest, application: Application) -> Result<Reason, Reason> {
    let pcb = &keeper.pcb;
    // The function may register the child under this name itself.
    let name = pcb.ties().and_then(|ties| ties.peek()?.name).filter(|name| pcb.unregister(*name));
    let interpreter = guest::interpreter(keeper.node());
    let interpreter = interpreter.ok_or_else(|| Reason::error("this node runs no bytecode"))?;
    keeper.set_trap_exit(true);
    let runner = Guest(Process::new(Arc::clone(pcb), Some(Codec::both_ways())));
    let result = interpreter.apply(runner, application).await?;
    if result.as_atom() == Some(atom!("ignore")) {
        tell_supervisor(pcb, (atom!("ignored"), keeper.pid())).await;
        return Ok(Reason::NORMAL);
    }
    let child = started(result)?;

    let kept = pcb.core().process(child).map(Kept);
    if let Some(Kept(child)) = &kept {
        pass_on_options(pcb, child, name)?;
    }
    // One that has linked itself and exited already has its real reason ahead of this one's.
    let _ = keeper.link(child).await;
    tell_supervisor(pcb, (atom!("adopted"), keeper.pid(), child)).await;
    loop {
        let message = keeper.receive().await;
        let Some(&[tag, from, reason]) = message.as_tuple() else { continue };
        let (from, reason) = (from.as_pid(), Reason::from(reason.to_term()));
        match from.filter(|_| tag == atoms::EXIT) {
            Some(from) if from == child => return Ok(reason),
            Some(from) if pcb.obeys(from) => keeper.send_exit(child, reason).await,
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

fn pass_on_options(keeper: &Pcb, child: &Arc<Pcb>, name: Option<Atom>) -> Result<(), Reason> {
    if keeper.priority() != Priority::Normal {
        child.set_priority(keeper.priority());
    }
    if let limit @ Some(_) = keeper.inbox.memory_limit() {
        child.inbox.set_memory_limit(limit);
    }
    if let bound @ Some(_) = keeper.inbox.bound() {
        child.set_bound(bound);
    }
    match name.map(|name| child.register(name)) {
        Some(Err(NameError::AlreadyNamed(has))) if Some(has) == name => Ok(()),
        Some(Err(error)) => Err(Reason::error(error)),
        Some(Ok(())) | None => Ok(()),
    }
}

impl Pcb {
    /// Whether `other` is this process's parent, or its node.
    fn obeys(&self, other: Pid) -> bool {
        other == self.core().pid(0)
            || self.ties().and_then(|ties| ties.peek()?.parent) == Some(other)
    }
}
