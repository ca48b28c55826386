//! What serde's errors say about a type, for the [next try](super::retry) at a term without notes.
//!
//! Each try knows more of the program's types, so the input has no say in how many there are.

use std::ops::Range;

use serde::de::{Expected, Unexpected};

use super::{float, name};

pub(super) type Variants = &'static [&'static str];

/// What a [`Probe`] is shown as. No variant has this name.
pub(super) const PROBE: &str = "\0";

pub(super) static NO_HINTS: Hints = Hints {
    bare: Vec::new(),
    tagged: Vec::new(),
    units: Vec::new(),
    unit_form: UnitForm::Empty,
    deeper: Vec::new(),
    has_floats: false,
    has_addresses: false,
    undefined_is_variant: false,
    probe: None,
    notes: NoteUse::Values,
};

/// What earlier tries have shown about the type.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Hints {
    /// Enums that were wanted where the input has an atom.
    pub(super) bare: Vec<Variants>,
    /// Enums that were wanted where the input has a tagged tuple.
    pub(super) tagged: Vec<Variants>,
    /// The atoms that were wanted as `()` or as unit structs.
    pub(super) units: Vec<String>,
    pub(super) unit_form: UnitForm,
    /// Each range gives the units at its offsets one more `Some`.
    pub(super) deeper: Vec<Range<usize>>,
    /// Whether a float was wanted where the input has an atom such as `nan`.
    pub(super) has_floats: bool,
    /// Whether an IP or socket address was wanted, which serde's copy reads only from text.
    pub(super) has_addresses: bool,
    /// Whether an enum refused the input's only `undefined`, which is therefore no `None`.
    pub(super) undefined_is_variant: bool,
    pub(super) probe: Option<Probe>,
    pub(super) notes: NoteUse,
}

/// What is shown as [`PROBE`], so that the type which refuses it says what it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Probe {
    TaggedTuples,
    /// The atoms for a `bool` or a `None`.
    ReservedAtoms,
    /// The float at this offset.
    Float(usize),
}

/// How a unit is shown, in the order of trying. An `Option` takes a bare one for `None`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum UnitForm {
    #[default]
    Empty,
    InSome,
    Bare,
}

/// Which terms are shown as their notes say.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum NoteUse {
    /// All but [bare terms](super::any_noted::is_bare_term).
    #[default]
    Values,
    All,
    Nothing,
}

impl Hints {
    /// Returns whether there was anything new.
    pub(super) fn learn(
        &mut self,
        feedback: &Feedback,
        probe: impl Fn(&Self, Probe) -> Feedback,
    ) -> bool {
        let before = self.clone();
        add(&mut self.bare, &feedback.variants);
        add(&mut self.units, &feedback.units);
        if feedback.refused_units > 0 && !before.units.is_empty() {
            let was_first = self.unit_form == UnitForm::Empty;
            self.unit_form = if was_first { UnitForm::InSome } else { UnitForm::Bare };
        }
        self.has_floats |= feedback.wanted_float;
        self.has_addresses |= feedback.wanted_address;
        if *self == before && feedback.refused_sequence {
            add(&mut self.tagged, &probe(&before, Probe::TaggedTuples).variants);
        }
        if *self == before && feedback.refused_reserved {
            add(&mut self.bare, &probe(&before, Probe::ReservedAtoms).variants);
            self.undefined_is_variant |= *self == before && feedback.undefineds == 1;
        }
        *self != before
    }

    /// How many `Some`s the unit at `offset` is shown in.
    pub(super) fn somes_at(&self, offset: usize) -> usize {
        let deeper = self.deeper.iter().filter(|range| range.contains(&offset)).count();
        usize::from(self.unit_form == UnitForm::InSome) + deeper
    }

    pub(super) fn bare_variant(&self, atom: &[u8]) -> Option<(&'static str, Variants)> {
        self.bare.iter().find_map(|&variants| Some((name::variant(atom, variants)?, variants)))
    }

    pub(super) fn tagged_variant(&self, atom: &[u8]) -> Option<&'static str> {
        self.tagged.iter().find_map(|variants| name::variant(atom, variants))
    }
}

fn add<T: Clone + PartialEq>(known: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !known.contains(item) {
            known.push(item.clone());
        }
    }
}

/// What one try met, and what serde complained of.
#[derive(Default)]
pub(super) struct Feedback {
    pub(super) has_notes: bool,
    /// Whether anything was shown without notes.
    pub(super) saw_bare_term: bool,
    /// Whether two different terms had one fingerprint.
    pub(super) was_ambiguous: bool,
    /// How often `undefined` was shown outside a `Some`.
    pub(super) undefineds: usize,
    /// The floats that are too large for an `f32`, by offset.
    pub(super) huge_floats: Vec<(usize, f64)>,
    /// Whether the first float to refuse a probe was an `f32`.
    pub(super) wants_f32: Option<bool>,
    /// Where units were shown in a form that an `Option` could take for `None`.
    pub(super) shown_units: Vec<usize>,
    pub(super) refused_units: usize,
    variants: Vec<Variants>,
    units: Vec<String>,
    refused_sequence: bool,
    refused_reserved: bool,
    wanted_float: bool,
    wanted_address: bool,
}

impl Feedback {
    pub(super) fn note_variants(&mut self, variants: Variants) {
        add(&mut self.variants, &[variants]);
    }

    pub(super) fn note_refusal(&mut self, unexpected: Unexpected<'_>, expected: &dyn Expected) {
        let expected = expected.to_string();
        let (is_unit, is_float) =
            (expected.starts_with("unit"), matches!(&*expected, "f32" | "f64"));
        self.wanted_address |= expected.ends_with(" address");
        match unexpected {
            Unexpected::Seq => self.refused_sequence = true,
            Unexpected::Str(PROBE) if is_float => {
                self.wants_f32 = self.wants_f32.or(Some(expected == "f32"));
            }
            Unexpected::Map | Unexpected::Option if is_unit => self.refused_units += 1,
            Unexpected::Str("ok") if is_unit => add(&mut self.units, &["ok".to_owned()]),
            Unexpected::Str(atom) if is_float => {
                self.wanted_float |= float::of_atom(atom.as_bytes()).is_some();
            }
            Unexpected::Str(atom)
                if let Some(unit) = expected.strip_prefix("unit struct ")
                    && name::spells(atom.as_bytes(), unit) =>
            {
                add(&mut self.units, &[atom.to_owned()]);
            }
            // That is how serde's copy asks for a variant.
            Unexpected::Option | Unexpected::Bool(_) => {
                self.refused_reserved |= expected == "string or map";
            }
            _ => {}
        }
    }
}
