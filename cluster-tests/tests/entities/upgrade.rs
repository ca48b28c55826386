//! A rolling upgrade to a build whose state has a new field.

use trapline_store::testing::PostgresServer;

use crate::events::{KEYS, Kind};
use crate::service::{NODES, Service};

fn upgrade(postgres: Option<&PostgresServer>) {
    // A busy machine must not cost a node its lease, which would fail calls by right.
    let mut service = Service::start(postgres, "lease = '20s'");
    service.config += "\nledger.upgraded = true";
    for node in NODES.chars() {
        service.stop(node);
        service.start_node(node);
        service.wait_for_all();
    }
    let dump = service.finish();

    assert_eq!(service.history.errors(0).count(), 0);
    let mut by_build = [0, 0];
    for (call, answer) in service.history.answers(0) {
        if call.key < KEYS && call.kind != Kind::Read {
            let is_in_new_field = dump[&call.key].1.contains(&answer.last.unwrap());
            assert_eq!(is_in_new_field, answer.owner.is_upgraded, "{call:?}: {answer:?}");
            by_build[usize::from(is_in_new_field)] += 1;
        }
    }
    assert!(by_build.iter().all(|&writes| writes >= KEYS), "{by_build:?}");
}

#[test]
fn a_rolling_upgrade_fails_no_call_and_keeps_the_new_field_on_sqlite() {
    upgrade(None);
}

#[test]
fn a_rolling_upgrade_fails_no_call_and_keeps_the_new_field_on_postgres() {
    let Some(server) = PostgresServer::new() else { return };
    upgrade(Some(&server));
}
