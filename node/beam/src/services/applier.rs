//! How a service calls bytecode: in a process of its own, for each call.

use std::sync::Arc;

use tokio::sync::oneshot;
use trapline_runtime::internal::{Application, Body, Bytecode};
use trapline_runtime::{Node, Reason, Spawnable};
use trapline_term::{Atom, Pid, Term};

use crate::process::{self, Entry};
use crate::vm::Beam;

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

    /// A process that makes a call, and ends as one that bytecode has spawned would.
    pub(crate) fn process(
        &self,
        module: Atom,
        function: Atom,
        args: Term,
    ) -> impl Spawnable<Term> + use<> {
        let beam = Arc::clone(&self.beam);
        let application = self.application(module, function, args);
        let initial_call = initial_call(&application);
        let body = move |guest| -> Body {
            let running = process::apply(beam, guest, application);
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
        let beam = Arc::clone(&self.beam);
        let application = self.application(module, function, args);
        let initial_call = initial_call(&application);
        let (answer, answered) = oneshot::channel();
        let body = move |guest| -> Body {
            Box::pin(async move {
                let _ = answer.send(process::apply(beam, guest, application).await);
                Reason::NORMAL
            })
        };
        self.node.spawn(Bytecode { initial_call, body });
        async { answered.await.unwrap_or(Err(Reason::KILLED)) }
    }

    fn application(&self, module: Atom, function: Atom, args: Term) -> Application {
        Application {
            module,
            function,
            args,
            group_leader: self.group_leader,
            options: Term::nil(),
            wants_result: true,
        }
    }
}

fn initial_call(Application { module, function, args, .. }: &Application) -> (Atom, Atom, u8) {
    Entry::Function(*module, *function, args.as_ref()).initial_call()
}
