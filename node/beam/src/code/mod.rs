//! A node's loaded modules.
//!
//! A module has a current version, which calls from other modules reach, and may have an old one
//! that processes still run. Code and literals are never freed, so no process, fun or trace can
//! point at what is gone. A purge only makes a version unreachable.

mod export;
mod module;
mod path;

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use trapline_runtime::blocking;
use trapline_term::heap::Raw;
use trapline_term::{Atom, TermRef};

pub(crate) use self::export::{Export, Exports, Mfa};
pub(crate) use self::module::{Lambda, Location, Module, locate};
use self::path::CodePath;
use crate::error::{LoadError, Result};
use crate::file::File;
use crate::{Beam, Settings, native, translate};

pub(crate) struct Code {
    pub(crate) exports: Exports,
    pub(crate) path: CodePath,
    modules: RwLock<HashMap<Atom, Versions>>,
    collect_always: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Versions {
    pub(crate) current: Option<&'static Module>,
    pub(crate) old: Option<&'static Module>,
}

impl Code {
    pub(crate) fn new(Settings { path, otp_root, collect_always }: Settings) -> Self {
        let (exports, modules) = Default::default();
        Self { exports, path: CodePath::new(path, otp_root), modules, collect_always }
    }

    pub(crate) fn versions(&self, name: Atom) -> Versions {
        self.modules.read().get(&name).copied().unwrap_or_default()
    }

    pub(crate) fn has_module(&self, name: &str) -> bool {
        let is_known = |name| native::has_module(name) || self.versions(name).current.is_some();
        Atom::existing(name).is_some_and(is_known) || self.path.find(name).is_some()
    }

    /// The code of a fun that has come from elsewhere, if its version of its module is here.
    pub(crate) fn lambda_of(&self, fun: TermRef<'_>) -> Option<&'static Lambda> {
        let (head, captured) = (fun.fun_head()?, fun.fun_code()?.1.len());
        let Versions { current, old } = self.versions(head.module);
        let module = current.into_iter().chain(old).find(|module| module.uniq() == head.uniq)?;
        let lambda = module.lambdas.iter().find(|lambda| lambda.index == head.index)?;
        // A peer can put anything in a fun.
        (lambda.arity() == head.arity && usize::from(lambda.captured) == captured).then_some(lambda)
    }

    /// Reads and links a module, which nothing can call yet.
    pub(crate) fn prepare(&self, bytes: &[u8]) -> Result<Module> {
        translate::module(File::parse(bytes)?, &self.exports, self.collect_always)
    }

    fn make_current(&self, versions: &mut Versions, module: Module) -> &'static Module {
        let module = module.keep();
        self.exports.replace(versions.current, Some(module));
        *versions = Versions { old: versions.current.or(versions.old), current: Some(module) };
        module
    }
}

impl Beam {
    /// The current version of a module, which is loaded from the code path if there is none.
    pub(crate) async fn ensure_loaded(self: &Arc<Self>, name: Atom) -> Result<&'static Module> {
        if let Some(module) = self.code.versions(name).current {
            return Ok(module);
        }
        let beam = Arc::clone(self);
        let module = blocking(move || {
            let path = beam.code.path.find(name.as_str()).ok_or(LoadError::NotFound(name))?;
            let bytes = std::fs::read(&path).map_err(|error| LoadError::Unreadable(path, error))?;
            beam.code.prepare(&bytes)
        });
        let module = module.await?;
        if module.name != name {
            return Err(LoadError::WrongModule { wanted: name, found: module.name });
        }
        // Another process may have loaded it meanwhile.
        let mut modules = self.code.modules.write();
        let versions = modules.entry(name).or_default();
        Ok(versions.current.unwrap_or_else(|| self.code.make_current(versions, module)))
    }
}
