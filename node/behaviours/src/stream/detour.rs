//! Failing a stream whose producer has no way to the consumer.
//!
//! A `Reply` that has been passed on is guarded along its route, but the answer goes straight back.
//! If only that way is cut, nobody on the route notices. So the first node that decodes a stream's
//! `Reply` adds its name to the tag, and a later one can have the `Reply` dropped there.

use trapline_runtime::{Dest, Node, NodeName, Reply};
use trapline_term::view::View;
use trapline_term::{Pid, Term, atom};

/// A stream's `From`, and another node that has a connection to its consumer.
pub(super) struct Detour {
    from: Term,
    via: NodeName,
}

impl Detour {
    /// Takes the `From` that `node` has decoded, and gives the one to use instead.
    pub(super) fn note(node: &Node, (caller, tag): (Pid, Term)) -> (Term, Option<Self>) {
        let here = node.name();
        let (tag, via) = match via_in(&tag) {
            None if caller.node() != here.atom() => {
                (Term::improper_list([tag], here.atom().into()), None)
            }
            via => (tag, via.filter(|via| *via != here)),
        };
        let from = Term::from((caller, tag));
        (from.clone(), via.map(|via| Self { from, via }))
    }

    /// Sends a copy of the `Reply` to nobody. That does nothing if the first has been answered.
    pub(super) async fn fail(self, node: &Node) {
        if let Ok(copy) = node.decode::<Reply<Term>>(&self.from) {
            let nobody = node.addr(Dest::NameOn(atom!("$trapline_nobody"), self.via));
            nobody.send(copy).await;
        }
    }
}

/// The name in `[Tag | Node]`, which is answered as `Tag` is.
fn via_in(tag: &Term) -> Option<NodeName> {
    let View::List(mut list) = tag.as_ref().view() else { return None };
    list.next()?;
    NodeName::try_from(list.rest().as_atom()?).ok()
}
