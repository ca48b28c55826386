//! A node's loaded modules.
//!
//! A module has a current version, which calls from other modules reach, and may have an old one
//! that processes still run. Code and literals are never freed, so no process, fun or trace can
//! point at what is gone. A purge only makes a version unreachable.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use trapline_term::heap::Raw;
use trapline_term::{Atom, TermRef, atom};

use super::code_path::CodePath;
use super::export::Exports;
use super::module::{Lambda, Module};
use super::module_lock::{ModuleLock, ModuleLocks};
use super::{PRELOADED, Settings, bif_table, is_preloaded};
use crate::file::Mfa;

/// The default of `outstanding_system_requests_limit`.
pub(super) const PURGE_BATCH: usize = 512;

pub(crate) struct CodeTable {
    pub(crate) exports: Exports,
    pub(crate) path: CodePath,
    /// How many processes a purge asks at a time. Never zero.
    pub(crate) purge_batch: AtomicUsize,
    pub(crate) modules: RwLock<HashMap<Atom, Versions>>,
    pub(crate) locks: Arc<ModuleLocks>,
    /// Whether it is for OTP's code server, or for `init` before that, to find modules.
    has_server: AtomicBool,
    /// The last version of each module whose `on_load` function has failed.
    pub(crate) failed_on_load: Mutex<HashMap<Atom, &'static Module>>,
    /// The versions whose `on_load` function Erlang code has undertaken to call.
    pub(crate) awaiting_on_load: Mutex<HashMap<Atom, &'static Module>>,
    /// The number of the service that a module must wait for, if any.
    service_of: fn(Atom) -> Option<usize>,
    /// The services that are up, and whose modules are [bound](Self::bound_name) as any other is.
    released: Mutex<Vec<usize>>,
    pub(crate) collect_always: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Versions {
    pub(crate) current: Option<&'static Module>,
    pub(crate) old: Option<&'static Module>,
}

impl CodeTable {
    pub(crate) fn new(
        Settings { path, otp_root, collect_always }: Settings,
        service_of: fn(Atom) -> Option<usize>,
    ) -> Self {
        let (exports, modules, locks, failed_on_load, released) = Default::default();
        Self {
            exports,
            path: CodePath::new(path, otp_root),
            purge_batch: PURGE_BATCH.into(),
            modules,
            locks,
            has_server: false.into(),
            failed_on_load,
            awaiting_on_load: Mutex::default(),
            service_of,
            released,
            collect_always,
        }
    }

    pub(crate) fn versions(&self, name: Atom) -> Versions {
        self.modules.read().get(&name).copied().unwrap_or_default()
    }

    pub(crate) fn hand_to_server(&self) {
        self.has_server.store(true, Relaxed);
    }

    /// Whether OTP's own code finds and loads modules. That takes its `error_handler`.
    pub(crate) fn is_served(&self) -> bool {
        self.has_server.load(Relaxed) && self.versions(atom!("error_handler")).current.is_some()
    }

    /// Whether a module counts as loaded from the start, though its file is read only when needed.
    /// Any with BIFs does, but for the libraries that a code server is there to load.
    pub(crate) fn is_built_in(&self, name: Atom) -> bool {
        is_preloaded(name)
            || bif_table::is_own_module(name)
            || bif_table::has_module(name) && !self.has_server.load(Relaxed)
    }

    pub(crate) fn is_loaded(&self, name: Atom) -> bool {
        self.versions(name).current.is_some() || self.is_built_in(name)
    }

    /// The name of each module that counts as loaded.
    pub(crate) fn loaded(&self) -> BTreeSet<Atom> {
        let built_in = bif_table::modules().filter(|&name| self.is_built_in(name));
        let preloaded = PRELOADED.into_iter().map(trapline_term::atom_from_literal);
        self.all_loaded().iter().map(|it| it.name).chain(built_in).chain(preloaded).collect()
    }

    /// The name that a module's functions are bound under for now.
    ///
    /// A module that waits for a service is loaded like any other, but is bound under a second name
    /// until the service is up. So each call into it goes to the resolver, which decides who must wait.
    pub(crate) fn bound_name(&self, module: Atom) -> Atom {
        let is_waiting =
            (self.service_of)(module).is_some_and(|it| !self.released.lock().contains(&it));
        is_waiting
            .then(|| Atom::new(&format!("{} (waiting)", module.as_str())).ok())
            .flatten()
            .unwrap_or(module)
    }

    /// Binds a service's modules under their own names. The second names stay, for calls on their way.
    pub(crate) fn release(&self, service: usize) {
        let modules = self.modules.write();
        for (&name, versions) in modules.iter() {
            if (self.service_of)(name) == Some(service) {
                self.exports.replace(name, None, versions.current);
            }
        }
        self.released.lock().push(service);
    }

    /// Whether any version of a module has been loaded.
    pub(crate) fn was_ever_loaded(&self, name: Atom) -> bool {
        self.modules.read().contains_key(&name)
    }

    /// Whether a module is loaded or on the code path. This looks at files. A code server's path is
    /// not known here, so with one any module may be there.
    pub(crate) fn may_have_module(&self, name: &str) -> bool {
        // This comes first, since making the table of BIFs is what turns their names into atoms.
        bif_table::modules().any(|module| module.as_str() == name)
            || Atom::existing(name).is_some_and(|name| self.versions(name).current.is_some())
            || self.is_served()
            || self.path.find(name).is_some()
    }

    /// Whether a function is a BIF or in a current version, even if its module waits for a service.
    pub(crate) fn has_function(
        &self,
        module: Atom,
        function: Atom,
        arity: impl TryInto<u8>,
    ) -> bool {
        let name = |arity| Mfa { module: self.bound_name(module), function, arity };
        arity.try_into().is_ok_and(|arity| self.exports.code(name(arity)).is_some())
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

    /// The current version of each module.
    pub(crate) fn all_loaded(&self) -> Vec<&'static Module> {
        self.modules.read().values().filter_map(|versions| versions.current).collect()
    }

    /// Makes a version current, or else notes that its `on_load` function has failed.
    pub(crate) fn finish_load(
        &self,
        lock: &ModuleLock,
        module: &'static Module,
        is_accepted: bool,
    ) {
        match (is_accepted, module.nifs.library()) {
            (true, _) => self.replace(lock, Some(module)),
            // Its functions stay bound to that library, so another try needs a new copy.
            (false, Some(library)) => library.unload(),
            (false, None) => drop(self.failed_on_load.lock().insert(lock.module, module)),
        }
    }

    /// Makes the current version of a module old, and `new` current.
    pub(crate) fn replace(&self, lock: &ModuleLock, new: Option<&'static Module>) {
        let mut modules = self.modules.write();
        let versions = modules.entry(lock.module).or_default();
        self.exports.replace(self.bound_name(lock.module), versions.current, new);
        *versions = Versions { old: versions.current.or(versions.old), current: new };
    }
}
