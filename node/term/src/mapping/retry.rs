//! Decoding a value, which for some types takes more than one try.
//!
//! For untagged enums, internally tagged enums and flattened structs, serde copies the input into a
//! tree of its own before any type has said what it expects, and then decodes from the copy. The
//! copy needs `Stop` where the input has `stop`, and a map where it has `{add, 1}`, but only if an
//! enum is wanted there.
//!
//! A Rust sender says which it is in its [notes](super::any_noted), and one try does. A term from Erlang
//! has none, so serde's errors become [hints](super::hints) for another try.

use std::ops::Range;

use serde::de::{self, DeserializeOwned};

use super::any_state::AnyState;
use super::de::{Deserializer, Result};
use super::depth::{SHALLOW, STACK_PER_LEVEL};
use super::hints::{Feedback, Hints, NO_HINTS, NoteUse, Probe};
use super::session::OpenSession;
use crate::DecodeError;
use crate::etf::Limits;
use crate::etf::read::Reader;

/// How many of a message's floats that are too large for an `f32` are checked. Each takes a try.
const CHECKED_FLOATS: usize = 16;

/// How many of its units are checked one by one, and for how many more `Option`s around them.
const CHECKED_UNITS: usize = 16;
const MOST_OPTIONS: usize = 4;

/// How much of its input a value is.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Whole,
    Part { has_notes: bool },
}

/// Decodes from an encoding that isn't compressed.
#[inline(always)]
pub(super) fn deserialize<T: DeserializeOwned>(
    reader: Reader<'_>,
    limits: Limits,
    extent: Extent,
) -> Result<T> {
    let input = Input { reader, limits, extent, depth: limits.max_depth.min(SHALLOW) };
    let mut de = input.deserializer(&NO_HINTS);
    match input.read(&mut de) {
        Ok(value) if de.any.session.is_none() => Ok(value),
        first => input.conclude(first, de.any.session),
    }
}

#[derive(Clone, Copy)]
struct Input<'a> {
    reader: Reader<'a>,
    limits: Limits,
    extent: Extent,
    /// How many levels this stack has room for.
    depth: usize,
}

impl<'a> Input<'a> {
    #[inline(always)]
    fn deserializer<'p>(self, hints: &'p Hints) -> Deserializer<'a, 'p> {
        let may_have_notes = !matches!(self.extent, Extent::Part { has_notes: false });
        let any = AnyState::new(hints, self.limits.max_depth, may_have_notes);
        Deserializer::new(self.reader, Limits { max_depth: self.depth, ..self.limits }, any)
    }

    #[inline(always)]
    fn read<T: DeserializeOwned>(self, de: &mut Deserializer<'_, '_>) -> Result<T> {
        match self.extent {
            Extent::Whole => whole(de),
            Extent::Part { .. } => T::deserialize(de),
        }
    }

    /// Goes on from a first try that has failed, or has shown a term to a type that asked what it is.
    #[cold]
    fn conclude<T: DeserializeOwned>(
        self,
        first: Result<T>,
        session: Option<OpenSession>,
    ) -> Result<T> {
        let feedback = session.map(OpenSession::close).unwrap_or_default();
        let depth = self.limits.max_depth;
        match self.retry(first, feedback) {
            // serde recurses through its copy out of our sight, so the stack can't grow on the way.
            Err(DecodeError::TooDeep { .. }) if depth > self.depth => {
                stacker::grow(depth * STACK_PER_LEVEL, || {
                    let deep = Self { depth, ..self };
                    let (first, feedback) = deep.attempt(&NO_HINTS);
                    deep.retry(first, feedback)
                })
            }
            result => result,
        }
    }

    fn attempt<T: DeserializeOwned>(self, hints: &Hints) -> (Result<T>, Feedback) {
        let mut de = self.deserializer(hints);
        (self.read(&mut de), de.any.session.map(OpenSession::close).unwrap_or_default())
    }

    fn probe<T: DeserializeOwned>(self, hints: &Hints, probe: Probe) -> Feedback {
        self.attempt::<T>(&Hints { probe: Some(probe), ..hints.clone() }).1
    }

    /// Tries again for as long as there is something to learn. Even a success isn't final, since it
    /// may be a catch-all variant standing in for one that only lacked a hint.
    fn retry<T: DeserializeOwned>(self, mut best: Result<T>, mut feedback: Feedback) -> Result<T> {
        let (mut hints, mut huge_floats) = (Hints::default(), feedback.huge_floats.clone());
        let mut last_is_best = true;
        loop {
            if !(feedback.saw_bare_term
                && hints.learn(&feedback, |hints, it| self.probe::<T>(hints, it)))
            {
                hints.notes = match hints.notes {
                    _ if !feedback.has_notes => break,
                    NoteUse::Values if feedback.was_ambiguous => NoteUse::All,
                    // The sender's type is not the receiver's, but its term may fit.
                    NoteUse::Values | NoteUse::All if best.is_err() => NoteUse::Nothing,
                    _ => break,
                };
            }
            let result;
            (result, feedback) = self.attempt(&hints);
            last_is_best = result.is_ok() || best.is_err();
            if last_is_best {
                (best, huge_floats) = (result, feedback.huge_floats.clone());
            }
        }
        if last_is_best && !feedback.shown_units.is_empty() {
            best = best.and_then(|value| self.fill_options(value, &mut hints, &feedback));
        }
        // serde makes an `f32` of any float in its copy, even if that is infinite.
        for &(offset, value) in huge_floats.iter().take(CHECKED_FLOATS) {
            if best.is_ok() && self.probe::<T>(&hints, Probe::Float(offset)).wants_f32 == Some(true)
            {
                best =
                    Err(de::Error::custom(format_args!("expected f32, found the float {value:e}")));
            }
        }
        best
    }

    /// An `Option` takes a unit with too few `Some`s for `None`, without complaint, and a unit refuses
    /// too many. So the units get more until that happens: all together, and then one by one.
    fn fill_options<T: DeserializeOwned>(
        self,
        mut value: T,
        hints: &mut Hints,
        Feedback { shown_units, refused_units, .. }: &Feedback,
    ) -> Result<T> {
        let mut deepen = |units: Range<usize>| {
            let before = hints.deeper.len();
            for _ in 0..MOST_OPTIONS {
                hints.deeper.push(units.clone());
                match self.attempt(hints) {
                    (Ok(deeper), it) if it.refused_units <= *refused_units => value = deeper,
                    _ => {
                        hints.deeper.pop();
                        return hints.deeper.len() > before;
                    }
                }
            }
            // What takes any number of them, as a `Term` does, is no `Option`.
            false
        };
        deepen(0..usize::MAX);
        let each = shown_units.iter().take(CHECKED_UNITS).filter(|_| shown_units.len() > 1);
        if each.filter(|&&at| deepen(at..at + 1)).count() > 0 && shown_units.len() > CHECKED_UNITS {
            return Err(de::Error::custom(format_args!(
                "an untagged or flattened type can't tell `Some` from `None` for over \
                 {CHECKED_UNITS} units, of which some are in more `Option`s than others"
            )));
        }
        Ok(value)
    }
}

#[inline]
fn whole<T: DeserializeOwned>(de: &mut Deserializer<'_, '_>) -> Result<T> {
    de.reader.version()?;
    let result = T::deserialize(&mut *de);
    if result.is_ok() {
        de.reader.end()?;
        if de.any.has_notes() && de.reader.rest.is_empty() {
            return Err(de.reader.malformed("what looked like notes is a part of the term"));
        }
    }
    result
}
