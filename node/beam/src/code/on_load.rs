//! Running a module's `on_load` function, in a process of its own. Until that has returned `ok`, the
//! version before stays current.

use std::sync::Arc;

use tokio::sync::oneshot;
use trapline_runtime::Reason;
use trapline_runtime::internal::{Application, Body, Bytecode, Guest};
use trapline_term::{Term, atom, atoms};

use super::{Loader, Module, Turn};
use crate::error::{LoadError, Result};
use crate::process;

impl Loader {
    pub(super) async fn run_on_load(&self, turn: &Turn, module: &'static Module) -> Result<()> {
        let Some(lambda) = &module.on_load else { return Ok(()) };
        let application = Application {
            module: atom!("erlang"),
            function: atom!("apply"),
            args: Term::list([lambda.template(module.md5), Term::nil()]),
            group_leader: None,
            options: Term::nil(),
            wants_result: true,
        };
        let (tell, told) = oneshot::channel();
        let body = |guest: Guest| -> Body {
            turn.awaits(guest.pid());
            let running = process::apply(Arc::clone(&self.beam), guest, application);
            Box::pin(async {
                drop(tell.send(running.await));
                Reason::NORMAL
            })
        };
        self.node
            .spawn(Bytecode { initial_call: (module.name, lambda.function.function, 0), body });
        let what = match told.await {
            Ok(Ok(result)) if result.as_atom() == Some(atoms::OK) => return Ok(()),
            Ok(Ok(result)) => format!("returned {result:.500}"),
            Ok(Err(reason)) => format!("failed with {reason:.500}"),
            Err(_) => "exited".to_owned(),
        };
        Err(LoadError::OnLoadFailed(module.name, what))
    }
}
