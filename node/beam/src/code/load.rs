//! Making modules current.
//!
//! There is no code server. Each change runs as a task of its own, so that it is carried through
//! even if the process that asked for it is killed, as a purge may do.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::oneshot;
use trapline_runtime::{Node, blocking, internal};
use trapline_term::{Atom, Binary, Pid, Term, atom};

use super::{Module, Purge, Turn};
use crate::Beam;
use crate::error::{LoadError, Result};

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

/// A module that is linked and not loaded. If it never is, it leaves only its atoms behind.
struct Prepared {
    beam: Arc<Beam>,
    module: Option<Module>,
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

    /// Loads a new version of a module. `purge` is what to do about an old one.
    pub(crate) async fn load(&self, source: Source, purge: Option<Purge>) -> Result<Atom> {
        let loaded = self.load_all(vec![source], purge, true).await;
        loaded.map(|names| names[0]).map_err(|mut failures| failures.swap_remove(0).1)
    }

    /// Loads all of several modules or none. A request that `allows_on_load` is for just one.
    pub(crate) async fn load_all(
        &self,
        sources: Vec<Source>,
        purge: Option<Purge>,
        allows_on_load: bool,
    ) -> Result<Vec<Atom>, Failures> {
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let work = move |loader: Self| async move {
            let modules = loader.prepare_all(sources, allows_on_load).await?;
            let names: Vec<_> = modules.iter().map(|it| it.module().name).collect();
            let turns = loader.make_room(&names, purge).await?;
            for ((at, turn), module) in turns.iter().enumerate().zip(modules) {
                loader.install(turn, module).await.map_err(|error| vec![(at, error)])?;
            }
            Ok(names)
        };
        self.detach(work).await.map_err(|error| vec![(0, error)])?
    }

    /// Says whether modules are fit to be loaded together.
    pub(crate) async fn check_all(&self, sources: Vec<Source>) -> Result<(), Failures> {
        self.prepare_all(sources, false).await.map(drop)
    }

    /// Makes the current version of a module old, and says whether there was one.
    pub(crate) async fn delete(&self, name: Atom) -> Result<bool> {
        let turn = self.turn(name).await?;
        let versions = self.beam.code.versions(name);
        if versions.old.is_some() {
            return Err(LoadError::NotPurged(name));
        }
        Ok(versions.current.inspect(|_| self.beam.code.replace(&turn, None)).is_some())
    }

    pub(super) async fn turn(&self, name: Atom) -> Result<Turn> {
        self.beam.code.turns.take(name, self.caller).await
    }

    pub(super) async fn detach<F>(&self, work: impl FnOnce(Self) -> F) -> Result<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let ((tell, told), work) = (oneshot::channel(), work(self.clone()));
        let tokio = internal::core(&self.node).tokio().clone();
        internal::defer(move || drop(tokio.spawn(async { drop(tell.send(work.await)) })));
        told.await.or(Err(LoadError::Stopped))
    }

    async fn prepare(&self, source: Source) -> Result<Prepared> {
        let beam = Arc::clone(&self.beam);
        blocking(move || Prepared::new(beam, source)).await
    }

    async fn prepare_all(
        &self,
        sources: Vec<Source>,
        allows_on_load: bool,
    ) -> Result<Vec<Prepared>, Failures> {
        let (mut modules, mut failures) = (Vec::<Prepared>::new(), Vec::new());
        for (at, source) in sources.into_iter().enumerate() {
            let admit = |prepared: Prepared| match prepared.module() {
                &Module { name, .. } if modules.iter().any(|it| it.module().name == name) => {
                    Err(LoadError::Duplicated(name))
                }
                Module { name, on_load: Some(_), .. } if !allows_on_load => {
                    Err(LoadError::OnLoadNotAllowed(*name))
                }
                _ => Ok(prepared),
            };
            match self.prepare(source).await.and_then(admit) {
                Ok(module) => modules.push(module),
                Err(error) => failures.push((at, error)),
            }
        }
        if failures.is_empty() { Ok(modules) } else { Err(failures) }
    }

    /// Takes the modules' turns, and sees to it that none has an old version.
    async fn make_room(&self, names: &[Atom], purge: Option<Purge>) -> Result<Vec<Turn>, Failures> {
        // Everybody takes turns in the same order, so that no two wait for each other.
        let mut order: Vec<_> = names.iter().copied().enumerate().collect();
        order.sort_unstable_by_key(|&(_, name)| name);
        let (mut turns, mut failures) = (Vec::new(), Vec::new());
        for (at, name) in order {
            let beam = Arc::clone(&self.beam);
            match self.turn(name).await {
                Ok(_) if blocking(move || beam.code.is_sticky(name)).await => {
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
            let purged = match (self.beam.code.versions(turn.module).old, purge) {
                (Some(_), None) => Err(LoadError::NotPurged(turn.module)),
                (Some(_), Some(purge)) => self.purge_in(turn, purge).await.map(drop),
                (None, _) => Ok(()),
            };
            failures.extend(purged.err().map(|error| (*at, error)));
        }
        let turns = turns.into_iter().map(|(_, turn)| turn);
        if failures.is_empty() { Ok(turns.collect()) } else { Err(failures) }
    }

    async fn install(&self, turn: &Turn, prepared: Prepared) -> Result<&'static Module> {
        // Once any of it has run, its funs and literals may be anywhere. So it is kept even if its
        // `on_load` function fails, but only once however often that is tried.
        let (code, new) = (&self.beam.code, prepared.module());
        let declined = code.declined.lock().remove(&turn.module);
        let same = declined.filter(|it| it.md5 == new.md5 && it.file == new.file);
        let module = same.unwrap_or_else(|| prepared.keep());
        if let Err(error) = self.run_on_load(turn, module).await {
            code.declined.lock().insert(turn.module, module);
            return Err(error);
        }
        code.replace(turn, Some(module));
        Ok(module)
    }
}

impl Prepared {
    /// This reads files.
    fn new(beam: Arc<Beam>, source: Source) -> Result<Self> {
        let (wanted, file, bytes) = source.read(&beam)?;
        let module =
            beam.code.prepare(&bytes).inspect_err(|_| beam.code.exports.forget_unused())?;
        let found = module.name;
        let prepared = Self { beam, module: Some(Module { file, ..module }) };
        match wanted {
            Some(wanted) if wanted != found => Err(LoadError::WrongModule { wanted, found }),
            _ => Ok(prepared),
        }
    }

    fn module(&self) -> &Module {
        self.module.as_ref().expect("it is there until it is kept")
    }

    fn keep(mut self) -> &'static Module {
        self.module.take().expect("it is there until it is kept").keep()
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            drop(module);
            self.beam.code.exports.forget_unused();
        }
    }
}

impl Source {
    /// The bytes of a file that has been read elsewhere.
    pub(crate) fn given(file: &str, bytes: Binary) -> Self {
        Self::Bytes { module: None, file: Term::charlist(file), bytes }
    }

    /// The module that is wanted, what to call its file, and its bytes.
    fn read(self, beam: &Beam) -> Result<(Option<Atom>, Term, Binary)> {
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
