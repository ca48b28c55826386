//! Joining an instruction with the one before it. None of these raises, so their lines don't matter.

use super::Translator;
use crate::instruction::Instruction::{self, *};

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
            Some((both, last)) => *last = both,
            None => code.push(next),
        }
    }
}

fn fused(first: &Instruction, second: &Instruction) -> Option<Instruction> {
    Some(match (first, second) {
        (&Move { src: a, dst: b }, &Move { src, dst }) => Move2 { src: [a, src], dst: [b, dst] },
        (&Deallocate { frame }, &Return { frame: 0 }) => Return { frame },
        (&IsCons { src, fail }, &GetList { list, head, tail }) if src == list => {
            MatchCons { list, head, tail, fail }
        }
        (
            &Is { kind: crate::instruction::Type::Tuple, src: a, fail: b },
            &IsTupleOf { src, size, fail },
        ) if a == src && b == fail => IsTupleOf { src, size, fail },
        (&GetElement { tuple: a, index: b, dst: c }, &GetElement { tuple, index, dst })
            if a == tuple && c != tuple =>
        {
            GetElement2 { tuple, index: [b, index], dst: [c, dst] }
        }
        (&Ensure { cursor: a, bits: b, unit: 1, fail }, &TakeSmall { cursor, bits, dst, .. })
            if a == cursor && b == u64::from(bits) =>
        {
            TakeSmall { cursor, bits, dst, fail }
        }
        (
            &Ensure { cursor: a, bits: b, unit: 1, fail: c },
            &MatchSmall { cursor, bits, value, fail },
        ) if a == cursor && b == u64::from(bits) && c == fail => {
            MatchSmall { cursor, bits, value, fail }
        }
        _ => return None,
    })
}
