//! A clause's head: a pattern with `'_'` for anything, and the variables `'$0'`, `'$1'` and so on.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use smallvec::{SmallVec, smallvec};
use trapline_term::heap::Raw;
use trapline_term::{Term, TermRef, atom};

use crate::ets::SpecError;
use crate::guards::cost;

/// The values of a head's variables, in the order in which they first appear.
pub(super) type Bound<'h> = SmallVec<[TermRef<'h>; 8]>;
/// Where each variable's value is in [`Bound`], by the variable's number.
pub(super) type Variables = BTreeMap<u64, usize>;

/// The pattern's parts, each before its own parts.
pub(super) struct Head(Vec<Test>);

/// Takes the next term off a stack, and puts its parts there.
enum Test {
    Anything,
    Bind,
    SameAs(usize),
    Literal(Term),
    Tuple(usize),
    Cell,
    /// A map with at least these keys.
    Map(Vec<Term>),
}

/// The number of a variable such as `'$12'`. With a leading zero it is a plain atom.
pub(super) fn variable_number(term: TermRef<'_>) -> Option<u64> {
    match term.as_atom()?.as_str().strip_prefix('$')? {
        "0" => Some(0),
        digits if digits.starts_with(['0', '+']) => None,
        digits => digits.parse().ok(),
    }
}

pub(super) fn is_variable(term: TermRef<'_>) -> bool {
    term == atom!("_") || variable_number(term).is_some()
}

/// Whether a pattern's outermost layer stands for many terms. A map matches any larger map too.
pub(in crate::ets) fn is_open(pattern: TermRef<'_>) -> bool {
    is_variable(pattern) || pattern.as_map().is_some()
}

/// Whether a pattern matches nothing but itself.
pub(in crate::ets) fn is_literal(pattern: TermRef<'_>) -> bool {
    let mut pending: Bound<'_> = smallvec![pattern];
    while let Some(part) = pending.pop() {
        if is_open(part) {
            return false;
        }
        pending.extend_from_slice(part.as_tuple().unwrap_or_default());
        pending.extend(part.as_cell().into_iter().flatten().copied());
    }
    true
}

impl Head {
    pub(super) fn compile(pattern: TermRef<'_>) -> Result<(Self, Variables), SpecError> {
        let (mut tests, mut variables) = (Vec::new(), Variables::new());
        let mut pending = vec![pattern];
        while let Some(part) = pending.pop() {
            tests.push(if part == atom!("_") {
                Test::Anything
            } else if let Some(number) = variable_number(part) {
                let slot = variables.len();
                match variables.entry(number) {
                    Entry::Occupied(known) => Test::SameAs(*known.get()),
                    Entry::Vacant(new) => {
                        new.insert(slot);
                        Test::Bind
                    }
                }
            } else if let Some(elements) = part.as_tuple() {
                pending.extend(elements.iter().rev());
                Test::Tuple(elements.len())
            } else if let Some(&[head, tail]) = part.as_cell() {
                pending.extend([tail, head]);
                Test::Cell
            } else if let Some(map) = part.as_map() {
                if let Some((key, _)) = map.iter().find(|&(key, _)| is_variable(key)) {
                    return Err(SpecError::VariableKey(key.to_term()));
                }
                pending.extend(map.iter().map(|(_, value)| value));
                Test::Map(map.iter().map(|(key, _)| key.to_term()).collect())
            } else {
                Test::Literal(part.to_term())
            });
        }
        Ok((Self(tests), variables))
    }

    /// Fills `bound` if the row matches, and adds the work done to `steps`.
    pub(super) fn matches<'h>(
        &self,
        row: TermRef<'h>,
        bound: &mut Bound<'h>,
        steps: &mut usize,
    ) -> bool {
        bound.clear();
        let mut pending: Bound<'h> = smallvec![row];
        self.0.iter().all(|test| {
            *steps += 1;
            test.run(&mut pending, bound).is_some()
        })
    }
}

impl Test {
    fn run<'h>(&self, pending: &mut Bound<'h>, bound: &mut Bound<'h>) -> Option<()> {
        let term = pending.pop()?;
        match self {
            Self::Anything => {}
            Self::Bind => bound.push(term),
            Self::SameAs(slot) => cost::equal(term, bound[*slot]).then_some(())?,
            Self::Literal(literal) => cost::equal(term, literal.as_ref()).then_some(())?,
            Self::Tuple(len) => {
                let elements = term.as_tuple().filter(|elements| elements.len() == *len)?;
                pending.extend(elements.iter().rev().copied());
            }
            Self::Cell => pending.extend(term.as_cell().map(|&[head, tail]| [tail, head])?),
            Self::Map(keys) => {
                let map = term.as_map()?;
                for key in keys {
                    pending.push(map.get(key)?);
                }
            }
        }
        Some(())
    }
}
