//! The rules that a history must keep.

use std::collections::BTreeMap;

use trapline::CallError;

use super::journal::Digest;
use super::world::{History, Kind, Operation};

macro_rules! ensure {
    ($holds:expr, $($violation:tt)*) => {
        if !$holds {
            return Err(format!($($violation)*));
        }
    };
}

pub(super) fn check(history: &History) -> Result<(), String> {
    for (key, lists) in history.lists.iter().enumerate() {
        let list = lists[0].as_ref().map_err(|error| format!("liveness: key {key}: {error}"))?;
        let operations: Vec<_> = history.operations.iter().filter(|it| it.key == key).collect();
        check_key(&operations, list, history.is_gentle)?;
        ensure!(
            lists.iter().all(|other| other == &lists[0]),
            "liveness: key {key} gives {lists:?}"
        );
        ensure!(
            list.is_sorted_by_key(|(_, epoch)| epoch),
            "E1: the epochs of key {key} fall: {list:?}"
        );
    }
    ensure!(history.ticks.is_sorted(), "E7: two singletons held their fences: {:?}", history.ticks);
    ensure!(history.ticks_at_the_end > 0, "E7: the singleton doesn't run at the end");
    Ok(())
}

/// The last list fixes the order of the writes, and a read's answer fixes its place among them. So the
/// history is linearizable just if all answers agree with that list, and that order with the real one.
fn check_key(
    operations: &[&Operation],
    list: &[(u64, i64)],
    is_gentle: bool,
) -> Result<(), String> {
    let places: BTreeMap<_, _> =
        list.iter().zip(1..).map(|(&(value, _), len)| (value, len)).collect();
    ensure!(places.len() == list.len(), "linearizability: a value is twice in {list:?}");
    // Each effect's place in the order, and the moments between which it must have happened.
    let mut effects = Vec::new();
    let mut last_sent = BTreeMap::new();
    for &operation in operations {
        let Operation { kind, value, span: (start, end), ref outcome, .. } = *operation;
        let place = places.get(&value).copied();
        let is_append = matches!(kind, Kind::Append | Kind::AppendOnce);
        match outcome {
            Ok(Some(digest)) => {
                let is_prefix =
                    list.get(..digest.len).is_some_and(|prefix| Digest::of(prefix) == *digest);
                ensure!(is_prefix, "linearizability: {operation:?} saw what is not in {list:?}");
                ensure!(
                    !is_append || place == Some(digest.len),
                    "linearizability: {operation:?} is at {place:?}"
                );
                ensure!(kind != Kind::Fail, "E2: {operation:?} was answered");
                ensure!(kind != Kind::Later || place.is_some(), "E6: {operation:?} never fired");
                effects.push((2 * digest.len + usize::from(!is_append), start, end, operation));
            }
            Ok(None) => ensure!(place.is_some() || !is_gentle, "E4: {operation:?} is lost"),
            Err(error) => {
                let is_meant = kind == Kind::Fail && matches!(error, CallError::Failed(_));
                ensure!(!is_gentle || is_meant, "E4: {operation:?} failed without a fault");
                let may_show = error.may_have_been_handled() && kind != Kind::Fail;
                ensure!(may_show || place.is_none(), "linearizability: {operation:?} took effect");
            }
        }
        let Some(place) = place else { continue };
        effects.push((2 * place, start, u64::MAX, operation));
        if outcome.is_ok() && kind != Kind::Later {
            let before = last_sent.insert(operation.client, place);
            // A client whose node has restarted is another sender.
            ensure!(
                before < Some(place) || !is_gentle && operation.client % 4 != 3,
                "E4: {operation:?} has overtaken"
            );
        }
    }
    let is_sent =
        |value: &u64| operations.iter().any(|it| it.value == *value && it.kind != Kind::Read);
    ensure!(places.keys().all(is_sent), "linearizability: {list:?} has a value that nobody sent");
    for (place, _, end, first) in &effects {
        let early =
            effects.iter().find(|(later_place, start, ..)| end < start && later_place < place);
        ensure!(
            early.is_none(),
            "linearizability: {:?} began after {first:?} had ended",
            early.map(|it| it.3)
        );
    }
    Ok(())
}
