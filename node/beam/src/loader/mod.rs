//! Making modules current.
//!
//! There is no code server. Each change runs as a task of its own, so that it is carried through
//! even if the process that asked for it is killed, as a purge may do.

mod on_load;
mod prepared;
mod purge;
mod requests;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::oneshot;
use trapline_runtime::{Node, blocking, internal};
use trapline_term::{Atom, Binary, Pid, Term, atom};

pub(crate) use self::prepared::Prepared;
pub(crate) use self::purge::{Purge, runs};
use crate::error::{LoadError, Result};
use crate::vm::{Beam, Module, ModuleLock, Versions, spawn_task};

/// Changes a node's code for someone.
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
    File(Atom, PathBuf),
    /// `file` is only for `code:which` to say.
    Bytes {
        module: Option<Atom>,
        file: Term,
        bytes: Binary,
    },
}

/// What has kept several modules from loading, by the place of each in the request.
pub(crate) type Failures = Vec<(usize, LoadError)>;

/// What a load does about the versions that are there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    /// What to do if a module has two versions already. Without this, it fails.
    pub(crate) purge: Option<Purge>,
    pub(crate) replaces_sticky: bool,
    /// Whether it fails, rather than wait, while another version's `on_load` function runs.
    pub(crate) is_impatient: bool,
}

impl Loader {
    /// A loader for the running process, if there is one.
    pub(crate) fn new(beam: Arc<Beam>, node: Node) -> Self {
        Self { beam, node, caller: internal::Owner::current().map(|process| process.pid()) }
    }

    /// The current version of a module, which is loaded from the code path if there is none.
    pub(crate) async fn ensure_loaded(&self, name: Atom) -> Result<&'static Module> {
        if let Some(module) = self.beam.code.versions(name).current {
            return Ok(module);
        }
        let work = |loader: Self| async move {
            let turn = loader.turn(name).await?;
            match loader.beam.code.versions(name).current {
                Some(module) => Ok(module),
                None => loader.install(&turn, loader.prepare(Source::Path(name)).await?).await,
            }
        };
        self.detach(work).await?
    }

    /// Loads a new version of a module.
    pub(crate) async fn load(&self, source: Source, policy: Policy) -> Result<Atom> {
        let loaded = self.load_all(vec![source], policy, true).await;
        loaded.map(|names| names[0]).map_err(|mut failures| failures.swap_remove(0).1)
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
        self.detach(work).await.map_err(|error| vec![(0, error)])?
    }

    /// Loads all of several prepared modules or none.
    pub(crate) async fn finish(
        &self,
        modules: Vec<Prepared>,
        policy: Policy,
    ) -> Result<Vec<Atom>, Failures> {
        let work = move |loader: Self| async move { loader.install_all(modules, policy).await };
        self.detach(work).await.map_err(|error| vec![(0, error)])?
    }

    /// Makes the current version of a module old, and says whether there was one.
    pub(crate) async fn delete(&self, name: Atom) -> Result<bool> {
        let work = move |loader: Self| async move {
            let (turn, code) = (loader.turn(name).await?, &loader.beam.code);
            match code.versions(name) {
                Versions { old: Some(_), .. } => Err(LoadError::NotPurged(name)),
                Versions { current, .. } => {
                    Ok(current.inspect(|_| code.replace(&turn, None)).is_some())
                }
            }
        };
        self.detach(work).await?
    }

    pub(super) async fn turn(&self, name: Atom) -> Result<ModuleLock> {
        self.beam.code.turns.take(name, |runner| Some(runner) == self.caller).await
    }

    pub(super) async fn detach<F>(&self, work: impl FnOnce(Self) -> F) -> Result<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let ((tell, told), work) = (oneshot::channel(), work(self.clone()));
        spawn_task(&self.node, async { drop(tell.send(work.await)) });
        told.await.or(Err(LoadError::Stopped))
    }

    pub(crate) async fn prepare(&self, source: Source) -> Result<Prepared> {
        let beam = Arc::clone(&self.beam);
        blocking(move || Prepared::new(beam, source)).await
    }

    /// Prepares modules that are to be loaded together.
    pub(crate) async fn prepare_all(
        &self,
        sources: Vec<Source>,
        allows_on_load: bool,
    ) -> Result<Vec<Prepared>, Failures> {
        let (mut modules, mut failures) = (Vec::<Prepared>::new(), Vec::new());
        for (at, source) in sources.into_iter().enumerate() {
            let admit = |prepared: Prepared| match prepared.has_on_load && !allows_on_load {
                true => Err(LoadError::OnLoadNotAllowed(prepared.name)),
                false => Ok(prepared),
            };
            match self.prepare(source).await.and_then(admit) {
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
        let turns = self.make_room(&names, policy).await?;
        for ((at, turn), module) in turns.iter().enumerate().zip(modules) {
            self.install(turn, module).await.map_err(|error| vec![(at, error)])?;
        }
        Ok(names)
    }

    /// Takes the modules' turns, and sees to it that none has two versions.
    pub(super) async fn make_room(
        &self,
        names: &[Atom],
        policy: Policy,
    ) -> Result<Vec<ModuleLock>, Failures> {
        // Everybody takes turns in the same order, so that no two wait for each other.
        let mut order: Vec<_> = names.iter().copied().enumerate().collect();
        order.sort_unstable_by_key(|&(_, name)| name);
        if let Some(&[_, (at, name)]) = order.windows(2).find(|pair| pair[0].1 == pair[1].1) {
            return Err(vec![(at, LoadError::Duplicated(name))]);
        }
        let (mut turns, mut failures) = (Vec::new(), Vec::new());
        for (at, name) in order {
            let beam = Arc::clone(&self.beam);
            let is_sticky = move || beam.code.is_sticky(name);
            let gives_up = |runner| policy.is_impatient || Some(runner) == self.caller;
            match self.beam.code.turns.take(name, gives_up).await {
                Ok(_) if !policy.replaces_sticky && blocking(is_sticky).await => {
                    failures.push((at, LoadError::Sticky(name)));
                }
                Ok(turn) => turns.push((at, turn)),
                Err(error) => failures.push((at, error)),
            }
        }
        if !failures.is_empty() {
            return Err(failures);
        }
        turns.sort_unstable_by_key(|(at, _)| *at);
        for (at, turn) in &turns {
            let Versions { current, old } = self.beam.code.versions(turn.module);
            let purged = match (current.and(old), policy.purge) {
                (Some(_), None) => Err(LoadError::NotPurged(turn.module)),
                (Some(_), Some(purge)) => self.purge_in(turn, purge).await.map(drop),
                (None, _) => Ok(()),
            };
            failures.extend(purged.err().map(|error| (*at, error)));
        }
        let turns = turns.into_iter().map(|(_, turn)| turn);
        if failures.is_empty() { Ok(turns.collect()) } else { Err(failures) }
    }

    async fn install(&self, turn: &ModuleLock, prepared: Prepared) -> Result<&'static Module> {
        let module = prepared.keep()?;
        let outcome = self.run_on_load(turn, module).await;
        self.beam.code.conclude(turn, module, outcome.is_ok());
        outcome.map(|()| module)
    }
}

impl Source {
    /// The bytes of a file that has been read elsewhere.
    pub(crate) fn given(file: &str, bytes: Binary) -> Self {
        Self::Bytes { module: None, file: Term::charlist(file), bytes }
    }

    /// The module that is wanted, what to call its file, and its bytes.
    pub(super) fn read(self, beam: &Beam) -> Result<(Option<Atom>, Term, Binary)> {
        let (name, path) = match self {
            Self::Bytes { module, file, bytes } => return Ok((module, file, bytes)),
            Self::File(name, path) => (name, path),
            Self::Path(name) => {
                (name, beam.code.path.find(name.as_str()).ok_or(LoadError::NotFound(name))?)
            }
        };
        let file = match beam.code.path.is_preloaded(&path) {
            true => atom!("preloaded").into(),
            false => {
                let absolute = std::path::absolute(&path);
                Term::charlist(&absolute.as_ref().unwrap_or(&path).to_string_lossy())
            }
        };
        let bytes = std::fs::read(&path).map_err(|error| LoadError::Unreadable(path, error))?;
        Ok((Some(name), file, bytes.into()))
    }
}
