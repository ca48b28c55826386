//! Changing elements of a set's row.

use smallvec::SmallVec;
use trapline_builtins::ets::{Counter, TableError};
use trapline_builtins::guards::{cost, number};
use trapline_term::{Term, TermRef, atom};

use super::Table;
use crate::vm::{Context, Fault, FromTerm, Items, Result};

at_once! {
    "update_counter" / 3 => update_counter(.., None),
    "update_counter" / 4 => update_counter,
    "update_element" / 3 => update_element(.., None),
    "update_element" / 4 => update_element,
}

fn update_counter<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    key: TermRef<'h>,
    changes: TermRef<'h>,
    default: Option<Term>,
) -> Result<'h> {
    let counters = match number::is_integer(changes) {
        true => Some([Counter::by(cost::copy(changes))].into()),
        false => one_or_many(changes, counter),
    };
    let mut values = Table::open(cx, table)?.write(|store| match counters {
        Some(counters) => store.update_counters(key, &counters, default.as_ref()).map_err(fault),
        None => match store.row_to_update(key, default.as_ref()).map_err(fault)? {
            Some(_) => Err(Fault::Badarg),
            None => Err(Fault::Cause(atom!("badkey"))),
        },
    })?;
    Ok(if changes.as_list().is_some() { cx.make(Items(values)) } else { cx.make(values.remove(0)) })
}

/// `{Position, Step}` or `{Position, Step, Limit, Reset}`.
fn counter(change: TermRef<'_>) -> Option<Counter> {
    let (position, step, limit) = match *change.as_tuple()? {
        [position, step] => (position, step, None),
        [position, step, limit, reset] => (position, step, Some((limit, reset))),
        _ => return None,
    };
    let mut numbers = [step].into_iter().chain(limit.into_iter().flat_map(<[_; 2]>::from));
    numbers.all(number::is_integer).then_some(())?;
    let counter = Counter::by(cost::copy(step)).at(self::position(position)?);
    Some(match limit {
        Some((limit, reset)) => counter.limit(cost::copy(limit), cost::copy(reset)),
        None => counter,
    })
}

fn update_element<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    key: TermRef<'h>,
    changes: TermRef<'h>,
    default: Option<Term>,
) -> Result<'h, bool> {
    let changes = one_or_many(changes, |change| {
        let (at, value) = FromTerm::from_term(change)?;
        Some((position(at)?, value))
    });
    let fault = |error| match error {
        TableError::WrongKind(_) => Fault::Badarg,
        _ => fault(error),
    };
    Table::open(cx, table)?.write(|store| match changes {
        Some(changes) => store.update_elements(key, &changes, default.as_ref()).map_err(fault),
        // OTP doesn't look at the changes unless there is a row to make them in.
        None => store
            .row_to_update(key, default.as_ref())
            .map_err(fault)?
            .map_or(Ok(false), |_| Err(Fault::Badarg)),
    })
}

/// The only row that an update is given is its default.
fn fault<'h>(error: TableError) -> Fault<'h> {
    match error {
        TableError::BadRow { .. } => Fault::Cause(atom!("default")),
        _ => error.into(),
    }
}

/// No row has a position 0, so that stands for the negative ones too.
fn position(position: TermRef<'_>) -> Option<usize> {
    Some(position.as_int()?.try_into().unwrap_or(0))
}

fn one_or_many<'h, T>(
    changes: TermRef<'h>,
    decode: impl Fn(TermRef<'h>) -> Option<T>,
) -> Option<SmallVec<[T; 1]>> {
    match changes.as_list() {
        Some(list) => list.map(decode).collect(),
        None => Some([decode(changes)?].into()),
    }
}
