//! The functions that modules call each other by. A call goes through its export's entry, so it
//! reaches whichever version is current.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use dashmap::DashMap;
use trapline_term::Atom;

use super::bif_table;
use super::instruction::Label;
use super::module::Module;
use crate::file::Mfa;

pub(crate) struct Export {
    pub(crate) name: Mfa,
    code: AtomicUsize,
}

impl Export {
    /// Where its code is, or [`Label::NONE`].
    #[inline(always)]
    pub(crate) fn code(&self) -> Label {
        Label(self.code.load(Acquire))
    }
}

#[derive(Default)]
pub(crate) struct Exports(DashMap<Mfa, Arc<Export>, foldhash::fast::FixedState>);

/// The code of a function whose module is not loaded: its BIF, or [`Label::NONE`].
fn bare(name: Mfa) -> Label {
    bif_table::entry(name).unwrap_or(Label::NONE)
}

impl Exports {
    /// The entry for a function, which is made if need be.
    pub(crate) fn entry(&self, name: Mfa) -> Arc<Export> {
        let fresh = || Arc::new(Export { name, code: bare(name).0.into() });
        Arc::clone(&self.0.entry(name).or_insert_with(fresh))
    }

    /// Where a function's code is, if it is loaded or a BIF.
    pub(crate) fn code(&self, name: Mfa) -> Option<Label> {
        self.code_cached(&mut None, name)
    }

    /// Like [`Exports::code`], with `last` as the caller's cache of the entry that it found before.
    #[inline]
    pub(crate) fn code_cached(&self, last: &mut Option<Arc<Export>>, name: Mfa) -> Option<Label> {
        if last.as_ref().is_none_or(|export| export.name != name) {
            *last = self.0.get(&name).as_deref().cloned();
        }
        let code = last.as_ref().map_or_else(|| bare(name), |export| export.code());
        (code != Label::NONE).then_some(code)
    }

    /// How many functions have an entry.
    #[cfg(test)]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Drops the entries that no code links to, as a module leaves them that was never loaded.
    pub(crate) fn forget_unused(&self) {
        self.0
            .retain(|&name, export| Arc::get_mut(export).is_none_or(|it| it.code() != bare(name)));
    }

    /// Points the exports of `module` from the `old` version to the `new`. A function that both
    /// versions have is never undefined in between.
    pub(crate) fn replace(&self, module: Atom, old: Option<&Module>, new: Option<&Module>) {
        for (&name, code) in new.iter().flat_map(|module| &module.exports) {
            self.entry(Mfa { module, ..name }).code.store(code.0, Release);
        }
        for &name in old.iter().flat_map(|module| module.exports.keys()) {
            if new.is_none_or(|module| !module.exports.contains_key(&name)) {
                self.entry(Mfa { module, ..name }).code.store(bare(name).0, Release);
            }
        }
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
