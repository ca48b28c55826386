//! Proving that a spec's results keep their rows' keys, before `select_replace` changes anything.

use trapline_term::heap::Raw;
use trapline_term::{TermRef, atom};

use super::MatchSpec;
use super::compile::Form;
use super::expression::Shape;
use super::head::{is_literal, variable_number};

impl MatchSpec {
    /// Whether each result is sure to be a tuple with its row's key.
    pub(in crate::ets) fn keeps_key(&self, key_position: usize) -> bool {
        self.clause_sources().all(|[head, _, body]| match body.as_cell() {
            Some(&[result, rest]) if rest.is_nil() => keeps_key(head, result, key_position),
            _ => false,
        })
    }
}

fn keeps_key<'h>(head: TermRef<'h>, result: TermRef<'h>, position: usize) -> bool {
    let key_in = |elements: &[TermRef<'h>]| elements.get(position - 1).copied();
    match (head.as_tuple().and_then(key_in), Form::of(result)) {
        (_, Form::Row) => true,
        (Some(key), Form::Constant(row)) => {
            is_literal(key) && row.as_tuple().and_then(key_in) == Some(key)
        }
        (Some(key), Form::Build(Shape::Tuple, elements)) => {
            key_in(&elements).is_some_and(|new| reads_key(new, position) || rebuilds(key, new))
        }
        _ => false,
    }
}

/// Whether the expression is `{element, Position, '$_'}`.
fn reads_key(expression: TermRef<'_>, position: usize) -> bool {
    matches!(expression.as_tuple(), Some(&[name, at, of])
        if name == atom!("element") && at.as_int() == position.try_into().ok() && of == atom!("$_"))
}

/// Whether the expression makes just what the pattern matched.
fn rebuilds<'h>(pattern: TermRef<'h>, expression: TermRef<'h>) -> bool {
    let mut pending = vec![(pattern, expression)];
    while let Some((pattern, expression)) = pending.pop() {
        if let Some((pattern, expression)) = pattern.as_cell().zip(expression.as_cell()) {
            pending.extend([(pattern[1], expression[1]), (pattern[0], expression[0])]);
            continue;
        }
        match (pattern.as_tuple(), Form::of(expression)) {
            (_, Form::Variable(number)) if variable_number(pattern) == Some(number) => {}
            (_, Form::Constant(value)) if value == pattern && is_literal(pattern) => {}
            (Some(patterns), Form::Build(Shape::Tuple, parts)) if patterns.len() == parts.len() => {
                pending.extend(patterns.iter().copied().zip(parts));
            }
            _ => return false,
        }
    }
    true
}
