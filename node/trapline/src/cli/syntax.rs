//! How terms, names and functions are written on the command line.

use trapline_behaviours::entity::via::Name;
use trapline_dist::admin::Via;

use super::Failure;
use crate::{Atom, Dest, Term, atom};

/// Reads a term. `what` says in an error which one it is.
pub(super) fn term(text: &str, what: &str) -> Result<Term, Failure> {
    text.trim_start().parse().map_err(|error| {
        let hint = if has_bare_node_name(text) {
            "; a node's name needs single quotes, as in \"{name,'a@127.0.0.1'}\""
        } else {
            ""
        };
        Failure::usage(format!("cannot read {what} as a term: {error}{hint}"))
    })
}

/// Reads a registered name: the text as it stands, unless it is a quoted atom.
pub(super) fn name(text: &str) -> Result<Atom, Failure> {
    let text = text.trim_start();
    let name = if text.starts_with('\'') {
        let atom = term(text, "the name")?.as_atom();
        atom.ok_or_else(|| Failure::usage(format!("{text:?} is not one quoted atom")))?
    } else {
        Atom::new(text).map_err(|error| Failure::usage(format!("cannot use the name: {error}")))?
    };
    if name.as_str().is_empty() {
        return Err(Failure::usage("a registered name can't be empty"));
    }
    Ok(name)
}

/// Reads `DEST`: a tuple, a pid, an alias, or else a [`name`]. It gives the text of its term.
pub(super) fn dest(text: &str) -> Result<String, Failure> {
    if !text.trim_start().starts_with(['{', '<', '#']) {
        return Ok(Dest::Name(name(text)?).to_string());
    }
    let dest = term(text, "the destination")?;
    match Via::of(&dest) {
        Some(Via { module, name }) if module == atom!("trapline") => {
            _ = Name::try_from(name).map_err(Failure::usage)?;
        }
        Some(_) => {}
        None => _ = Dest::try_from(&dest).map_err(Failure::usage)?,
    }
    Ok(dest.to_string())
}

/// Splits `MOD:FUN`, and catches the ways that Erlang and Rust write a function.
pub(super) fn function(text: &str) -> Result<(&str, &str), Failure> {
    let is_arity = |(_, end): (&str, &str)| end.parse::<u8>().is_ok();
    let hint = match text.split_once(':') {
        _ if text.contains("::") => "write one colon, after the module's own name",
        _ if text.contains('(') => "leave out the parentheses, and give each argument after it",
        _ if text.rsplit_once('/').is_some_and(is_arity) => {
            "leave out the arity, which is the number of arguments"
        }
        Some((module, function)) if !module.is_empty() && !function.is_empty() => {
            return Ok((module, function));
        }
        _ => "give both the module and the function",
    };
    Err(Failure::usage(format!("{text:?} is not MOD:FUN, such as erlang:node; {hint}")))
}

/// Whether an `@` stands outside quotes, and outside a pid or the like, where it needs none.
fn has_bare_node_name(text: &str) -> bool {
    let (mut chars, mut closer) = (text.chars(), None);
    while let Some(c) = chars.next() {
        match (closer, c) {
            (_, '\\') | (None, '$') => drop(chars.next()),
            (Some(end), _) if c == end => closer = None,
            (None, '\'' | '"') => closer = Some(c),
            (None, '<') => closer = Some('>'),
            (None, '@') => return true,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_spelled_alike_to_register_and_to_send() {
        for (text, meant) in [("my-printer", "my-printer"), ("Big", "Big"), (r"'{a\'b'", "{a'b")] {
            assert_eq!(name(text).unwrap().as_str(), meant);
            assert_eq!(dest(text).unwrap(), Dest::Name(Atom::new(meant).unwrap()).to_string());
        }
        for text in ["", "''", "'open", &"x".repeat(256)] {
            assert!(name(text).is_err() && dest(text).is_err(), "{text}");
        }
    }

    #[test]
    fn other_destinations_are_terms() {
        for text in ["{a,'b@127.0.0.1'}", "<a@127.0.0.1:7400.85.0.1699>", "{via,trapline,{a,1}}"] {
            assert_eq!(dest(text).unwrap(), text);
        }
        for text in ["#{}", "{via,trapline,a}", "{via,trapline,{a,1.5}}", "{via,1,a}"] {
            assert!(dest(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_a_bare_node_name_gets_the_hint_about_quotes() {
        let is_hinted = |text| term(text, "it").unwrap_err().message.contains("single quotes");
        assert!(is_hinted("{printer,a@127.0.0.1:7400}"));
        assert!(is_hinted("{<<\"x\">>,$',a@127.0.0.1}"));
        for text in ["{1,", "{'a@h',", r#"{"\"@","#, "{$@,", "{<a@127.0.0.1.85.0.1699>,"] {
            assert!(!is_hinted(text), "{text}");
        }
    }

    #[test]
    fn other_spellings_of_a_function_get_a_hint() {
        assert_eq!(function("erlang:node").unwrap(), ("erlang", "node"));
        assert_eq!(function("erlang:/").unwrap(), ("erlang", "/"));
        for (text, hint) in [
            ("erlang:node/0", "arity"),
            ("erlang::node", "one colon"),
            ("erlang:node()", "parentheses"),
            ("erlang:", "both"),
        ] {
            assert!(function(text).unwrap_err().message.contains(hint), "{text}");
        }
    }
}
