//! The bit syntax.

use trapline_term::heap::{Heap, Slot};
use trapline_term::{Term, TermRef, atom};

use super::operands::groups;
use super::{Translated, Translator, find};
use crate::error::{Result, malformed};
use crate::file::Opcode::{self, *};
use crate::file::Operand::{self, Atom, List};
use crate::file::Operation;
use crate::vm::Instruction::{self, *};
use crate::vm::{Label, Layout, Reg, Segment, SegmentType, Src};

/// The widest integer that one load of eight bytes holds, wherever in a byte it starts.
const SMALL_BITS: u64 = 56;

impl Translator<'_> {
    pub(super) fn bits(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<Translated> {
        let utf = match opcode {
            bs_get_utf8 | bs_skip_utf8 => Some(SegmentType::Utf8),
            bs_get_utf16 | bs_skip_utf16 => Some(SegmentType::Utf16),
            bs_get_utf32 | bs_skip_utf32 => Some(SegmentType::Utf32),
            _ => None,
        };
        Ok(Translated::One(match (opcode, operands) {
            (bs_start_match3, [fail, src, live, dst])
            | (bs_start_match4, [fail, live, src, dst]) => {
                self.safe_point(self.count(live)?);
                if matches!(fail, Atom(how) if *how == atom!("resume")) {
                    return Ok(match (self.in_register(src)?, self.register(dst)?) {
                        (src, dst) if src == dst => Translated::Done,
                        (src, dst) => Translated::One(Move { src, dst }),
                    });
                }
                let fail = if matches!(fail, Atom(_)) { Label::NONE } else { self.fail(fail)? };
                StartMatch { src: self.in_register(src)?, dst: self.register(dst)?, fail }
            }
            (bs_get_position, [context, dst, _]) => {
                GetPosition { context: self.register(context)?, dst: self.register(dst)? }
            }
            (bs_set_position, [context, position]) => SetPosition {
                context: self.register(context)?,
                position: self.in_register(position)?,
            },
            (bs_get_tail, [context, dst, _]) => {
                GetTail { context: self.register(context)?, dst: self.register(dst)? }
            }
            (bs_test_tail2, [fail, context, bits]) => Ensure {
                context: self.register(context)?,
                bits: self.size(bits, u64::MAX)?,
                unit: 0,
                fail: self.label(fail)?,
            },
            (bs_test_unit, [fail, context, unit]) => Ensure {
                context: self.register(context)?,
                bits: 0,
                unit: self.unsigned(unit)?,
                fail: self.label(fail)?,
            },
            (bs_match_string, [fail, context, len, offset]) => {
                let bits = self.string(offset, self.unsigned(len)?)?;
                MatchBits { context: self.register(context)?, bits, fail: self.label(fail)? }
            }
            (bs_skip_bits2, [fail, context, size, unit, _]) => {
                let (unit, size) = (self.unsigned(unit)?, self.source(size)?);
                SkipBits { context: self.register(context)?, unit, size, fail: self.label(fail)? }
            }
            (
                bs_get_integer2 | bs_get_float2 | bs_get_binary2,
                [fail, context, _, size, unit, flags, dst],
            ) => {
                let kind = match (opcode, size) {
                    (bs_get_integer2, _) => SegmentType::Integer,
                    (bs_get_float2, _) => SegmentType::Float,
                    (_, Atom(all)) if *all == atom!("all") => SegmentType::Rest,
                    _ => SegmentType::Binary,
                };
                let (layout, size) =
                    (self.layout(kind, self.unsigned(unit)?, flags), self.source(size)?);
                Take {
                    context: self.register(context)?,
                    layout,
                    size,
                    dst: self.register(dst)?,
                    fail: self.label(fail)?,
                }
            }
            (_, [fail, context, _, flags, dst @ ..]) if let Some(kind) = utf => {
                let dst = dst.first().map_or(Ok(Self::DISCARD), |dst| self.register(dst))?;
                let (layout, size) = (self.layout(kind, 1, flags), Src(Slot::NIL));
                Take {
                    context: self.register(context)?,
                    layout,
                    size,
                    dst,
                    fail: self.label(fail)?,
                }
            }
            (bs_match, [fail, context, List(commands)]) => {
                let (context, fail, mut rest) =
                    (self.register(context)?, self.fail(fail)?, &commands[..]);
                let mut all = Vec::new();
                while !rest.is_empty() {
                    let next = self.command(context, fail, &mut rest)?;
                    all.pop_if(|last| is_implied(last, &next));
                    all.push(next);
                }
                all.into_iter().for_each(|instruction| self.emit(instruction));
                return Ok(Translated::Done);
            }

            (bs_init_writable, []) if self.appends_in_place => {
                CallBif { bif: find("trapline", "writable", 0), first: 0, fail: Label::NONE }
            }
            (bs_init_writable, []) => Load { value: self.constant(Term::from("")), dst: Reg::x(0) },
            (bs_create_bin, [fail, words, live, _, dst, List(segments)]) => {
                self.safe_point(self.count(live)?);
                let segments = groups(segments)?.iter().map(|operands| self.segment(operands));
                let segments = segments.collect::<Result<_>>()?;
                let construction =
                    PutBits { segments, dst: self.register(dst)?, fail: self.fail(fail)? };
                match self.unsigned(words)? {
                    0 => construction,
                    words => {
                        self.emit(construction);
                        Reserve { words }
                    }
                }
            }
            _ => return Ok(Translated::Other),
        }))
    }

    /// Takes the first command of a `bs_match` from `rest`.
    fn command(&mut self, context: Reg, fail: Label, rest: &mut &[Operand]) -> Result<Instruction> {
        let [Atom(name), operands @ ..] = *rest else {
            return Err(malformed("a command has no name"));
        };
        let instruction;
        (instruction, *rest) = match (name.as_str(), operands) {
            ("ensure_at_least", [bits, unit, rest @ ..]) => (
                Ensure {
                    context,
                    bits: self.size(bits, u64::MAX)?,
                    unit: self.unsigned::<u16>(unit)?.max(1),
                    fail,
                },
                rest,
            ),
            ("ensure_exactly", [bits, rest @ ..]) => {
                (Ensure { context, bits: self.size(bits, u64::MAX)?, unit: 0, fail }, rest)
            }
            ("skip", [bits, rest @ ..]) => {
                (Advance { context, bits: self.size(bits, u64::MAX)? }, rest)
            }
            ("get_tail", [_, _, dst, rest @ ..]) => {
                (GetTail { context, dst: self.register(dst)? }, rest)
            }
            ("=:=", [_, bits, value, rest @ ..]) if self.unsigned::<u64>(bits)? <= SMALL_BITS => (
                MatchSmall {
                    context,
                    bits: self.unsigned(bits)?,
                    value: self.unsigned(value)?,
                    fail,
                },
                rest,
            ),
            (name @ ("integer" | "binary"), [_, flags, size, unit, dst, rest @ ..]) => {
                let kind =
                    if name == "integer" { SegmentType::Integer } else { SegmentType::Binary };
                let (layout, dst) = (self.layout(kind, 1, flags), self.register(dst)?);
                let bits = self.size(size, u64::MAX)?.saturating_mul(self.unsigned(unit)?);
                let is_plain =
                    kind == SegmentType::Integer && !layout.signed && (!layout.little || bits <= 8);
                match is_plain && (1..=SMALL_BITS).contains(&bits) {
                    true => (TakeSmall { context, bits: bits as u8, dst, fail }, rest),
                    false => (
                        Take { context, layout, size: self.constant(bits.into()), dst, fail },
                        rest,
                    ),
                }
            }
            _ => return Err(malformed(format!("the command {name:?} is unknown, or incomplete"))),
        };
        Ok(instruction)
    }

    fn segment(
        &mut self,
        [name, number, unit, flags, value, size]: &[Operand; 6],
    ) -> Result<Segment> {
        let name = self.value(name).and_then(TermRef::as_atom).map_or("", |name| name.as_str());
        let (number, unit) = (self.unsigned(number)?, self.unsigned(unit)?);
        let kind = match name {
            "integer" => SegmentType::Integer,
            "float" => SegmentType::Float,
            "binary" if self.value(size).is_some_and(|size| size == atom!("all")) => {
                SegmentType::Rest
            }
            "binary" => SegmentType::Binary,
            "append" => SegmentType::Append,
            "private_append" if self.appends_in_place => SegmentType::AppendInPlace,
            "private_append" => SegmentType::PrivateAppend,
            "utf8" => SegmentType::Utf8,
            "utf16" => SegmentType::Utf16,
            "utf32" => SegmentType::Utf32,
            "string" => {
                let value = self.string(value, self.unsigned::<u64>(size)?.saturating_mul(8))?;
                let layout = self.layout(SegmentType::Rest, 8, flags);
                return Ok(Segment { layout, value, size: Src(Slot::NIL), number });
            }
            _ => return Err(malformed(format!("a segment is of the unknown type {name:?}"))),
        };
        let layout = self.layout(kind, unit, flags);
        Ok(Segment { layout, value: self.source(value)?, size: self.source(size)?, number })
    }

    /// Flags are bits in the older operations, and a list of atoms in the newer ones.
    fn layout(&self, kind: SegmentType, unit: u16, flags: &Operand) -> Layout {
        let has = |bit: u32, name| match flags {
            Operand::Unsigned(bits) => bits & bit != 0,
            _ => self
                .value(flags)
                .and_then(TermRef::as_list)
                .is_some_and(|mut all| all.any(|flag| flag == name)),
        };
        let little =
            has(2, atom!("little")) || has(16, atom!("native")) && cfg!(target_endian = "little");
        Layout { kind, unit, little, signed: has(4, atom!("signed")) }
    }

    /// `len` bits from the module's table of strings.
    fn string(&mut self, offset: &Operand, len: u64) -> Result<Src> {
        let bytes = self.file.strings.get(self.unsigned::<usize>(offset)?..);
        let bytes = bytes.filter(|bytes| len <= 8 * bytes.len() as u64);
        let bytes = bytes.ok_or_else(|| malformed("a string is not in the table"))?;
        let bits = Heap::default().alloc().bits(bytes, len).to_term();
        Ok(self.constant(bits))
    }
}

/// Whether this starts the loop of a binary comprehension over zipped generators. The compiler drops
/// the result of each append there, and relies on OTP's changing the binary itself.
pub(super) fn starts_zip(Operation { opcode, operands }: &Operation) -> bool {
    matches!((opcode, &operands[..]), (func_info, [_, Atom(name), _]) if name.as_str().contains("-bzip$^"))
}

/// Whether `first` only tests for the bits that `second` takes, which tests for them itself.
fn is_implied(first: &Instruction, second: &Instruction) -> bool {
    match (first, second) {
        (
            &Ensure { bits: needed, unit: 1, .. },
            TakeSmall { bits, .. } | MatchSmall { bits, .. },
        ) => needed == u64::from(*bits),
        _ => false,
    }
}
