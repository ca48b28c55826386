//! Operands, in the compact encoding: a tag of three bits, and a number of any size.

use num_bigint::{BigInt, Sign};
use trapline_term::heap::{FragmentBuilder, Heap, MAX_INT_DIGITS};
use trapline_term::{Atom, Term};

use super::Atoms;
use super::reader::Reader;
use crate::error::{Result, malformed};

/// An operand as the compiler wrote it.
#[derive(Debug, Clone)]
pub(crate) enum Operand {
    /// A count, a size or an index. An allocation list becomes the words that it comes to.
    Unsigned(u32),
    Integer(Term),
    Atom(Atom),
    Nil,
    Literal(u32),
    X(u32),
    Y(u32),
    Float(u32),
    Label(u32),
    List(Vec<Operand>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tag {
    Unsigned,
    Integer,
    Atom,
    X,
    Y,
    Label,
    Character,
    Extended,
}

impl Tag {
    fn of(byte: u8) -> Self {
        use Tag::*;
        [Unsigned, Integer, Atom, X, Y, Label, Character, Extended][usize::from(byte & 7)]
    }
}

impl Operand {
    pub(super) fn read(code: &mut Reader<'_>, atoms: &Atoms) -> Result<Self> {
        const LIST: u8 = 0x17;

        if code.rest.first() != Some(&LIST) {
            return Self::single(code, atoms);
        }
        code.u8()?;
        let len = unsigned(code)?;
        code.repeat(len, |code| Self::single(code, atoms)).map(Self::List)
    }

    fn single(code: &mut Reader<'_>, atoms: &Atoms) -> Result<Self> {
        let first = code.u8()?;
        Ok(match Tag::of(first) {
            Tag::Extended => return Self::extended(first >> 4, code),
            Tag::Integer | Tag::Character => Self::Integer(integer(&number(first, code)?)),
            // The bits of `=:=` in `bs_match` are the only unsigned operand that can be large.
            Tag::Unsigned => {
                let value = number(first, code)?;
                u32::try_from(&value)
                    .map_or_else(|_| Self::Integer(integer(&value)), Self::Unsigned)
            }
            Tag::Atom => match index(first, code)? {
                0 => Self::Nil,
                number => Self::Atom(atoms.get(number)?),
            },
            Tag::X => Self::X(index(first, code)?),
            Tag::Y => Self::Y(index(first, code)?),
            Tag::Label => Self::Label(index(first, code)?),
        })
    }

    fn extended(kind: u8, code: &mut Reader<'_>) -> Result<Self> {
        match kind {
            2 => unsigned(code).map(Self::Float),
            3 => allocation(code).map(Self::Unsigned),
            4 => unsigned(code).map(Self::Literal),
            // A register with its type, which only a compiler to native code has a use for.
            5 => match (tagged(code)?, unsigned(code)?) {
                ((Tag::X, index), _) => Ok(Self::X(index)),
                ((Tag::Y, index), _) => Ok(Self::Y(index)),
                _ => Err(malformed("a typed operand is no register")),
            },
            _ => Err(malformed(format!("an operand is of the unknown kind {kind}"))),
        }
    }
}

/// The words that a list of counts of words, floats and funs comes to.
fn allocation(code: &mut Reader<'_>) -> Result<u32> {
    (0..unsigned(code)?).try_fold(0_u32, |words, _| {
        let (kind, count) = (unsigned(code)?, unsigned(code)?);
        let sizes = [1, Heap::FLOAT_WORDS, Heap::FUN_WORDS];
        let size = sizes
            .get(kind as usize)
            .ok_or_else(|| malformed(format!("an allocation is of the unknown kind {kind}")))?;
        let sum = count.checked_mul(*size as u32).and_then(|more| words.checked_add(more));
        sum.ok_or_else(|| malformed("an allocation is too large"))
    })
}

/// A tag and its number, which is `u32::MAX` if it doesn't fit.
pub(super) fn saturated(code: &mut Reader<'_>) -> Result<(Tag, u32)> {
    let first = code.u8()?;
    let value = match short(first, code)? {
        Some(value) => value,
        None => long(first, code)?.try_into().unwrap_or(u32::MAX),
    };
    Ok((Tag::of(first), value))
}

fn tagged(code: &mut Reader<'_>) -> Result<(Tag, u32)> {
    let first = code.u8()?;
    Ok((Tag::of(first), index(first, code)?))
}

pub(super) fn unsigned(code: &mut Reader<'_>) -> Result<u32> {
    match tagged(code)? {
        (Tag::Unsigned, value) => Ok(value),
        _ => Err(malformed("a count is not an unsigned number")),
    }
}

fn index(first: u8, code: &mut Reader<'_>) -> Result<u32> {
    if let Some(value) = short(first, code)? {
        return Ok(value);
    }
    let len = usize::from(first >> 5) + 2;
    let value = u32::try_from(BigInt::from_signed_bytes_be(code.bytes(len)?)).ok();
    value.filter(|_| len <= 8).ok_or_else(|| malformed("an index is out of range"))
}

/// The value, if it has 4 or 11 bits.
fn short(first: u8, code: &mut Reader<'_>) -> Result<Option<u32>> {
    Ok(match first >> 3 & 3 {
        0 | 2 => Some(u32::from(first >> 4)),
        1 => Some(u32::from(first >> 5) << 8 | u32::from(code.u8()?)),
        _ => None,
    })
}

fn number(first: u8, code: &mut Reader<'_>) -> Result<BigInt> {
    short(first, code)?.map_or_else(|| long(first, code), |value| Ok(value.into()))
}

fn long(first: u8, code: &mut Reader<'_>) -> Result<BigInt> {
    let len = match first >> 5 {
        7 => unsigned(code)? as usize + 9,
        len => usize::from(len) + 2,
    };
    match len < 8 * MAX_INT_DIGITS {
        true => code.bytes(len).map(BigInt::from_signed_bytes_be),
        false => Err(malformed("an integer is too large")),
    }
}

fn integer(value: &BigInt) -> Term {
    i64::try_from(value).map(Term::from).unwrap_or_else(|_| {
        let (sign, magnitude) = value.to_bytes_le();
        FragmentBuilder::build(|builder| builder.big_int(sign == Sign::Minus, &magnitude))
    })
}
