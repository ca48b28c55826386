//! The names that a [`Service`] registers by itself, some time into its start.
//!
//! Bytecode that looks one up can wait for the service. Another node's signal can't, so it goes to a
//! relay, which passes it on once the service is up.

use std::sync::Arc;

use trapline_runtime::Node;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::{Atom, Pid, Term};

use super::{Service, begin};
use crate::vm::{Beam, spawn_task};

/// Each name, with its service and a module of that.
const NAMES: [(&str, Service, &str); 3] = [
    ("application_controller", Service::Application, "application_controller"),
    // A process sends its log events here if its group leader is on this node.
    ("logger_proxy", Service::Logger, "logger"),
    ("logger_sup", Service::Logger, "logger"),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().map(|(name, ..)| name)
}

/// The service that will register `name`, if there is an OTP to run it and it is not up yet.
pub(super) fn awaited(beam: &Beam, name: &str) -> Option<Service> {
    let (_, service, module) = NAMES.into_iter().find(|&(known, ..)| known == name)?;
    (!beam.kernel().is_up(service) && beam.code.has_module(module)).then_some(service)
}

pub(super) fn relay(beam: &Arc<Beam>, node: &Node, name: Atom) -> Option<Pid> {
    // The service's own processes must find the name free.
    let service = awaited(beam, name.as_str()).filter(|_| Pcb::current().is_none())?;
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
