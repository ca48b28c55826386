//! Tests, branches, exceptions and receives.

use trapline_term::heap::{Raw, Slot};
use trapline_term::{atom, atoms};

use super::operands::groups;
use super::{Translated, Translator};
use crate::error::Result;
use crate::file::Opcode::{self, *};
use crate::file::Operand::{self, Atom, List};
use crate::vm::Instruction::{self, *};
use crate::vm::{Choices, Reg, Src, Type};

fn tested_type(opcode: Opcode) -> Option<Type> {
    Some(match opcode {
        is_any_native_record => Type::NativeRecord,
        is_atom => Type::Atom,
        is_binary => Type::Binary,
        is_bitstr => Type::Bitstring,
        is_boolean => Type::Boolean,
        is_float => Type::Float,
        is_function => Type::Function,
        is_integer => Type::Integer,
        is_list => Type::List,
        is_map => Type::Map,
        is_number => Type::Number,
        is_pid => Type::Pid,
        is_port => Type::Port,
        is_reference => Type::Reference,
        is_tuple => Type::Tuple,
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn flow(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<Translated> {
        let nil = Src(Slot::NIL);
        Ok(Translated::One(match (opcode, operands) {
            (jump, [to]) => Jump { to: self.label(to)? },
            (_, [fail, src]) if let Some(kind) = tested_type(opcode) => {
                Is { kind, src: self.in_register(src)?, fail: self.label(fail)? }
            }
            (is_nil, [fail, src]) => {
                IsSame { src: self.in_register(src)?, value: nil, fail: self.label(fail)? }
            }
            (is_nonempty_list, [fail, src]) => {
                IsCons { src: self.in_register(src)?, fail: self.label(fail)? }
            }
            (test_arity, [fail, src, size]) => IsTupleOf {
                src: self.in_register(src)?,
                size: self.size(size, u32::MAX)?,
                fail: self.label(fail)?,
            },
            (is_tagged_tuple, [fail, src, size, Atom(tag)]) => {
                let (size, fail) = (self.size(size, u32::MAX)?, self.label(fail)?);
                IsRecord { src: self.in_register(src)?, size, tag: *tag, fail }
            }
            (is_function2, [fail, src, arity]) => IsFunctionOf {
                src: self.in_register(src)?,
                arity: self.source(arity)?,
                fail: self.label(fail)?,
            },
            (is_lt | is_ge, [fail, a, b]) => {
                let (wanted, fail) = (opcode == is_lt, self.label(fail)?);
                let (a, b) = (self.source(a)?, self.source(b)?);
                match (a.register(), b.register()) {
                    (Some(a), Some(b)) => IsLess { a, b, wanted, fail },
                    (None, Some(src)) => IsAbove { src, limit: a, wanted, fail },
                    (_, None) => IsBelow { src: self.ensure_register(a), limit: b, wanted, fail },
                }
            }
            (is_eq | is_ne | is_eq_exact | is_ne_exact, [fail, a, b]) => {
                self.equality(opcode, fail, a, b)?
            }
            (select_val, [src, fail, List(choices)]) => Select {
                src: self.in_register(src)?,
                choices: self.choices(choices)?,
                fail: self.label(fail)?,
            },
            (select_tuple_arity, [tuple, fail, List(choices)]) => SelectSize {
                tuple: self.in_register(tuple)?,
                choices: self.choices(choices)?,
                fail: self.label(fail)?,
            },

            (catch | r#try, [dst, handler]) => Try {
                dst: self.register(dst)?,
                handler: self.label(handler)?,
                is_catch: opcode == catch,
            },
            (catch_end | try_end | try_case, [dst]) => {
                Load { value: nil, dst: self.register(dst)? }
            }
            (badmatch, [value]) => {
                Fail { tag: atom!("badmatch"), value: Some(self.source(value)?) }
            }
            (badrecord, [value]) => {
                Fail { tag: atom!("badrecord"), value: Some(self.source(value)?) }
            }
            (case_end, [value]) => {
                Fail { tag: atom!("case_clause"), value: Some(self.source(value)?) }
            }
            (try_case_end, [value]) => {
                Fail { tag: atom!("try_clause"), value: Some(self.source(value)?) }
            }
            (if_end, []) => Fail { tag: atom!("if_clause"), value: None },
            (raise, [trace, reason]) => {
                Reraise { class: None, reason: self.source(reason)?, trace: self.source(trace)? }
            }
            (raw_raise, []) => {
                let [class, reason, trace] = [0, 1, 2].map(Reg::x);
                Reraise { class: Some(class), reason: reason.into(), trace: trace.into() }
            }
            (build_stacktrace, []) => {
                self.safe_point(1);
                BuildTrace
            }

            (loop_rec, [fail, dst]) => Peek { dst: self.register(dst)?, fail: self.label(fail)? },
            (loop_rec_end, [to]) => Skip { to: self.label(to)? },
            (remove_message, []) => Remove,
            (wait, [again]) => Wait { timeout: atoms::INFINITY.into(), again: self.label(again)? },
            (wait_timeout, [again, after]) => {
                Wait { timeout: self.source(after)?, again: self.label(again)? }
            }
            (timeout, []) => EndTimeout,
            (recv_marker_reserve, [dst]) => ReserveMarker { dst: self.register(dst)? },
            (recv_marker_bind, [marker, reference]) => BindMarker {
                marker: self.in_register(marker)?,
                reference: self.in_register(reference)?,
            },
            (recv_marker_use, [reference]) => UseMarker { reference: self.in_register(reference)? },
            (recv_marker_clear, [reference]) => {
                ClearMarker { reference: self.in_register(reference)? }
            }
            _ => return Ok(Translated::Other),
        }))
    }

    fn equality(
        &mut self,
        opcode: Opcode,
        fail: &Operand,
        a: &Operand,
        b: &Operand,
    ) -> Result<Instruction> {
        let exact = matches!(opcode, is_eq_exact | is_ne_exact);
        let (wanted, fail) = (matches!(opcode, is_eq | is_eq_exact), self.label(fail)?);
        let (a, b) = if self.is_simple(a) { (b, a) } else { (a, b) };
        Ok(match (exact && self.is_simple(b), wanted) {
            (true, true) => IsSame { src: self.in_register(a)?, value: self.source(b)?, fail },
            (true, false) => IsNotSame { src: self.in_register(a)?, value: self.source(b)?, fail },
            (false, _) => IsEqual { a: self.source(a)?, b: self.source(b)?, exact, wanted, fail },
        })
    }

    fn choices(&mut self, list: &[Operand]) -> Result<Box<Choices>> {
        let (mut simple, mut boxed) = (Vec::new(), Vec::new());
        for [value, to] in groups(list)? {
            let to = self.label(to)?;
            match (value, self.value(value)) {
                (Operand::Unsigned(size), _) => simple.push((u64::from(*size), to)),
                (_, Some(value)) if value.is_simple() => simple.push((value.word_value(), to)),
                _ => boxed.push((self.source(value)?, to)),
            }
        }
        simple.sort_unstable();
        Ok(Box::new(Choices { simple: simple.into(), boxed: boxed.into() }))
    }
}
