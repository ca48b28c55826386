//! `gen_server` calling entities.

use crate::harness::{STOCK, eventually};
use crate::otp::compile;
use crate::passes;
use crate::support::Host;

fn host() -> Option<Host> {
    let mut host = Host::of(STOCK)?;
    host.cluster.set_variable("XDG_DATA_HOME", host.cluster.home().join("data"));
    compile(&host.cluster, &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/joining/counting.erl")]);
    Some(host)
}

#[test]
fn bytecode_calls_an_entity_by_its_name() {
    let Some(host) = host() else { return };
    assert_eq!(host.cluster.ok(&["run", "--store", "sqlite:job.db", "counting:by_name"]), "203");
}

#[test]
fn an_otp_node_calls_entities_on_any_node_through_one() {
    let Some(host) = host() else { return };
    let (front, back) = (host.start("r", ""), host.cluster.start("back", ""));
    assert_eq!(front.run("call", &["net_adm:ping", &back.atom()]), "pong");
    front.run("ask", &["{via,trapline,{counter,first}}", "get"]);
    eventually("both to host", || front.run("entities", &[]).contains(&back.name).then_some(()));
    passes(&host, "counting:from_afar('r@127.0.0.1')");
}
