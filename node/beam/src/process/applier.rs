//! How Rust code calls bytecode: in a process of its own, for each call.

use std::sync::Arc;
use trapline_runtime::internal::beam::Running;

use crate::vm::Bytecode;
use tokio::sync::oneshot;
use trapline_builtins::functions::Application;
use trapline_runtime::internal::beam::Body;
use trapline_runtime::{Node, Reason, Spawnable};
use trapline_term::{Atom, Pid, Term};

use super::Entry;
use crate::vm::{Beam, ProcessContext};

#[derive(Clone)]
pub(crate) struct Applier {
    pub(crate) beam: Arc<Beam>,
    pub(crate) node: Node,
    pub(crate) group_leader: Option<Pid>,
}

impl Applier {
    pub(crate) fn new(beam: &Arc<Beam>, node: &Node) -> Self {
        Self { beam: Arc::clone(beam), node: node.clone(), group_leader: None }
    }

    /// One whose processes have the group leader of `process`.
    pub(crate) fn beside(beam: &Arc<Beam>, process: &ProcessContext) -> Self {
        Self { group_leader: process.group_leader(), ..Self::new(beam, process.node()) }
    }

    /// A process that makes a call, and ends as one that bytecode has spawned would. `set_up` is
    /// done to it before it runs.
    pub(crate) fn process<F: FnOnce(&ProcessContext)>(
        &self,
        module: Atom,
        function: Atom,
        args: Term,
        set_up: F,
    ) -> impl Spawnable<Term> + use<F> {
        let (initial_call, apply) = self.prepare(module, function, args);
        let body = move |process| -> Body {
            set_up(&process);
            let running = apply(process);
            Box::pin(async { running.await.err().unwrap_or(Reason::NORMAL) })
        };
        Bytecode { initial_call, body }
    }

    /// Calls a function in a new process, which starts at once. A failure is returned and not
    /// logged.
    pub(crate) fn call(
        &self,
        module: Atom,
        function: Atom,
        args: Term,
    ) -> impl Future<Output = Result<Term, Reason>> + use<> {
        let (initial_call, apply) = self.prepare(module, function, args);
        let (answer, answered) = oneshot::channel();
        let body = move |process: ProcessContext| -> Body {
            // A process would otherwise have its parent's.
            process.pcb.set_group_leader(None);
            let running = apply(process);
            Box::pin(async move {
                let _ = answer.send(running.await);
                Reason::NORMAL
            })
        };
        self.node.spawn(Bytecode { initial_call, body });
        async { answered.await.unwrap_or(Err(Reason::KILLED)) }
    }

    /// What the process shows, and what makes its code.
    fn prepare(
        &self,
        module: Atom,
        function: Atom,
        args: Term,
    ) -> ((Atom, Atom, u8), impl FnOnce(ProcessContext) -> Running + use<>) {
        let function = Entry::Function(module, function, args.as_ref()).initial_call();
        let (beam, leader) = (Arc::clone(&self.beam), self.group_leader);
        let apply = move |process: ProcessContext| -> Running {
            if let Some(leader) = leader {
                process.pcb.set_group_leader(Some(Arc::new(leader)));
            }
            Box::pin(super::apply(
                beam,
                process,
                Application { function, args, options: Term::nil() },
                true,
            ))
        };
        (function, apply)
    }
}
