//! The functions that a NIF library may take over, and the call that loads it.

use std::sync::Arc;

use trapline_term::heap::Raw;
use trapline_term::{TermRef, atom};

use super::{Translator, find};
use crate::file::{File, Mfa, Opcode, SourceLine};
use crate::vm::Instruction::*;
use crate::vm::{Bif, Label, Reg, Src};

/// How many instructions [`Translator::start_nif`] emits.
const PROLOGUE: usize = 4;

pub(super) fn is_load_nif(function: Mfa) -> bool {
    function == Mfa { module: atom!("erlang"), function: atom!("load_nif"), arity: 2 }
}

/// For each function, whether it may be a NIF: if it is in the `-nifs` attribute, or if the module loads
/// a library and has no such attribute.
pub(super) fn candidates(file: &File) -> Vec<bool> {
    let functions = file.operations.split(|it| it.opcode == Opcode::func_info).skip(1);
    let mut declared: Vec<_> =
        functions.map(|code| code.iter().any(|it| it.opcode == Opcode::nif_start)).collect();
    if !declared.contains(&true) {
        declared.fill(file.imports.iter().copied().any(is_load_nif));
    }
    declared
}

impl Translator<'_> {
    /// Starts a [candidate](candidates) with the call of its NIF, and a loop for one that is dirty or reschedules
    /// itself. The process stays inside the module meanwhile, for a purge and a trace to see, and its
    /// heap is collected between the steps.
    pub(super) fn start_nif(&mut self) {
        let Some(&FunctionClause { function }) = self.out.code.last() else { return };
        let index = self.out.functions.len() - 1;
        if !self.may_be_nif[index] {
            return;
        }
        let (start, result) = (self.out.code.len(), Reg::x(0));
        let (resume, body) = (self.address_of(start + 1), self.address_of(start + PROLOGUE));
        // A NIF has no line in a trace, though the stub that it replaces has.
        let line = self.out.lines.last().map(|&(_, line)| line).unwrap_or_default();
        self.out.lines.extend([(start, SourceLine::default()), (start + PROLOGUE, line)]);
        self.emit(CallNif {
            nifs: Arc::clone(&self.nifs),
            index: index as u32,
            arity: function.arity,
            body,
        });
        self.emit(CallBif { bif: find("trapline", "resume_nif", 1), first: 0, fail: Label::NONE });
        self.emit(MatchCons { list: result, head: result, tail: Reg::x(1), fail: resume });
        self.emit(Return { frame: 0 });
        self.out.fusible_from = self.out.code.len();
    }

    /// The BIF for `erlang:load_nif/2`. It learns which version of which module calls it from a third
    /// argument, the address of the call.
    pub(super) fn load_nif(&mut self) -> &'static Bif {
        let here = TermRef::from_small(self.address_of(self.out.code.len()).0 as i64);
        self.emit(Load { value: Src(here.unwrap_or(TermRef::nil()).into()), dst: Reg::x(2) });
        find("trapline", "load_nif", 3)
    }
}
