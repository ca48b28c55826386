//! Making modules current.
//!
//! Until OTP's code server runs, the loader also finds modules on the code path. Each change runs as a task of its own, so that it is carried through
//! even if the process that asked for it is killed, as a purge may do.

mod code_server;
mod on_load;
mod prepared;
mod purge;
mod requests;

use std::sync::Arc;

use tokio::sync::oneshot;
use trapline_builtins::blocking;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::{Atom, Binary, Pid, Term, atom};

pub(crate) use self::prepared::Prepared;
pub(crate) use self::purge::{Purge, runs};
use crate::error::{LoadError, Result};
use crate::vm::{Beam, Module, ModuleLock, Versions, is_preloaded, spawn_task};

/// Changes a node's code, on behalf of the process `caller` if there is one.
#[derive(Clone)]
pub(crate) struct Loader {
    pub(crate) beam: Arc<Beam>,
    pub(crate) node: Node,
    pub(crate) caller: Option<Pid>,
}

/// Where a module is to come from.
pub(crate) enum Source {
    /// The code path.
    Path(Atom),
    /// `file` is only for `code:which` to say.
    Bytes { module: Option<Atom>, file: Term, bytes: Binary },
}

/// Why modules were not loaded, each error after the index of its module in the request.
pub(crate) type Failures = Vec<(usize, LoadError)>;

/// What a load does about the versions that are there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    /// How to purge a module that has two versions already. With `None` the load fails.
    pub(crate) purge: Option<Purge>,
    pub(crate) replaces_sticky: bool,
}

impl Loader {
    /// A loader for the running process, if there is one.
    pub(crate) fn new(beam: Arc<Beam>, node: Node) -> Self {
        Self { beam, node, caller: Pcb::current().map(|process| process.pid()) }
    }

    /// The current version of a module, which is loaded from the code path if there is none.
    pub(crate) async fn ensure_loaded(&self, name: Atom) -> Result<&'static Module> {
        if let Some(module) = self.beam.code.versions(name).current {
            return Ok(module);
        }
        if self.beam.code.is_served() && !is_preloaded(name) {
            return self.ask_server(name).await;
        }
        let work = |loader: Self| async move {
            let lock = loader.lock(name).await?;
            match loader.beam.code.versions(name).current {
                Some(module) => Ok(module),
                None => loader.install(&lock, loader.prepare(Source::Path(name)).await?).await,
            }
        };
        self.in_task(work).await?
    }

    /// Loads all of several modules or none. A request that `allows_on_load` is for just one.
    pub(crate) async fn load_all(
        &self,
        sources: Vec<Source>,
        policy: Policy,
        allows_on_load: bool,
    ) -> Result<Vec<Atom>, Failures> {
        let work = move |loader: Self| async move {
            let modules = loader.prepare_all(sources, allows_on_load).await?;
            loader.install_all(modules, policy).await
        };
        self.in_task(work).await.map_err(|error| vec![(0, error)])?
    }

    /// Loads all of several prepared modules or none.
    pub(crate) async fn finish(
        &self,
        modules: Vec<Prepared>,
        policy: Policy,
    ) -> Result<Vec<Atom>, Failures> {
        let work = move |loader: Self| async move { loader.install_all(modules, policy).await };
        self.in_task(work).await.map_err(|error| vec![(0, error)])?
    }

    /// Makes the current version of a module old, and says whether there was one.
    pub(crate) async fn delete(&self, name: Atom) -> Result<bool> {
        let work = move |loader: Self| async move {
            let (lock, code) = (loader.lock(name).await?, &loader.beam.code);
            match code.versions(name) {
                Versions { old: Some(_), .. } => Err(LoadError::NotPurged(name)),
                Versions { current, .. } => {
                    Ok(current.inspect(|_| code.replace(&lock, None)).is_some())
                }
            }
        };
        self.in_task(work).await?
    }

    pub(super) async fn lock(&self, name: Atom) -> Result<ModuleLock> {
        self.beam.code.locks.acquire(name, |runner| Some(runner) == self.caller).await
    }

    pub(super) async fn in_task<F>(&self, work: impl FnOnce(Self) -> F) -> Result<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let ((sender, receiver), work) = (oneshot::channel(), work(self.clone()));
        spawn_task(&self.node, async { drop(sender.send(work.await)) });
        receiver.await.or(Err(LoadError::Stopped))
    }

    pub(crate) async fn prepare(&self, source: Source) -> Result<Prepared> {
        let beam = Arc::clone(&self.beam);
        blocking(move || Prepared::new(beam, source)).await
    }

    /// Prepares modules that are to be loaded together.
    async fn prepare_all(
        &self,
        sources: Vec<Source>,
        allows_on_load: bool,
    ) -> Result<Vec<Prepared>, Failures> {
        let (mut modules, mut failures) = (Vec::<Prepared>::new(), Vec::new());
        for (at, source) in sources.into_iter().enumerate() {
            let check_on_load = |prepared: Prepared| match prepared.has_on_load && !allows_on_load {
                true => Err(LoadError::OnLoadNotAllowed(prepared.name)),
                false => Ok(prepared),
            };
            match self.prepare(source).await.and_then(check_on_load) {
                Ok(module) if modules.iter().any(|other| other.name == module.name) => {
                    failures.push((at, LoadError::Duplicated(module.name)));
                }
                Ok(module) => modules.push(module),
                Err(error) => failures.push((at, error)),
            }
        }
        if failures.is_empty() { Ok(modules) } else { Err(failures) }
    }

    async fn install_all(
        &self,
        modules: Vec<Prepared>,
        policy: Policy,
    ) -> Result<Vec<Atom>, Failures> {
        let names: Vec<_> = modules.iter().map(|module| module.name).collect();
        let locks = self.lock_and_purge(&names, policy).await?;
        for ((at, lock), module) in locks.iter().enumerate().zip(modules) {
            self.install(lock, module).await.map_err(|error| vec![(at, error)])?;
        }
        Ok(names)
    }

    /// Locks the modules, and purges as `policy` allows, so that none has two versions.
    pub(super) async fn lock_and_purge(
        &self,
        names: &[Atom],
        policy: Policy,
    ) -> Result<Vec<ModuleLock>, Failures> {
        // Every loader locks modules in the order of their names, so that no two deadlock.
        let mut order: Vec<_> = names.iter().copied().enumerate().collect();
        order.sort_unstable_by_key(|&(_, name)| name);
        if let Some(&[_, (at, name)]) = order.windows(2).find(|pair| pair[0].1 == pair[1].1) {
            return Err(vec![(at, LoadError::Duplicated(name))]);
        }
        let (mut locks, mut failures) = (Vec::new(), Vec::new());
        for (at, name) in order {
            match self.lock(name).await {
                Ok(_) if !policy.replaces_sticky && self.is_sticky(name).await => {
                    failures.push((at, LoadError::Sticky(name)));
                }
                Ok(lock) => locks.push((at, lock)),
                Err(error) => failures.push((at, error)),
            }
        }
        if !failures.is_empty() {
            return Err(failures);
        }
        locks.sort_unstable_by_key(|(at, _)| *at);
        for (at, lock) in &locks {
            let Versions { current, old } = self.beam.code.versions(lock.module);
            let purged = match (current.and(old), policy.purge) {
                (Some(_), None) => Err(LoadError::NotPurged(lock.module)),
                (Some(_), Some(purge)) => self.purge_locked(lock, purge).await.map(drop),
                (None, _) => Ok(()),
            };
            failures.extend(purged.err().map(|error| (*at, error)));
        }
        let locks = locks.into_iter().map(|(_, lock)| lock);
        if failures.is_empty() { Ok(locks.collect()) } else { Err(failures) }
    }

    async fn install(&self, lock: &ModuleLock, prepared: Prepared) -> Result<&'static Module> {
        let module = prepared.keep()?;
        let outcome = self.run_on_load(lock, module).await;
        self.beam.code.finish_load(lock, module, outcome.is_ok());
        // A module that the server has asked for comes without a file.
        if outcome.is_ok() && !module.file.as_ref().is_nil() {
            self.tell_server(module);
        }
        outcome.map(|()| module)
    }
}

impl Source {
    /// The bytes of a file that has been read elsewhere.
    pub(crate) fn given(file: &str, bytes: Binary) -> Self {
        Self::Bytes {
            module: None,
            file: Term::charlist(if file.is_empty() { "given" } else { file }),
            bytes,
        }
    }

    /// The module that is wanted, what to call its file, and its bytes.
    pub(super) fn read(self, beam: &Beam) -> Result<(Option<Atom>, Term, Binary)> {
        let name = match self {
            Self::Bytes { module, file, bytes } => return Ok((module, file, bytes)),
            Self::Path(name) => name,
        };
        if is_preloaded(name) {
            let bytes = beam.code.path.preloaded(name).ok_or(LoadError::NotFound(name))?;
            return Ok((Some(name), atom!("preloaded").into(), bytes));
        }
        let path = beam.code.path.find(name.as_str()).ok_or(LoadError::NotFound(name))?;
        let absolute = std::path::absolute(&path);
        let file = Term::charlist(&absolute.as_ref().unwrap_or(&path).to_string_lossy());
        let bytes = std::fs::read(&path).map_err(|error| LoadError::Unreadable(path, error))?;
        Ok((Some(name), file, bytes.into()))
    }
}
