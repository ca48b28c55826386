//! Resolving operands, and checking that each is in range.

use trapline_term::heap::{Literal, Raw, Slot};
use trapline_term::{Term, TermRef, View};

use super::Translator;
use crate::error::{Result, malformed};
use crate::file::{Mfa, Operand};
use crate::vm::{Instruction, Label, Reg, Src};

fn expected<T>(what: &str, operand: &Operand) -> Result<T> {
    Err(malformed(format!("expected {what}, not {:.60}", format!("{operand:?}"))))
}

impl Translator<'_> {
    pub(super) fn unsigned<T: TryFrom<u64>>(&self, operand: &Operand) -> Result<T> {
        let value = match operand {
            Operand::Unsigned(value) => Some(u64::from(*value)),
            Operand::Integer(value) => value.as_int().and_then(|value| value.try_into().ok()),
            _ => None,
        };
        let value = value.and_then(|value| value.try_into().ok());
        value.map_or_else(|| expected("a number in range", operand), Ok)
    }

    /// The size that a pattern asks for. No term has the size `largest`, so a size too large for
    /// `T` becomes that, and never matches.
    pub(super) fn size<T: TryFrom<u64>>(&self, operand: &Operand, largest: T) -> Result<T> {
        match self.value(operand).map(TermRef::view) {
            Some(View::Int(0..) | View::BigInt(_)) => Ok(self.unsigned(operand).unwrap_or(largest)),
            _ => self.unsigned(operand),
        }
    }

    /// A number of registers.
    pub(super) fn count(&self, operand: &Operand) -> Result<u16> {
        match self.unsigned(operand)? {
            count @ ..=Reg::COMPILERS => Ok(count),
            _ => expected("at most 1024 registers", operand),
        }
    }

    pub(super) fn register(&self, operand: &Operand) -> Result<Reg> {
        match *operand {
            Operand::X(index) if index < Reg::COMPILERS.into() => Ok(Reg::x(index as u16)),
            Operand::Y(index) if index < Reg::COMPILERS.into() => Ok(Reg::y(index as u16)),
            _ => expected("a register", operand),
        }
    }

    pub(super) fn float_register(&self, operand: &Operand) -> Result<u16> {
        match *operand {
            Operand::Float(index) if index < Reg::COMPILERS.into() => Ok(index as u16),
            _ => expected("a float register", operand),
        }
    }

    /// The operand's value, if it is a constant.
    pub(super) fn value<'a>(&'a self, operand: &'a Operand) -> Option<TermRef<'a>> {
        match operand {
            Operand::Integer(value) => Some(value.as_ref()),
            Operand::Atom(atom) => Some((*atom).into()),
            Operand::Nil => Some(TermRef::nil()),
            Operand::Literal(index) => self.literals.get(*index as usize).map(Literal::get),
            _ => None,
        }
    }

    pub(super) fn is_simple(&self, operand: &Operand) -> bool {
        self.value(operand).is_some_and(Raw::is_simple)
    }

    pub(super) fn source(&mut self, operand: &Operand) -> Result<Src> {
        match (operand, self.value(operand)) {
            (Operand::Integer(value), _) => Ok(self.constant(value.clone())),
            (_, Some(value)) => Ok(Src(value.into())),
            (_, None) => self.register(operand).map(Src::from),
        }
    }

    pub(super) fn sources(&mut self, operands: &[Operand]) -> Result<Box<[Src]>> {
        operands.iter().map(|operand| self.source(operand)).collect()
    }

    pub(super) fn constant(&mut self, value: Term) -> Src {
        if value.as_ref().is_simple() {
            return Src(Slot::from(value.as_ref()));
        }
        let literal =
            self.constants.entry(value).or_insert_with_key(|key| Literal::new(key.as_ref()));
        Src(literal.get().into())
    }

    /// A register that holds the operand. A constant, which is rare here, is loaded into one first.
    pub(super) fn in_register(&mut self, operand: &Operand) -> Result<Reg> {
        self.source(operand).map(|value| self.ensure_register(value))
    }

    pub(super) fn ensure_register(&mut self, value: Src) -> Reg {
        value.register().unwrap_or_else(|| {
            let dst = self.scratch();
            self.emit(Instruction::Load { value, dst });
            dst
        })
    }

    /// A register that the compiler doesn't use. An operation has six, and one more to discard into.
    pub(super) fn scratch(&mut self) -> Reg {
        self.out.scratch = self.out.scratch % 6 + 1;
        Reg::x(Reg::COMPILERS + self.out.scratch)
    }

    pub(super) const DISCARD: Reg = Reg::x(Reg::COMPILERS);

    pub(super) fn label(&self, operand: &Operand) -> Result<Label> {
        match *operand {
            Operand::Label(number @ 1..) => self.address(number),
            _ => expected("a label", operand),
        }
    }

    /// Where a failure goes, unless it is raised.
    pub(super) fn fail(&self, operand: &Operand) -> Result<Label> {
        if matches!(operand, Operand::Label(0)) { Ok(Label::NONE) } else { self.label(operand) }
    }

    pub(super) fn import(&self, operand: &Operand) -> Result<Mfa> {
        let import = self.file.imports.get(self.unsigned::<usize>(operand)?);
        import.map_or_else(|| expected("an import", operand), |import| Ok(*import))
    }
}

/// A list whose items come in groups of `N`.
pub(super) fn groups<const N: usize>(items: &[Operand]) -> Result<&[[Operand; N]]> {
    match items.as_chunks() {
        (groups, []) => Ok(groups),
        _ => Err(malformed(format!("a list is not in groups of {N}"))),
    }
}
