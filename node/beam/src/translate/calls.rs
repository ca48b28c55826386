//! Calls and returns.

use trapline_term::atom;

use super::{Translated, Translator, nifs};
use crate::error::Result;
use crate::file::Opcode::{self, *};
use crate::file::{Mfa, Operand, Operation};
use crate::vm::CallKind::{Body, Tail};
use crate::vm::Instruction::{self, *};
use crate::vm::{Label, Reg, bif_table};

impl Translator<'_> {
    pub(super) fn calls(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<Translated> {
        Ok(Translated::One(match (opcode, operands) {
            (r#return, []) => Return { frame: 0 },
            (call, [arity, to]) => Call { arity: self.arity(arity, 0)?, to: self.label(to)? },
            (call_only, [arity, to]) => {
                TailCall { arity: self.arity(arity, 0)?, to: self.label(to)?, frame: 0 }
            }
            (call_last, [arity, to, frame]) => TailCall {
                arity: self.arity(arity, 0)?,
                to: self.label(to)?,
                frame: self.count(frame)?,
            },
            (call_ext, [_, import]) => self.external(self.import(import)?, None),
            (call_ext_only, [_, import]) => self.external(self.import(import)?, Some(0)),
            (call_ext_last, [_, import, frame]) => {
                self.external(self.import(import)?, Some(self.count(frame)?))
            }
            (send, []) => self
                .external(Mfa { module: atom!("erlang"), function: atom!("send"), arity: 2 }, None),
            (call_fun | call_fun2, _) => return self.fun(opcode, operands, None),
            (apply, [arity]) => CallDynamic { arity: self.arity(arity, 2)?, call: Body },
            (apply_last, [arity, frame]) => {
                let arity = self.arity(arity, 2)?;
                self.drop_frame(self.count(frame)?);
                CallDynamic { arity, call: Tail }
            }
            _ => return Ok(Translated::Other),
        }))
    }

    /// Translates `operation` if it starts a function's last call or its return, and says how many
    /// operations of `rest` that took too. The compiler has no tail call of a fun: it leaves the
    /// loader to see one in a call before a return.
    pub(super) fn tail_call(
        &mut self,
        operation: &Operation,
        rest: &[Operation],
    ) -> Result<Option<usize>> {
        if let (deallocate, [frame], [Operation { opcode: r#return, .. }, ..]) =
            (operation.opcode, &operation.operands[..], rest)
        {
            self.emit(Return { frame: self.count(frame)? });
            return Ok(Some(1));
        }
        let (call_fun | call_fun2, [drop, end, ..]) = (operation.opcode, rest) else {
            return Ok(None);
        };
        let (deallocate, [frame], r#return) = (drop.opcode, &drop.operands[..], end.opcode) else {
            return Ok(None);
        };
        let Translated::One(instruction) =
            self.fun(operation.opcode, &operation.operands, Some(self.count(frame)?))?
        else {
            return Ok(None);
        };
        self.emit(instruction);
        Ok(Some(2))
    }

    /// `frame` is given for a tail call.
    fn fun(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        frame: Option<u16>,
    ) -> Result<Translated> {
        let (arity, mut fun) = match (opcode, operands) {
            (call_fun, [arity]) => {
                let arity = self.arity(arity, 1)?;
                (arity, Reg::x(arity.into()))
            }
            (call_fun2, [_, arity, fun]) => (self.unsigned(arity)?, self.in_register(fun)?),
            _ => return Ok(Translated::Other),
        };
        // The fun must outlast a collection, and the frame that a tail call drops.
        if self.collect_always || frame.is_some() && fun.is_on_stack() {
            let dst = Reg::x(arity.into());
            self.emit(Move { src: std::mem::replace(&mut fun, dst), dst });
            self.safe_point(u16::from(arity) + 1);
        }
        frame.into_iter().for_each(|frame| self.drop_frame(frame));
        Ok(Translated::One(CallFun { fun, arity, call: if frame.is_some() { Tail } else { Body } }))
    }

    /// `frame` is given for a tail call. Even then a BIF runs in its caller's frame, so that a
    /// trace shows who called it.
    fn external(&mut self, function: Mfa, frame: Option<u16>) -> Instruction {
        if function.module == atom!("erlang") && function.function == atom!("nif_error") {
            self.name_missing_built_in();
        }
        self.safe_point(function.arity.into());
        let bif = match nifs::is_load_nif(function) {
            true => Some(self.load_nif()),
            false => bif_table::find(function),
        };
        match (bif, frame) {
            (Some(bif), None) => CallBif { bif, first: 0, fail: Label::NONE },
            (Some(bif), Some(frame)) => {
                self.emit(CallBif { bif, first: 0, fail: Label::NONE });
                Return { frame }
            }
            (None, None) => CallExport { export: self.exports.entry(function), call: Body },
            (None, Some(frame)) => {
                self.drop_frame(frame);
                // In its stub, `apply` couldn't tell a trace who had called it.
                match function.is_apply() {
                    true => Apply,
                    false => CallExport { export: self.exports.entry(function), call: Tail },
                }
            }
        }
    }

    /// Has the stub of a built-in that the node lacks raise `{notsup, {Module, Function, Arity}}`.
    fn name_missing_built_in(&mut self) {
        let Some(&(_, stub)) = self.out.functions.last() else { return };
        if bif_table::entry(stub).is_none() && bif_table::serves(stub.module) {
            let name = (stub.module, stub.function, stub.arity);
            let value = self.constant((atom!("notsup"), name).into());
            self.emit(Load { value, dst: Reg::x(0) });
        }
    }

    /// Reads an arity, for a call that has `extra` more live registers.
    fn arity(&mut self, operand: &Operand, extra: u16) -> Result<u8> {
        let arity: u8 = self.unsigned(operand)?;
        self.safe_point(u16::from(arity) + extra);
        Ok(arity)
    }

    fn drop_frame(&mut self, frame: u16) {
        if frame > 0 {
            self.emit(Deallocate { frame });
        }
    }
}
