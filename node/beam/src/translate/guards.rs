//! Guard functions, and the float registers.

use trapline_term::heap::Raw;

use super::{Translated, Translator};
use crate::error::{LoadError, Result, malformed};
use crate::file::Opcode::{self, *};
use crate::file::Operand::{self, Float};
use crate::vm::Instruction::{self, *};
use crate::vm::{Label, Operator, Reg, bif_table};

impl Translator<'_> {
    pub(super) fn guards(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<Translated> {
        Ok(Translated::One(match (opcode, operands) {
            (bif0, [import, dst]) => self.guard(Label::NONE, None, import, &[], dst)?,
            (bif1 | bif2 | bif3, [fail, import, args @ .., dst]) => {
                self.guard(self.fail(fail)?, None, import, args, dst)?
            }
            (gc_bif1 | gc_bif2 | gc_bif3, [fail, live, import, args @ .., dst]) => {
                let live = self.count(live)?;
                self.safe_point(live);
                self.guard(self.fail(fail)?, Some(live), import, args, dst)?
            }

            (fmove, [src @ Float(_), dst @ Float(_)]) => {
                MoveFloat { src: self.float_register(src)?, dst: self.float_register(dst)? }
            }
            (fmove, [src @ Float(_), dst]) => {
                FromFloat { src: self.float_register(src)?, dst: self.register(dst)? }
            }
            (fmove | fconv, [src, dst]) => {
                ToFloat { src: self.source(src)?, dst: self.float_register(dst)? }
            }
            (fnegate, [_, src, dst]) => {
                NegateFloat { src: self.float_register(src)?, dst: self.float_register(dst)? }
            }
            (fadd | fsub | fmul | fdiv, [_, a, b, dst]) => {
                let operator = match opcode {
                    fadd => Operator::Add,
                    fsub => Operator::Subtract,
                    fmul => Operator::Multiply,
                    _ => Operator::Divide,
                };
                let (a, b) = (self.float_register(a)?, self.float_register(b)?);
                FloatArithmetic { operator, a, b, dst: self.float_register(dst)? }
            }
            _ => return Ok(Translated::Other),
        }))
    }

    fn guard(
        &mut self,
        fail: Label,
        live: Option<u16>,
        import: &Operand,
        args: &[Operand],
        dst: &Operand,
    ) -> Result<Instruction> {
        let (function, dst) = (self.import(import)?, self.register(dst)?);
        let bif = bif_table::find(function).filter(|bif| bif.is_guard());
        let bif = bif.ok_or_else(|| LoadError::MissingFunction(function.to_string()))?;
        if usize::from(function.arity) != args.len() {
            return Err(malformed(format!("{function} is given {} arguments", args.len())));
        }
        Ok(match (bif.function, args, live) {
            ("self", [], _) => OwnPid { dst },
            ("element", [index, tuple], _) => {
                Element { index: self.source(index)?, tuple: self.in_register(tuple)?, dst, fail }
            }
            ("length", [list], Some(first)) => {
                let (list, argument) = (self.in_register(list)?, Reg::x(first));
                // `done` lies behind these three and the last move, so none of them may be fused.
                let done = self.address_of(self.out.code.len() + 4);
                self.out.code.extend([
                    Length { list, dst, done },
                    Move { src: list, dst: argument },
                    CallBif { bif, first, fail },
                ]);
                self.out.fusible_from = self.out.code.len() + 1;
                Move { src: argument, dst }
            }
            (name, [a, b], _) if let Some(operator) = Operator::named(name) => {
                match (operator, self.value(b).and_then(Raw::as_small)) {
                    (Operator::Add, Some(by)) => Increment {
                        src: self.in_register(a)?,
                        by,
                        is_subtraction: false,
                        dst,
                        fail,
                    },
                    (Operator::Subtract, Some(by)) => Increment {
                        src: self.in_register(a)?,
                        by: -by,
                        is_subtraction: true,
                        dst,
                        fail,
                    },
                    (Operator::Add, None) => {
                        Add { a: self.in_register(a)?, b: self.in_register(b)?, dst, fail }
                    }
                    _ => Arithmetic { operator, a: self.source(a)?, b: self.source(b)?, dst, fail },
                }
            }
            _ => {
                let mut registers = [Self::DISCARD; 3];
                for (register, arg) in registers.iter_mut().zip(args) {
                    *register = self.in_register(arg)?;
                }
                Guard { bif, args: registers, dst, fail }
            }
        })
    }
}
