//! The application `kernel`, which counts as started and has no master.

use trapline_term::{Atom, Pid, Term, TermRef, atom, atoms};

use crate::services::{Applier, Service, await_service, start_named};
use crate::vm::{Context, FromTerm, Result};

bifs! { "application":
    "get_supervisor" / 1 => traps supervisor,
}

async fn supervisor<'h>(cx: &mut Context<'h>, application: TermRef<'h>) -> Result<'h> {
    let application = Atom::from_term(application).ok_or(atom!("function_clause"))?;
    await_service(cx, Service::Application).await;
    let applier = Applier::new(&cx.state.beam, cx.process.node());
    let found = if application == atom!("kernel") {
        start_named(&applier.beam, &applier.node, atom!("kernel_sup"));
        applier.node.whereis(atom!("kernel_sup"))
    } else {
        child_of_master(&applier, application).await
    };
    Ok(found.map_or(atoms::UNDEFINED.into(), |pid| cx.make((atoms::OK, pid))))
}

async fn child_of_master(applier: &Applier, application: Atom) -> Option<Pid> {
    let args = Term::list([application.into()]);
    let master = applier.call(atom!("application_controller"), atom!("get_master"), args);
    let args = Term::list([master.await.ok()?.as_pid()?.into()]);
    let child = applier.call(atom!("application_master"), atom!("get_child"), args).await.ok()?;
    child.as_tuple()?.first()?.as_pid()
}
