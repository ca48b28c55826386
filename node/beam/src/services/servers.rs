//! The kernel's servers that programs know by name.
//!
//! Each server is registered before it has run at all, so whoever asks for it needn't wait:
//! requests queue while it starts. Its parent is the node itself, whose stop it therefore obeys.

use std::sync::Arc;

use trapline_runtime::Node;
use trapline_term::{Atom, Pid, Term, atom};

use super::applier::Applier;
use super::{Service, group_leader};
use crate::vm::Beam;

/// Each server's name and its module. That is the callback module of a `gen_server`, but for
/// `gen_event`.
const SERVERS: [(&str, &str); 6] = [
    ("kernel_safe_sup", "supervisor"),
    ("kernel_sup", "supervisor"),
    ("rex", "rpc"),
    ("global_name_server", "global"),
    ("file_server_2", "file_server"),
    // This server gets no signals, but Elixir's tests can't run without it.
    ("erl_signal_server", "gen_event"),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    SERVERS.into_iter().map(|(name, _)| name)
}

pub(super) fn is_supervisor(name: &str) -> bool {
    SERVERS.contains(&(name, "supervisor"))
}

/// Starts the server of this name, if it is one of these and there is an OTP to run it.
pub(super) fn start(beam: &Arc<Beam>, node: &Node, name: Atom) {
    let server = SERVERS.into_iter().find(|&(known, _)| known == name.as_str());
    let Some((_, module)) = server.filter(|(_, module)| beam.code.has_module(module)) else {
        return;
    };
    let (module, mut applier) =
        (trapline_term::atom_from_literal(module), Applier::new(beam, node));
    let leader = match Service::of(module) {
        Some(service) => &beam.kernel().startup(service).leader,
        None => &beam.kernel().leader,
    };
    applier.group_leader = Some(*leader.get_or_init(|| group_leader::start(&applier)));

    let argument = match module.as_str() {
        "supervisor" => {
            let name = Term::tuple([atom!("local").into(), name.into()]);
            Term::tuple([name, atom!("trapline_kernel").into(), Term::nil()])
        }
        _ => Term::nil(),
    };
    let behaviour = if module == atom!("gen_event") { module } else { atom!("gen_server") };
    let creation = trapline_runtime::internal::beam::core(node).creation();
    let parent = || Term::from(Pid::new(node.name().atom(), 0, creation));
    let server = [behaviour.into(), parent(), parent(), module.into(), argument, Term::nil()];
    let process =
        [parent(), Term::nil(), atom!("gen").into(), atom!("init_it").into(), Term::list(server)];
    let process = applier.process(atom!("proc_lib"), atom!("init_p"), Term::list(process));
    // If the name is taken by now, another caller has got there first.
    let _ = node.spawner().register(name).spawn(process);
}
