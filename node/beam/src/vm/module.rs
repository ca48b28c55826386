//! One version of a module, and finding it from an address in its code.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::RwLock;
use trapline_term::heap::{FunHead, Literal};
use trapline_term::{Atom, Pid, Term, atoms};

use super::instruction::{Instruction, Label};
use super::nif::Nifs;
use crate::file::{Definition, FunEntry, Mfa, SourceLine};

/// Every module that may have run on any node of this OS process, by the address of its code.
static BY_ADDRESS: RwLock<BTreeMap<Label, &'static Module>> = RwLock::new(BTreeMap::new());

pub(crate) struct Module {
    pub(crate) name: Atom,
    pub(crate) md5: [u8; 16],
    /// Labels point into this vector, so it never changes.
    pub(crate) code: Vec<Instruction>,
    pub(crate) exports: HashMap<Mfa, Label>,
    pub(crate) lambdas: Box<[Lambda]>,
    /// The function that decides whether this version becomes current.
    pub(crate) on_load: Option<Lambda>,
    pub(crate) nifs: Arc<Nifs>,
    /// Where it came from, as `code:which` says.
    pub(crate) file: Term,
    /// The functions, each after the index of its first instruction.
    pub(crate) functions: Vec<(usize, Mfa)>,
    /// The source lines, each after the index of the first instruction that comes from it.
    pub(crate) lines: Vec<(usize, SourceLine)>,
    pub(crate) sources: Vec<String>,
    pub(crate) records: Vec<Definition>,
    pub(crate) attributes: Term,
    pub(crate) compile_info: Term,
    /// What the instructions' constants point into.
    pub(crate) _constants: Vec<Literal>,
}

/// The code of a `fun ... end` expression. A fun that is made on this node holds its address.
pub(crate) struct Lambda {
    /// The function that holds the code. Its last arguments are the captured values.
    pub(crate) function: Mfa,
    pub(crate) index: u32,
    pub(crate) captured: u8,
    old_uniq: i32,
    code: AtomicUsize,
}

/// What an address stands for in a stack trace.
pub(crate) struct Location {
    pub(crate) function: Mfa,
    pub(crate) line: Option<(&'static str, u32)>,
}

impl Module {
    pub(crate) fn keep(self) -> &'static Self {
        let module = Box::leak(Box::new(self));
        BY_ADDRESS.write().insert(Label::of(module.code.as_ptr()), module);
        module
    }

    /// The module whose code may hold `address`: the last that starts at or before it.
    pub(crate) fn around(address: Label) -> Option<&'static Self> {
        Some(*BY_ADDRESS.read().range(..=address).next_back()?.1)
    }

    /// The number by which a fun names this version of its module.
    pub(crate) fn uniq(&self) -> u128 {
        u128::from_be_bytes(self.md5)
    }

    /// The index of the instruction at `address`, if that is in this module.
    pub(crate) fn index_of(&self, address: Label) -> Option<usize> {
        let offset = address.0.checked_sub(self.code.as_ptr().addr())?;
        Some(offset / size_of::<Instruction>()).filter(|&index| index < self.code.len())
    }
}

/// Where the instruction at `address` comes from, unless it is a BIF's.
pub(crate) fn locate(address: Label) -> Option<Location> {
    fn last_at<T: Copy>(table: &[(usize, T)], index: usize) -> Option<(usize, T)> {
        table[..table.partition_point(|(start, _)| *start <= index)].last().copied()
    }

    let module = Module::around(address)?;
    let index = module.index_of(address)?;
    let (start, function) = last_at(&module.functions, index)?;
    let source_line = last_at(&module.lines, index)
        .filter(|(at, source_line)| *at >= start && source_line.line > 0);
    let line = source_line
        .map(|(_, source_line)| (&*module.sources[source_line.source as usize], source_line.line));
    Some(Location { function, line })
}

impl Lambda {
    pub(crate) fn new(&FunEntry { function, index, captured, old_uniq, .. }: &FunEntry) -> Self {
        Self { function, index, captured, old_uniq, code: Label::NONE.0.into() }
    }

    /// A lambda for a function that is neither exported nor a fun's, such as that of `on_load`.
    pub(crate) fn of_function(function: Mfa, code: Label) -> Self {
        Self { function, index: u32::MAX, captured: 0, old_uniq: 0, code: code.0.into() }
    }

    /// The number of arguments that its funs are called with.
    #[inline(always)]
    pub(crate) fn arity(&self) -> u8 {
        self.function.arity - self.captured
    }

    /// Where its code is, or [`Label::NONE`] once its module has been purged.
    #[inline(always)]
    pub(crate) fn code(&self) -> Label {
        Label(self.code.load(Relaxed))
    }

    pub(crate) fn define(&self, code: Label) {
        self.code.store(code.0, Relaxed);
    }

    /// A fun of this code that has captured nothing yet.
    pub(crate) fn template(&self, md5: [u8; 16]) -> Term {
        let head = FunHead {
            module: self.function.module,
            arity: self.arity(),
            index: self.index,
            uniq: u128::from_be_bytes(md5),
            old_index: self.index.cast_signed(),
            old_uniq: self.old_uniq,
            creator: Pid::new(atoms::NONODE_NOHOST, 0, 0),
        };
        head.into_fun(std::ptr::from_ref(self).expose_provenance())
    }
}
