//! The functions that Erlang allows in a guard: arithmetic, comparisons, type tests and selectors.
//!
//! Match specs find them by name, and bytecode can call them directly. None of them traps. Those
//! whose work grows with their arguments charge the running process for it.

pub mod cost;
pub mod data;
pub mod number;

use trapline_term::heap::Raw;
use trapline_term::{Atom, Term, TermRef, View};

use self::cost::{compare, equal};
use self::data::boolean;

/// Why a function has no result, by the name of the error that Erlang raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardError {
    /// An argument is of the wrong type, or out of range.
    Badarg,
    /// An operand isn't a number, or the result isn't one.
    Badarith,
    /// The argument that should be a map is not.
    Badmap,
    /// The map doesn't have the key.
    Badkey,
    /// The integer would be too large.
    SystemLimit,
}

/// A result, which is copied only if it is no part of an argument.
#[derive(Clone, Debug)]
pub enum Value<'h> {
    /// A term that lies in some heap already.
    Borrowed(TermRef<'h>),
    /// A new term.
    Owned(Term),
}

impl Value<'_> {
    /// Borrows the term.
    pub fn get(&self) -> TermRef<'_> {
        match self {
            Self::Borrowed(term) => *term,
            Self::Owned(term) => term.as_ref(),
        }
    }

    /// The term, copied and charged for if it was borrowed.
    pub fn into_term(self) -> Term {
        match self {
            Self::Borrowed(term) => cost::copy(term),
            Self::Owned(term) => term,
        }
    }
}

impl<'h> From<TermRef<'h>> for Value<'h> {
    fn from(term: TermRef<'h>) -> Self {
        Self::Borrowed(term)
    }
}

impl From<Term> for Value<'_> {
    fn from(term: Term) -> Self {
        Self::Owned(term)
    }
}

impl From<Atom> for Value<'_> {
    fn from(atom: Atom) -> Self {
        Self::Borrowed(atom.into())
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Atom::from(value).into()
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Owned(count.into())
    }
}

/// A guard function, given all its arguments.
pub type Function = for<'h> fn(&[TermRef<'h>]) -> Result<Value<'h>, GuardError>;

macro_rules! functions {
    ($($name:literal($($argument:ident),+) => $result:expr,)*) => {
        /// Each function with its name and arity. `self/0` and `node/0` are left to the caller, who
        /// knows where the code runs.
        pub const ALL: &[(&str, u8, Function)] = &[$(
            ($name, [$(stringify!($argument)),+].len() as u8, |arguments| match *arguments {
                [$($argument),+] => Ok($result.into()),
                _ => Err(GuardError::Badarg),
            })
        ),*];
    };
}

/// The function with this name and arity.
pub fn find(name: &str, arity: usize) -> Option<Function> {
    ALL.iter().find(|other| other.0 == name && usize::from(other.1) == arity).map(|found| found.2)
}

functions! {
    "=:="(a, b) => equal(a, b),
    "=/="(a, b) => !equal(a, b),
    "=="(a, b) => compare(a, b).is_eq(),
    "/="(a, b) => compare(a, b).is_ne(),
    "<"(a, b) => compare(a, b).is_lt(),
    "=<"(a, b) => compare(a, b).is_le(),
    ">"(a, b) => compare(a, b).is_gt(),
    ">="(a, b) => compare(a, b).is_ge(),
    "min"(a, b) => if compare(a, b).is_le() { a } else { b },
    "max"(a, b) => if compare(a, b).is_ge() { a } else { b },

    "not"(a) => !boolean(a)?,
    "and"(a, b) => boolean(a)? & boolean(b)?,
    "or"(a, b) => boolean(a)? | boolean(b)?,
    "xor"(a, b) => boolean(a)? ^ boolean(b)?,

    "+"(a) => number::plus(a)?,
    "-"(a) => number::negate(a)?,
    "+"(a, b) => number::add(a, b)?,
    "-"(a, b) => number::subtract(a, b)?,
    "*"(a, b) => number::multiply(a, b)?,
    "/"(a, b) => number::divide(a, b)?,
    "div"(a, b) => number::div(a, b)?,
    "rem"(a, b) => number::rem(a, b)?,
    "bnot"(a) => number::bnot(a)?,
    "band"(a, b) => number::band(a, b)?,
    "bor"(a, b) => number::bor(a, b)?,
    "bxor"(a, b) => number::bxor(a, b)?,
    "bsl"(a, b) => number::bsl(a, b)?,
    "bsr"(a, b) => number::bsr(a, b)?,
    "abs"(a) => number::abs(a)?,
    "float"(a) => number::float(a)?,
    "ceil"(a) => number::to_integer(a, f64::ceil)?,
    "floor"(a) => number::to_integer(a, f64::floor)?,
    "round"(a) => number::to_integer(a, f64::round)?,
    "trunc"(a) => number::to_integer(a, f64::trunc)?,

    "is_atom"(a) => a.as_atom().is_some(),
    "is_binary"(a) => a.as_bytes().is_some(),
    "is_bitstring"(a) => matches!(a.view(), View::Binary(_) | View::Bitstring(_)),
    "is_boolean"(a) => a.as_bool().is_some(),
    "is_float"(a) => a.as_float().is_some(),
    "is_function"(a) => matches!(a.view(), View::Fun(_) | View::Export(_)),
    "is_function"(a, arity) => data::is_function(a, arity)?,
    "is_integer"(a) => number::is_integer(a),
    "is_integer"(a, low, high) => number::is_integer_within(a, low, high)?,
    "is_list"(a) => matches!(a.view(), View::List(_)),
    "is_map"(a) => a.as_map().is_some(),
    "is_number"(a) => number::is_number(a),
    "is_pid"(a) => a.as_pid().is_some(),
    "is_port"(a) => matches!(a.view(), View::Port(_)),
    "is_record"(a, tag, size) => data::is_record(a, tag, size)?,
    "is_reference"(a) => a.as_reference().is_some(),
    "is_tuple"(a) => a.as_tuple().is_some(),

    "element"(position, tuple) => data::element(position, tuple)?,
    "tuple_size"(tuple) => tuple.as_tuple().ok_or(GuardError::Badarg)?.len(),
    "hd"(list) => list.as_cell().ok_or(GuardError::Badarg)?[0],
    "tl"(list) => list.as_cell().ok_or(GuardError::Badarg)?[1],
    "length"(list) => data::length(list)?,
    "map_size"(map) => map.as_map().ok_or(GuardError::Badmap)?.len(),
    "map_get"(key, map) => data::map_find(key, map)?.ok_or(GuardError::Badkey)?,
    "is_map_key"(key, map) => data::map_find(key, map)?.is_some(),
    "size"(a) => data::size(a)?,
    "bit_size"(bits) => data::bit_size(bits)?,
    "byte_size"(bits) => data::bit_size(bits)?.div_ceil(8),
    "binary_part"(binary, part) => match part.as_tuple() {
        Some(&[start, len]) => data::binary_part(binary, start, len),
        _ => Err(GuardError::Badarg),
    }?,
    "binary_part"(binary, start, len) => data::binary_part(binary, start, len)?,
    "node"(a) => data::node(a)?,
}
