//! A module that is linked and not loaded. If it never is, it leaves only its atoms behind.

use std::sync::Arc;

use parking_lot::Mutex;
use trapline_term::{Atom, Term};

use super::Source;
use crate::error::{LoadError, Result, malformed};
use crate::translate;
use crate::vm::{Beam, Module};

/// A linked module. Its clones share the code, which only one of them can load.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub(crate) name: Atom,
    pub(crate) has_on_load: bool,
    /// What `code:which` is to say.
    pub(crate) file: Term,
    /// About how many bytes its code takes.
    pub(crate) bytes: usize,
    linked: Arc<Linked>,
}

struct Linked {
    beam: Arc<Beam>,
    module: Mutex<Option<Module>>,
}

impl Prepared {
    /// Reads and links a module. This blocks.
    pub(super) fn new(beam: Arc<Beam>, source: Source) -> Result<Self> {
        let (wanted, file, bytes) = source.read(&beam)?;
        let module = translate::module(&bytes, &beam.code.exports, beam.code.collect_always)
            .inspect_err(|_| beam.code.exports.forget_unused())?;
        let (name, has_on_load) = (module.name, module.on_load.is_some());
        let bytes = size_of_val(&*module.code);
        let linked = Arc::new(Linked { beam, module: Mutex::new(Some(module)) });
        match wanted {
            Some(wanted) if wanted != name => Err(LoadError::WrongModule { wanted, found: name }),
            _ => Ok(Self { name, has_on_load, file, bytes, linked }),
        }
    }

    pub(crate) fn is_used(&self) -> bool {
        self.linked.module.lock().is_none()
    }

    /// Leaks the code, so that it may run. From then on its funs and literals may be anywhere, so
    /// it stays even if its `on_load` function fails. Another try with the same file uses that copy
    /// again.
    pub(super) fn keep(self) -> Result<&'static Module> {
        let mut linked = self.linked.module.lock();
        let md5 = linked.as_ref().map(|module| module.md5);
        let failed_on_load = self.linked.beam.code.failed_on_load.lock().remove(&self.name);
        let same = failed_on_load.filter(|it| Some(it.md5) == md5 && it.file == self.file);
        let module = same.or_else(|| Some(Module { file: self.file, ..linked.take()? }.keep()));
        module.ok_or_else(|| malformed("the prepared code has been loaded already"))
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().take() {
            drop(module);
            self.beam.code.exports.forget_unused();
        }
    }
}
