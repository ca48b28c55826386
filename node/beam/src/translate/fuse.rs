//! Joining an instruction with the one before it.
//!
//! The fused pair gets the source line of the second instruction. So the first must not raise,
//! unless the second has no line of its own.

use super::Translator;
use crate::vm::Instruction::{self, *};
use crate::vm::{Reg, Type};

const RESULT: Reg = Reg::x(0);

impl Translator<'_> {
    pub(super) fn emit(&mut self, next: Instruction) {
        let code = &mut self.out.code;
        let last = code.get_mut(self.out.fusible_from..).and_then(<[_]>::last_mut);
        let fusion = last.and_then(|last| Some((fused(last, &next)?, last)));
        // Two labels may turn out to be one address, and the second pass must not fuse more for that.
        if !self.is_final {
            self.fusions.push(fusion.is_some());
        }
        self.out.emitted += 1;
        match fusion.filter(|_| self.fusions[self.out.emitted - 1]) {
            Some((both, last)) => {
                *last = both;
                // The line of the second is that of both.
                let lines = self.out.lines.iter_mut().rev();
                lines.take_while(|(at, _)| *at == code.len()).for_each(|(at, _)| *at -= 1);
            }
            None => code.push(next),
        }
    }
}

fn fused(first: &Instruction, second: &Instruction) -> Option<Instruction> {
    Some(match (first, second) {
        (&Move { src: a, dst: b }, &Move { src, dst }) => Move2 { src: [a, src], dst: [b, dst] },
        (&Allocate { frame }, &Move { src, dst }) => AllocateMove { frame, src, dst },
        (&Move { src, dst }, &Call { to, arity }) => MoveCall { src, dst, to, arity },
        (&Move { src, dst }, &TailCall { to, arity, frame }) => {
            MoveTailCall { src, dst, to, arity, frame }
        }
        (&Move2 { src, dst }, &TailCall { to, arity, frame }) => {
            Move2TailCall { src, dst, to, arity, frame }
        }
        (&Move { src, dst: RESULT }, &Return { frame }) => ReturnValue { value: src.into(), frame },
        (&Load { value, dst: RESULT }, &Return { frame }) => ReturnValue { value, frame },
        (&IsTupleOf { src, size, fail }, &GetElement { tuple, index, dst }) if src == tuple => {
            MatchTuple { tuple, size, index, dst, fail }
        }
        (&IsCons { src, fail }, &GetList { list, head, tail }) if src == list => {
            MatchCons { list, head, tail, fail }
        }
        (&Is { kind: Type::Tuple, src: a, fail: b }, &IsTupleOf { src, size, fail })
            if a == src && b == fail =>
        {
            IsTupleOf { src, size, fail }
        }
        (&GetElement { tuple: a, index: b, dst: c }, &GetElement { tuple, index, dst })
            if a == tuple && c != tuple =>
        {
            GetElement2 { tuple, index: [b, index], dst: [c, dst] }
        }
        (&StartMatch { src, dst, fail }, &GetPosition { context, dst: position })
            if dst == context =>
        {
            StartMatchAt { src, dst, position, fail }
        }
        (
            &StartMatchAt { src, dst: a, position, fail },
            &TakeSmall { context, bits: 8, dst, fail: short },
        ) if a == context => StartWithByte { src, context, position, dst, fail, short },
        _ => return None,
    })
}
