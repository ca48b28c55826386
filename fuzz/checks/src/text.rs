//! The text form.

use trapline_term::{Pid, Ref, Term};

use crate::external::{encode, survives_encoding};
use crate::{Verdict, refused};

/// Parses `input` as a term. One that parses must print as text that parses to the same term.
pub fn text(input: &[u8]) -> Verdict {
    let text = String::from_utf8_lossy(input);
    let parsed = text.parse::<Term>();
    let term = parsed.as_ref().ok();
    // Only a term may end with a dot, so the converse doesn't hold.
    assert!(text.parse::<Pid>().ok().is_none_or(|pid| term.and_then(Term::as_pid) == Some(pid)));
    assert!(text.parse::<Ref>().ok().is_none_or(|r| term.and_then(Term::as_reference) == Some(r)));
    match parsed {
        Ok(term) => {
            survives_printing(&term);
            survives_encoding(&term);
            Verdict::Accepted
        }
        Err(error) => {
            let before = text.get(..error.offset()).expect("an error's place is in the text");
            assert_eq!(error.line(), before.split('\n').count());
            refused(error)
        }
    }
}

pub(crate) fn survives_printing(term: &Term) {
    let printed = term.to_string();
    assert!(!printed.contains(char::is_control), "{printed:?}");
    let again: Term = printed.parse().unwrap_or_else(|error| panic!("{printed}: {error}"));
    assert_eq!(&again, term);
    assert_eq!(encode(&again), encode(term), "{printed}");

    // A large integer changes its base when it is cut, so only the length is certain.
    let clipped = format!("{term:.20}");
    match printed.chars().count() {
        ..=20 => assert_eq!(clipped, printed),
        _ => assert_eq!(clipped.strip_suffix("...").map(|kept| kept.chars().count()), Some(20)),
    }
}
