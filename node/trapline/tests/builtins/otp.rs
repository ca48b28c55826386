//! Comparing calls with a real OTP's.

use trapline::{Node, Term, blocking};

use crate::common::otp;
use crate::support::Call;

const APPLY: &str = "fun({M, F, Args}) ->
    try {ok, apply(binary_to_atom(M), binary_to_atom(F), Args)}
    catch error:Reason -> {error, Reason}
    end
end";

/// OTP's [outcome](Call::outcome) for each call, or `None` if there is no OTP.
pub(crate) async fn ask(calls: &[Call]) -> Option<Vec<Term>> {
    let calls: Vec<_> = calls.iter().map(|c| (c.module, c.function, c.args.clone())).collect();
    blocking(move || otp::ask(APPLY, &calls)).await
}

/// Asserts that each call has the same outcome here as on OTP.
pub(crate) async fn assert_agrees(node: &Node, calls: &[Call]) {
    assert_agrees_on(node, calls, |outcome| outcome).await;
}

/// Asserts the same of the part of each outcome that `essence` keeps.
pub(crate) async fn assert_agrees_on(node: &Node, calls: &[Call], essence: fn(Term) -> Term) {
    // Trapline's calls come first, since decoding OTP's results would create the atoms in them.
    let mut ours = Vec::new();
    for call in calls {
        ours.push(essence(call.outcome(node).await));
    }
    let Some(theirs) = ask(calls).await else { return };
    let mut differences = Vec::new();
    for ((call, ours), theirs) in calls.iter().zip(ours).zip(theirs.into_iter().map(essence)) {
        if ours != theirs {
            differences.push(format!("{call} gives {ours:.150}, but on OTP {theirs:.150}"));
        }
    }
    otp::assert_none(&differences);
}
