//! Working beside OTP's code server, once that runs.

use std::task::Poll;

use trapline_builtins::blocking;
use trapline_builtins::ets::raw::{CallingProcess, RawTable, Store};
use trapline_runtime::internal::beam::core;
use trapline_term::{Atom, Term, atom};

use super::{Loader, Source};
use crate::error::{LoadError, Result};
use crate::process::Applier;
use crate::vm::Module;

impl Loader {
    /// Has the code server load a module from its path.
    pub(super) async fn ask_server(&self, name: Atom) -> Result<&'static Module> {
        let code = &self.beam.code;
        let function = match code.is_built_in(name) {
            true => atom!("load_file"),
            false => atom!("ensure_loaded"),
        };
        let caller = self.caller.and_then(|pid| core(&self.node).process(pid));
        let group_leader = caller.and_then(|it| it.group_leader().as_deref().copied());
        let applier = Applier { group_leader, ..Applier::new(&self.beam, &self.node) };
        let args = Term::list([name.into()]);
        let answer = applier.call(atom!("code"), function, args.clone()).await;
        let why = answer.ok().and_then(|answer| answer.as_tuple()?.last()?.as_atom());
        if why == Some(atom!("badfile")) {
            // The server keeps only that atom of why the file was refused.
            let found = applier.call(atom!("code"), atom!("get_object_code"), args).await;
            if let Some(bytes) = found.ok().and_then(|it| it.as_tuple()?.get(1)?.to_binary()) {
                self.prepare(Source::Bytes { module: Some(name), file: Term::nil(), bytes })
                    .await?;
            }
        }
        code.versions(name).current.ok_or(match why {
            None => LoadError::Stopped,
            Some(why) if matches!(why.as_str(), "nofile" | "embedded") => LoadError::NotFound(name),
            Some(why) => LoadError::Refused(name, why),
        })
    }

    /// Tells the code server of a module that it has not loaded itself, for `code:which` and its like.
    pub(crate) fn tell_server(&self, module: &Module) {
        let row = Term::tuple([module.name.into(), module.file.clone()]);
        self.with_table(|store| store.insert(row));
    }

    /// Whether a module may not be replaced.
    pub(super) async fn is_sticky(&self, name: Atom) -> bool {
        let key = Term::tuple([atom!("sticky").into(), name.into()]);
        let beam = self.beam.clone();
        beam.code.is_loaded(name)
            && match self.with_table(|store| store.member(key.as_ref())) {
                Some(is_sticky) => is_sticky,
                None => blocking(move || beam.code.path.is_basic(name.as_str())).await,
            }
    }

    /// Uses the server's table of modules as its owner. The server has no request for this.
    fn with_table<T>(&self, work: impl FnOnce(&mut Store) -> T) -> Option<T> {
        let name = atom!("code_server");
        let table = RawTable::with_name(&self.node, name).filter(|_| self.beam.code.is_served())?;
        let owner = CallingProcess { pid: self.node.whereis(name), node: self.node.name().atom() };
        // Only a long insert makes a table busy, and the server's are done by the end of the boot.
        if let Poll::Ready(done) = table.try_write(owner, work) { done.ok() } else { None }
    }
}
