//! Changing elements of a set's row, all or none.

use trapline_term::heap::FragmentBuilder;
use trapline_term::{Term, TermRef};

use super::Store;
use crate::ets::{Result, TableError};
use crate::guards::{Value, cost, number};

/// A change to an integer in a row. A plain `i64` converts to one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Counter {
    amount: Term,
    position: Option<usize>,
    limit: Option<(Term, Term)>,
}

impl Counter {
    /// Adds an integer, which may be negative, to the element that follows the key.
    pub fn by(amount: impl Into<Term>) -> Self {
        Self { amount: amount.into(), position: None, limit: None }
    }

    /// Changes the element at this position instead. Positions count from 1.
    pub fn at(mut self, position: usize) -> Self {
        self.position = Some(position);
        self
    }

    /// Sets the counter to `reset` if it ends above `limit`, or below it when counting down.
    pub fn limit(mut self, limit: impl Into<Term>, reset: impl Into<Term>) -> Self {
        self.limit = Some((limit.into(), reset.into()));
        self
    }

    fn apply(&self, old: TermRef<'_>) -> Result<Term> {
        let amount = integer(self.amount.as_ref())?;
        let new = number::add(integer(old)?, amount).or(Err(TableError::Overflow))?;
        let Some((limit, reset)) = &self.limit else { return Ok(new) };
        let order = new.as_ref().cmp(&integer(limit.as_ref())?);
        let is_past = if self.amount < Term::from(0) { order.is_lt() } else { order.is_gt() };
        integer(reset.as_ref())?;
        Ok(if is_past { reset.clone() } else { new })
    }
}

impl From<i64> for Counter {
    fn from(amount: i64) -> Self {
        Self::by(amount)
    }
}

fn integer(term: TermRef<'_>) -> Result<TermRef<'_>> {
    number::is_integer(term).then_some(term).ok_or_else(|| TableError::NotInteger(cost::copy(term)))
}

/// A row while it is being changed.
struct RowUpdate<'h> {
    elements: Vec<Value<'h>>,
    key_position: usize,
}

impl<'h> RowUpdate<'h> {
    fn element(&mut self, position: usize) -> Result<&mut Value<'h>> {
        if position == self.key_position {
            return Err(TableError::KeyChange);
        }
        let element = position.checked_sub(1).and_then(|index| self.elements.get_mut(index));
        element.ok_or(TableError::BadPosition(position))
    }

    fn finish(self) -> Term {
        let row = FragmentBuilder::build(|builder| {
            self.elements.iter().for_each(|element| builder.copy(element.get()));
            builder.tuple(self.elements.len());
        });
        cost::walk(row.as_ref());
        row
    }
}

impl Store {
    /// Applies the counters in turn, and gives the value after each. A key with no row starts from
    /// `default`.
    pub fn update_counters(
        &mut self,
        key: TermRef<'_>,
        counters: &[Counter],
        default: Option<&Term>,
    ) -> Result<Vec<Term>> {
        let values = self.update(key, default, |update| {
            let apply = |counter: &Counter| {
                let element =
                    update.element(counter.position.unwrap_or(update.key_position + 1))?;
                let new = counter.apply(element.get())?;
                *element = new.clone().into();
                Ok(new)
            };
            counters.iter().map(apply).collect()
        });
        values?.ok_or_else(|| TableError::NoRow(cost::copy(key)))
    }

    /// Sets the elements at these positions, and returns whether there was a row or a `default`.
    pub fn update_elements(
        &mut self,
        key: TermRef<'_>,
        changes: &[(usize, Term)],
        default: Option<&Term>,
    ) -> Result<bool> {
        let updated = self.update(key, default, |update| {
            changes.iter().try_for_each(|(position, value)| {
                update.element(*position).map(|element| *element = value.clone().into())
            })
        });
        Ok(updated?.is_some())
    }

    /// The row that an update would start from: the key's, or else `default`.
    pub fn row_to_update<'a>(
        &'a self,
        key: TermRef<'_>,
        default: Option<&'a Term>,
    ) -> Result<Option<&'a Term>> {
        default.map(|default| self.schema.checked_key(default)).transpose()?;
        if !self.schema.kind.is_set() {
            return Err(TableError::WrongKind(self.schema.kind));
        }
        Ok(self.index.get(key).map(|group| group.first()).or(default))
    }

    fn update<T>(
        &mut self,
        key: TermRef<'_>,
        default: Option<&Term>,
        change: impl FnOnce(&mut RowUpdate<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(row) = self.row_to_update(key, default)? else { return Ok(None) };
        let elements = row.as_tuple().unwrap_or_default().iter().copied().map(Value::from);
        let key_position = self.schema.key_position;
        let mut update = RowUpdate { elements: elements.collect(), key_position };
        if default.is_some_and(|default| std::ptr::eq(row, default)) {
            update.elements[key_position - 1] = key.into();
        }
        let result = change(&mut update)?;
        let row = update.finish();
        self.insert(row).map(|()| Some(result))
    }
}
