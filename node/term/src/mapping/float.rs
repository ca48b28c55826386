//! The floats that Erlang doesn't have, as atoms.

pub(super) fn atom(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "infinity",
        f64::NEG_INFINITY => "neg_infinity",
        _ => "nan",
    }
}

pub(super) fn of_atom(text: &[u8]) -> Option<f64> {
    [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].into_iter().find(|&v| atom(v).as_bytes() == text)
}
