//! Running a module's `on_load` function, in a process of its own. Until that has returned `ok`, the
//! version before stays current.

use std::sync::Arc;

use crate::vm::Bytecode;
use crate::vm::ProcessContext;
use tokio::sync::oneshot;
use trapline_builtins::functions::Application;
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::Body;
use trapline_term::{Atom, Term, atom, atoms};

use super::prepared::Prepared;
use super::{Failures, Loader, Policy};
use crate::error::{LoadError, Result};
use crate::process;
use crate::vm::{CodeTable, Module, ModuleLock};

impl CodeTable {
    /// The `on_load` function of the version that [awaits](Loader::await_on_load) it, as a fun.
    pub(crate) fn awaited_on_load(&self, name: Atom) -> Option<Term> {
        let module = *self.awaiting_on_load.lock().get(&name)?;
        Some(module.on_load.as_ref()?.template(module.md5))
    }
}

impl Loader {
    /// Leaves the call of a module's `on_load` function to Erlang code, as OTP's emulator does.
    pub(crate) async fn await_on_load(
        &self,
        module: Prepared,
        policy: Policy,
    ) -> Result<(), Failures> {
        let _lock = self.lock_and_purge(&[module.name], policy).await?;
        let module = module.keep().map_err(|error| vec![(0, error)])?;
        self.beam.code.awaiting_on_load.lock().insert(module.name, module);
        Ok(())
    }

    /// Ends what [`Loader::await_on_load`] began. `None` if it began nothing, or if the module has
    /// two versions by now.
    pub(crate) async fn end_on_load(
        &self,
        name: Atom,
        is_accepted: bool,
        policy: Policy,
    ) -> Option<()> {
        let lock = self.lock_and_purge(&[name], policy).await.ok()?.pop()?;
        let module = self.beam.code.awaiting_on_load.lock().remove(&name)?;
        self.beam.code.finish_load(&lock, module, is_accepted);
        Some(())
    }

    pub(super) async fn run_on_load(
        &self,
        lock: &ModuleLock,
        module: &'static Module,
    ) -> Result<()> {
        let Some(lambda) = &module.on_load else { return Ok(()) };
        let application = Application {
            function: (atom!("erlang"), atom!("apply"), 2),
            args: Term::list([lambda.template(module.md5), Term::nil()]),

            options: Term::nil(),
        };
        let (sender, receiver) = oneshot::channel();
        let body = |process: ProcessContext| -> Body {
            lock.set_on_load_process(process.pid());
            let running = process::apply(Arc::clone(&self.beam), process, application, true);
            Box::pin(async {
                drop(sender.send(running.await));
                Reason::NORMAL
            })
        };
        self.node
            .spawn(Bytecode { initial_call: (module.name, lambda.function.function, 0), body });
        let what = match receiver.await {
            Ok(Ok(result)) if result.as_atom() == Some(atoms::OK) => return Ok(()),
            Ok(Ok(result)) => format!("returned {result:.500}"),
            Ok(Err(reason)) => format!("failed with {reason:.500}"),
            Err(_) => "exited".to_owned(),
        };
        Err(LoadError::OnLoadFailed(module.name, what))
    }
}
