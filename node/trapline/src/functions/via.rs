//! The functions that make `{via, trapline, {Type, Key}}` the name of an entity.

use trapline_behaviours::entity::via::{self, Name};

use crate::{Atom, Pid, Process, Term, atom, counter, export};

#[export(name = "trapline:whereis_name")]
async fn whereis_name(caller: &Process<Term>, name: Name) -> Option<Pid> {
    counter::before_use(caller.node(), &name.kind).await;
    via::whereis(caller.node(), &name)
}

#[export(name = "trapline:send")]
async fn send(caller: &Process<Term>, name: Name, message: Term) -> Term {
    counter::before_use(caller.node(), &name.kind).await;
    via::send(caller.node(), &name, &message).await.map_or_else(error, Term::from)
}

/// Every key has its entity already.
#[export(name = "trapline:register_name")]
fn register_name(_name: Name, _pid: Pid) -> Atom {
    atom!("no")
}

#[export(name = "trapline:unregister_name")]
fn unregister_name(_name: Name) -> Term {
    error(atom!("not_supported").into())
}

fn error(reason: Term) -> Term {
    Term::tuple([atom!("error").into(), reason])
}
