//! Between Rust values and a table's terms. A [`Term`] passes as it is, without a copy.

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::Trap;
use trapline_term::{EncodeError, Term};

use crate::ets::{Result, steps};
use crate::guards::cost;

/// What can stand for a key of type `K`: a `K`, a `str` for a `String`, or a slice for a `Vec`.
pub trait AsKey<K> {
    /// The term that the equal `K` converts to.
    fn to_key(&self) -> Result<Term, EncodeError>;
}

impl<K: Serialize + 'static> AsKey<K> for K {
    fn to_key(&self) -> Result<Term, EncodeError> {
        encode(self)
    }
}

impl AsKey<String> for str {
    fn to_key(&self) -> Result<Term, EncodeError> {
        Ok(self.into())
    }
}

impl<T: Serialize> AsKey<Vec<T>> for [T] {
    fn to_key(&self) -> Result<Term, EncodeError> {
        Term::from_value(self)
    }
}

pub(super) fn encode<T: Serialize + 'static>(value: &T) -> Result<Term, EncodeError> {
    match <dyn Any>::downcast_ref::<Term>(value) {
        Some(term) => Ok(term.clone()),
        None => Term::from_value(value).inspect(|term| cost::walk(term.as_ref())),
    }
}

pub(super) fn decode<T: DeserializeOwned + 'static>(node: &Node, term: &Term) -> Result<T> {
    let mut same = None::<T>;
    if let Some(same) = <dyn Any>::downcast_mut::<Option<Term>>(&mut same) {
        *same = Some(term.clone());
    }
    same.map(Ok).unwrap_or_else(|| {
        cost::walk(term.as_ref());
        Ok(node.decode(term)?)
    })
}

/// Converts any number of results, in slices and with no lock held.
pub(super) fn decode_all<T: DeserializeOwned + 'static>(
    node: &Node,
    terms: Vec<Term>,
) -> impl Future<Output = Result<Vec<T>>> {
    steps::filter_map(&"ets:decode", terms.into_iter(), |term| decode(node, &term).map(Some)).run()
}

/// Converts each value as it is reached.
///
/// A public function that takes an iterator says that its future is `Send`. Left to infer that, the
/// compiler fails on such callers as `insert_all(names.iter().map(|name| ..))`.
pub(super) fn encode_each<T: Serialize + 'static>(
    values: impl IntoIterator<Item = T, IntoIter: Send>,
) -> impl Iterator<Item = Result<Term>> + Send {
    values.into_iter().map(|value| Ok(encode(&value)?))
}
