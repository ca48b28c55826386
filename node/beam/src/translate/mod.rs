//! From the compiler's generic operations to the interpreter's instructions.
//!
//! A module is translated twice. The first pass finds where each label is, and the second, which
//! knows where the code will lie, makes the instructions that are kept.

mod bits;
mod calls;
mod data;
mod flow;
mod fuse;
mod guards;
mod listing;
mod nifs;
mod operands;
mod records;

use std::sync::Arc;

use foldhash::HashMap;
use trapline_term::heap::Literal;
use trapline_term::{Term, atom_from_literal};

pub use self::listing::Listing;
use crate::error::{LoadError, Result, malformed};
use crate::file::{File, Mfa, Opcode, Operand, Operation, SourceLine};
use crate::vm::{Bif, Exports, Instruction, Label, Lambda, Module, Nifs, bif_table};

/// Reads a `.beam` file and links it to the functions in `exports`, whether or not they are defined
/// yet. Nothing can call the module so far.
pub(crate) fn module(bytes: &[u8], exports: &Exports, collect_always: bool) -> Result<Module> {
    let file = File::parse(bytes)?;
    let lambdas: Box<[_]> = file.funs.iter().map(Lambda::new).collect();
    let templates = lambdas.iter().map(|lambda| Literal::new(lambda.template(file.md5).as_ref()));
    let mut translator = Translator {
        file: &file,
        exports,
        collect_always,
        appends_in_place: file.operations.iter().any(bits::starts_zip),
        nifs: Arc::default(),
        may_be_nif: nifs::candidates(&file),
        literals: file.literals.iter().map(|literal| Literal::new(literal.as_ref())).collect(),
        templates: templates.collect(),
        constants: HashMap::default(),
        labels: HashMap::default(),
        fusions: Vec::new(),
        is_final: false,
        out: Output::default(),
    };
    translator.pass()?;
    let code = Vec::with_capacity(translator.out.code.len());
    (translator.is_final, translator.out) = (true, Output { code, ..Output::default() });
    translator.pass()?;

    for (lambda, entry) in lambdas.iter().zip(&file.funs) {
        lambda.define(translator.address(entry.label)?);
    }
    let entries = file.exports.iter().map(|&(mfa, label)| Ok((mfa, translator.address(label)?)));
    let exports = entries.collect::<Result<_>>()?;
    let Translator { literals, templates, constants, nifs, out, .. } = translator;
    Ok(Module {
        name: file.name,
        md5: file.md5,
        code: out.code,
        exports,
        lambdas,
        on_load: out.on_load,
        nifs,
        file: Term::nil(),
        functions: out.functions,
        lines: out.lines,
        sources: file.sources,
        records: file.records,
        attributes: file.attributes,
        compile_info: file.compile_info,
        _constants: literals.into_iter().chain(templates).chain(constants.into_values()).collect(),
    })
}

struct Translator<'a> {
    file: &'a File,
    exports: &'a Exports,
    collect_always: bool,
    /// Whether the module needs its binaries to grow in place, which costs small ones a buffer.
    appends_in_place: bool,
    nifs: Arc<Nifs>,
    may_be_nif: Vec<bool>,
    literals: Vec<Literal>,
    /// A fun for each entry in the file's table, with nothing captured.
    templates: Vec<Literal>,
    /// The constants that aren't in the file's table of literals.
    constants: HashMap<Term, Literal>,
    /// The index of the instruction at each label.
    labels: HashMap<u32, usize>,
    /// For each instruction that the first pass emitted, whether it was fused.
    fusions: Vec<bool>,
    is_final: bool,
    out: Output,
}

#[derive(Default)]
struct Output {
    code: Vec<Instruction>,
    functions: Vec<(usize, Mfa)>,
    lines: Vec<(usize, SourceLine)>,
    on_load: Option<Lambda>,
    /// The first instruction that the next one may be fused with, since nothing jumps in after it.
    fusible_from: usize,
    emitted: usize,
    /// How many scratch registers the current operation has taken.
    scratch: u16,
}

impl Translator<'_> {
    fn pass(&mut self) -> Result<()> {
        let mut rest = &self.file.operations[..];
        while let Some(operation) = rest.split_off_first() {
            self.out.scratch = 0;
            let used = self.tail_call(operation, rest).and_then(|used| match used {
                Some(used) => Ok(used),
                None => self.operation(operation).map(|()| 0),
            });
            rest = &rest[used.map_err(|error| self.locate_error(error, operation))?..];
            if operation.opcode == Opcode::label {
                self.override_with_bif();
                self.start_nif();
            }
        }
        // No label may point past the end, and nothing may run off it.
        self.out.fusible_from = self.out.code.len();
        self.emit(Instruction::Fail { tag: trapline_term::atoms::UNDEF, value: None });
        Ok(())
    }

    /// Adds the operation and the function to the message of a malformed file.
    fn locate_error(&self, error: LoadError, operation: &Operation) -> LoadError {
        let (LoadError::Malformed(what), Some((_, function))) = (&error, self.out.functions.last())
        else {
            return error;
        };
        malformed(format!("{what}, in {} in {function}", operation.opcode.name()))
    }

    fn operation(&mut self, Operation { opcode, operands }: &Operation) -> Result<()> {
        let here = self.out.code.len();
        match (opcode, &operands[..]) {
            (Opcode::label, [number]) => {
                let number = self.unsigned(number)?;
                if self.labels.insert(number, here).is_some() && !self.is_final {
                    return Err(malformed(format!("label {number} is defined twice")));
                }
                self.out.fusible_from = here;
            }
            (Opcode::func_info, [Operand::Atom(module), Operand::Atom(function), arity]) => {
                let function =
                    Mfa { module: *module, function: *function, arity: self.unsigned(arity)? };
                self.out.functions.push((here, function));
                self.emit(Instruction::FunctionClause { function });
            }
            (Opcode::line, [index]) => {
                let source_line = self.file.lines.get(self.unsigned::<usize>(index)?);
                self.out.lines.push((here, source_line.copied().unwrap_or_default()));
            }
            (Opcode::on_load, []) => match self.out.functions.last() {
                Some(&(start, function)) if function.arity == 0 => {
                    let entry = bif_table::entry(function).unwrap_or(self.address_of(start + 1));
                    self.out.on_load = Some(Lambda::of_function(function, entry));
                }
                _ => return Err(malformed("the on_load function takes arguments")),
            },
            (Opcode::nif_start | Opcode::executable_line | Opcode::debug_line, _) => {}
            (&opcode, operands) => {
                for group in
                    [Self::data, Self::flow, Self::calls, Self::guards, Self::bits, Self::records]
                {
                    match group(self, opcode, operands)? {
                        Translated::One(instruction) => self.emit(instruction),
                        Translated::Done => {}
                        Translated::Other => continue,
                    }
                    return Ok(());
                }
                return Err(malformed("an operand is of the wrong kind"));
            }
        }
        Ok(())
    }

    /// Starts a function that has a BIF with a jump to that. The file's own code is a stub, or
    /// can't work here.
    fn override_with_bif(&mut self) {
        let Some(&Instruction::FunctionClause { function }) = self.out.code.last() else { return };
        if let Some(entry) = bif_table::entry(function) {
            self.emit(Instruction::Jump { to: entry });
        }
    }

    fn address(&self, label: u32) -> Result<Label> {
        match self.labels.get(&label) {
            // The first pass only compares addresses, so any that differ will do.
            _ if !self.is_final => Ok(Label(label as usize)),
            Some(&index) => Ok(self.address_of(index)),
            None => Err(malformed(format!("there is no label {label}"))),
        }
    }

    fn address_of(&self, index: usize) -> Label {
        Label::of(self.out.code.as_ptr().wrapping_add(index))
    }

    /// Marks a point where a collection can happen, with `live` registers.
    fn safe_point(&mut self, live: u16) {
        if self.collect_always {
            self.emit(Instruction::Collect { live, full: false });
        }
    }
}

/// A BIF that an operation becomes a call of.
fn find(module: &'static str, function: &'static str, arity: u8) -> &'static Bif {
    let [module, function] = [module, function].map(atom_from_literal);
    bif_table::find(Mfa { module, function, arity }).expect("the loader's natives are declared")
}

/// What one of the groups of operations makes of an operation.
enum Translated {
    One(Instruction),
    /// The group has emitted all of its instructions.
    Done,
    /// The operation belongs to another group.
    Other,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_export_entries_that_nothing_uses_are_forgotten() {
        let exports = Exports::default();
        let module = module(include_bytes!("../../tests/beam/formats/otp28.beam"), &exports, false);
        let linked = exports.len();
        exports.forget_unused();
        assert!(module.is_ok() && linked > 0 && exports.len() == linked);
        drop(module);
        exports.forget_unused();
        assert_eq!(exports.len(), 0);
    }
}
