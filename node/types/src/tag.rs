//! The tag in `gen_server`'s `From`, which says where a call's answer goes.

use trapline_term::{Ref, Term, TermRef, View, atoms};

/// `[alias | Ref]`
pub fn tag_for(alias: Ref) -> Term {
    Term::improper_list([Term::atom(atoms::ALIAS)], alias.into())
}

/// The alias in a tag. Erlang's `global` nests the tag one level deeper.
pub fn alias_in(tag: &Term) -> Option<Ref> {
    let split = |term: TermRef<'_>| {
        let View::List(mut list) = term.view() else { return None };
        list.next().filter(|head| head.as_atom() == Some(atoms::ALIAS))?;
        list.rest().as_reference()
    };
    let View::List(mut outer) = tag.as_ref().view() else { return None };
    split(tag.as_ref()).or_else(|| split(outer.next()?))
}
