//! The checks notice a history that has been tampered with.

use trapline::Reason;

use crate::check::check;
use crate::history::{Entry, Event};

/// The rule that `forge` breaks, in the first history that has a pair of neighbours that `fit`.
fn broken_by(fit: fn(&Event, &Event) -> bool, forge: fn(&mut Vec<Entry>, usize)) -> &'static str {
    let forged = (0..100).find_map(|seed| {
        let mut history = crate::run(seed);
        let fits =
            |pair: &[Entry]| pair[0].who == pair[1].who && fit(&pair[0].event, &pair[1].event);
        let index = history.windows(2).position(fits)?;
        forge(&mut history, index);
        Some(history)
    });
    check(&forged.unwrap()).unwrap_err().rule
}

fn are_in_a_row(first: &Event, second: &Event) -> bool {
    let Event::Received { from, number } = *first else { return false };
    *second == Event::Received { from, number: number + 1 }
}

fn swap(history: &mut Vec<Entry>, index: usize) {
    let entry = history.remove(index);
    history.insert(index + 1, entry);
}

#[test]
fn a_forged_reordering_is_noticed() {
    assert_eq!(broken_by(are_in_a_row, swap), "M8: signals arrive in the order sent");
}

#[test]
fn a_forged_duplicate_is_noticed() {
    let rule = broken_by(are_in_a_row, |history, i| history.insert(i, history[i].clone()));
    assert_eq!(rule, "M8: a signal arrives at most once");
}

#[test]
fn a_forged_gap_is_noticed() {
    let rule = broken_by(are_in_a_row, |history, index| _ = history.remove(index));
    assert_eq!(rule, "M8: no gap without a noconnection");
}

#[test]
fn a_forged_late_noconnection_is_noticed() {
    let fit = |first: &Event, second: &Event| match (first, second) {
        (Event::Fired(_, node, why), Event::Down(down, _)) => {
            node == down && *why == Reason::NOCONNECTION
        }
        _ => false,
    };
    assert_eq!(broken_by(fit, swap), "N1: links and monitors fire before nodedown");
}
