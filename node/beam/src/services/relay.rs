//! The names of a [`Service`](super::Service) that is not up yet.
//!
//! Bytecode that looks one up can wait for the service. A signal can't, so it goes to a relay, which
//! passes it on once the service is up.

use std::sync::Arc;

use trapline_runtime::Node;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::{Atom, Pid, Term, atom};

use super::{begin, is_led_by_part, service_named};
use crate::vm::{Beam, spawn_task};

/// Starts the service that is to have `name`, and gives the process that stands in for it.
pub(crate) fn relay(beam: &Arc<Beam>, node: &Node, name: Atom) -> Option<Pid> {
    let (service, asker) = (service_named(beam, name)?, Pcb::current());
    // The service's own processes must find the name free.
    let is_part = asker.as_ref().is_some_and(|it| is_led_by_part(beam, it, service));
    // Rust code may mean a process of its own by a word as common as these.
    let is_common = name == atom!("init") || name == atom!("logger");
    if is_part || is_common && !asker.is_some_and(|it| it.is_interpreted()) {
        return None;
    }
    begin(beam, node, service);
    let start = || {
        let (mailbox, to, beam) = (node.mailbox::<Term>(), node.addr(name), Arc::clone(beam));
        let pid = mailbox.pid();
        spawn_task(node, async move {
            beam.kernel().startup(service).is_up.wait().await;
            while let Ok(message) = mailbox.receive().await {
                to.send(message).await;
            }
        });
        pid
    };
    Some(*beam.kernel().relays.lock().entry(name).or_insert_with(start))
}
