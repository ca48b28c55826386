//! Native records. Each operation becomes a call of a BIF.

use trapline_term::heap::{Heap, Slot};
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::operands::groups;
use super::{Translated, Translator, find};
use crate::error::{Result, malformed};
use crate::file::Opcode::{self, *};
use crate::file::Operand::{self, List, Nil};
use crate::vm::Instruction::{self, *};
use crate::vm::{Label, Reg, Src};

impl Translator<'_> {
    pub(super) fn records(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<Translated> {
        Ok(Translated::One(match (opcode, operands) {
            (is_native_record, [fail, src, module, name]) => {
                let args =
                    [self.in_register(src)?, self.in_register(module)?, self.in_register(name)?];
                self.emit(guard("erlang", "is_record", &args, Self::DISCARD, Label::NONE));
                IsSame { src: Self::DISCARD, value: atoms::TRUE.into(), fail: self.label(fail)? }
            }
            (is_record_accessible, [fail, src, Operand::Atom(scope)]) => {
                let is_external = *scope == atom!("external");
                let from = if is_external { Src(Slot::NIL) } else { self.file.name.into() };
                let args = [self.in_register(src)?, self.ensure_register(from)];
                guard("trapline", "is_accessible", &args, Self::DISCARD, self.label(fail)?)
            }
            (get_record_elements, [fail, src, List(fields)]) => {
                // A field may go to the register that the record is in.
                let (src, fail) = (self.in_register(src)?, self.label(fail)?);
                let [record, name] = [self.scratch(), self.scratch()];
                self.emit(Move { src, dst: record });
                for [field, dst] in groups(fields)? {
                    let value = self.source(field)?;
                    self.emit(Load { value, dst: name });
                    self.emit(guard("records", "get", &[name, record], self.register(dst)?, fail));
                }
                return Ok(Translated::Done);
            }
            (get_record_field, [fail, src, id, field, dst]) => {
                let wanted = self.wanted(id)?;
                let args = [
                    self.in_register(src)?,
                    self.ensure_register(wanted),
                    self.in_register(field)?,
                ];
                guard("trapline", "get_field", &args, self.register(dst)?, self.fail(fail)?)
            }
            (put_record, [fail, id, src, dst, live, List(changes)]) => {
                let (fail, dst, live) = (self.fail(fail)?, self.register(dst)?, self.count(live)?);
                self.safe_point(live);
                let (elements, given) = (self.sources(changes)?, self.scratch());
                self.emit(Reserve { words: elements.len() as u32 + 1 });
                self.emit(PutTuple { elements, dst: given });
                let record = match (id, src) {
                    (Operand::Atom(name), Nil) => self.blank(*name)?,
                    (_, Nil) => return self.foreign(id, given, live, dst, fail),
                    _ => self.source(src)?,
                };
                guard("trapline", "put_fields", &[self.ensure_register(record), given], dst, fail)
            }
            _ => return Ok(Translated::Other),
        }))
    }

    /// What `get_field` takes for a record's name.
    fn wanted(&mut self, id: &Operand) -> Result<Src> {
        let id = self.value(id).ok_or_else(|| malformed("a record's name is no constant"))?;
        let mut heap = Heap::default();
        let wanted = match id.as_tuple() {
            Some(parts) => heap.alloc().tuple_of(&[parts, &[atoms::FALSE.into()]]),
            None if id == atom!("_") => id,
            None => heap.alloc().tuple(&[self.file.name.into(), id, atoms::TRUE.into()]),
        };
        Ok(self.constant(wanted.to_term()))
    }

    /// One of this module's records with its defaults. The compiler checks that the other fields
    /// are given.
    fn blank(&mut self, name: Atom) -> Result<Src> {
        let definition = self.file.records.iter().find(|record| record.name == name);
        let definition = definition.ok_or_else(|| malformed(format!("no record {name:?}")))?;
        let fields = definition.fields.iter();
        let fields: Vec<_> = fields
            .map(|(name, default)| (*name, default.as_ref().map_or(TermRef::nil(), Term::as_ref)))
            .collect();
        let mut heap = Heap::default();
        let blank = heap.alloc().record([self.file.name, name], definition.is_exported, &fields);
        Ok(self.constant(blank.to_term()))
    }

    /// Makes a record of another module's, which may have to be loaded.
    fn foreign(
        &mut self,
        id: &Operand,
        given: Reg,
        first: u16,
        dst: Reg,
        fail: Label,
    ) -> Result<Translated> {
        let id = self.in_register(id)?;
        self.emit(Move2 { src: [given, id], dst: [Self::DISCARD, Reg::x(first)] });
        self.emit(Move { src: Self::DISCARD, dst: Reg::x(first + 1) });
        self.emit(CallBif { bif: find("trapline", "new_record", 2), first, fail });
        Ok(Translated::One(Move { src: Reg::x(first), dst }))
    }
}

fn guard(
    module: &'static str,
    function: &'static str,
    given: &[Reg],
    dst: Reg,
    fail: Label,
) -> Instruction {
    let mut args = [Translator::DISCARD; 3];
    args[..given.len()].copy_from_slice(given);
    Guard { bif: find(module, function, given.len() as u8), args, dst, fail }
}
