//! The definitions of a module's native records.

use trapline_term::{Atom, Term, atoms};

use super::Atoms;
use super::operand::Operand;
use super::reader::Reader;
use crate::error::{Result, malformed};

pub(crate) struct Definition {
    pub(crate) name: Atom,
    pub(crate) is_exported: bool,
    /// The fields, each with its default if it has one.
    pub(crate) fields: Vec<(Atom, Option<Term>)>,
}

/// A definition is written as an operation with three operands.
pub(super) fn read(
    mut chunk: Reader<'_>,
    atoms: &Atoms,
    literals: &[Term],
) -> Result<Vec<Definition>> {
    let (_version, count, _fields) = (chunk.u32()?, chunk.u32()?, chunk.u32()?);
    chunk.repeat(count, |chunk| {
        let _opcode = chunk.u8()?;
        let operands = chunk.repeat(3, |chunk| Operand::read(chunk, atoms))?;
        definition(&operands, literals).ok_or_else(|| malformed("a record is wrongly defined"))
    })
}

fn definition(operands: &[Operand], literals: &[Term]) -> Option<Definition> {
    let [Operand::Atom(name), Operand::Atom(exported), Operand::List(fields)] = operands else {
        return None;
    };
    let field = |field: &[Operand]| {
        let [Operand::Atom(name), default] = field else { return None };
        let default = match default {
            Operand::Unsigned(_) => None,
            Operand::Atom(atom) => Some((*atom).into()),
            Operand::Integer(value) => Some(value.clone()),
            Operand::Nil => Some(Term::nil()),
            Operand::Literal(index) => Some(literals.get(*index as usize)?.clone()),
            _ => return None,
        };
        Some((*name, default))
    };
    let fields = fields.chunks(2).map(field).collect::<Option<_>>()?;
    Some(Definition { name: *name, is_exported: *exported == atoms::TRUE, fields })
}
