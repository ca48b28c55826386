//! Kills, pauses, partitions and outages. Each strikes a node that has a singleton.

use std::time::Instant;

use rustix::process::Signal;
use trapline_store::testing::PostgresServer;

use crate::events::{BILLING, KEYS, TICKER};
use crate::proxy::Cut;
use crate::service::{HOSTS, NODES, Service, is_served, without};

const HASTY: &str = "lease = '1500ms'\nsilence_timeout = '2s'\nledger.timeout = '500ms'";

fn kills_and_pauses(postgres: Option<&PostgresServer>) {
    let mut service = Service::start(postgres, HASTY);

    let killed = service.owner(TICKER);
    service.kill(killed);
    service.wait_for_all_but(killed);
    service.start_node(killed);
    service.wait_for_all();

    // This one is back while the store still has its old lease.
    let killed = service.owner(BILLING);
    service.kill(killed);
    service.start_node(killed);
    service.wait_for_all();

    for singleton in [TICKER, BILLING] {
        let paused = service.owner(singleton);
        service.signal(paused, Signal::STOP);
        // A node that is paused in a commit keeps SQLite's write lock, and then nobody can take over.
        service.wait("the others to take over, or to find the store locked", |history, start| {
            let is_locked = history.errors(start).any(|(_, error)| error.contains("is locked"));
            let is_taken = is_served(history, start, &without(NODES, paused));
            (is_taken || is_locked && postgres.is_none()).then_some(())
        });
        service.signal(paused, Signal::CONT);
        service.wait_for_all();
    }
    service.finish();
}

#[test]
fn kills_and_pauses_lose_nothing_on_sqlite() {
    kills_and_pauses(None);
}

#[test]
fn kills_and_pauses_lose_nothing_on_postgres() {
    let Some(server) = PostgresServer::new() else { return };
    kills_and_pauses(Some(&server));
}

fn partitions(postgres: Option<&PostgresServer>) {
    let mut service = Service::start(postgres, HASTY);
    for (cut, singleton) in [(Cut::Resetting, TICKER), (Cut::Silent, BILLING)] {
        let alone = service.owner(singleton);
        service.cut_from_peers(alone, Some(cut));
        // Once its connections have ended, each node's calls across the cut are not even sent.
        service.wait_for_errors(NODES, "not delivered");
        service.wait("both sides to go on", |history, start| {
            let serves = |host| {
                let mut answers = history.answers(start).filter(|(call, _)| call.key < KEYS);
                answers.any(|(call, answer)| call.client == host && answer.owner.node == host)
            };
            HOSTS.chars().all(serves).then_some(())
        });
        service.cut_from_peers(alone, None);
        service.wait_for_all();
    }
    service.finish();
}

#[test]
fn partitions_between_nodes_lose_nothing_on_sqlite() {
    partitions(None);
}

#[test]
fn partitions_between_nodes_lose_nothing_on_postgres() {
    let Some(server) = PostgresServer::new() else { return };
    partitions(Some(&server));
}

#[test]
fn a_node_that_is_cut_off_from_postgres_is_replaced() {
    let Some(server) = PostgresServer::new() else { return };
    let mut service = Service::start(Some(&server), HASTY);
    let cuts = [
        (TICKER, Cut::Resetting, None),
        (BILLING, Cut::Silent, None),
        (TICKER, Cut::Silent, Some(Cut::Silent)),
    ];
    for (singleton, from_postgres, from_peers) in cuts {
        let node = service.owner(singleton);
        service.cut_from_postgres(node, Some(from_postgres));
        service.cut_from_peers(node, from_peers);
        service.wait_for_all_but(node);
        service.wait_for_errors(&node.to_string(), "is unreachable");
        service.cut_from_postgres(node, None);
        service.cut_from_peers(node, None);
        service.wait_for_all();
    }
    service.finish();
}

#[test]
fn restarts_of_postgres_lose_nothing() {
    let Some(mut server) = PostgresServer::new() else { return };
    let mut service = Service::start(Some(&server), HASTY);

    server.restart();
    service.wait_for_all();

    server.crash();
    server.start();
    service.wait_for_all();

    server.crash();
    service.wait_for_errors(NODES, "the store postgres://trapline@127.0.0.1");
    server.start();
    service.wait_for_all();
    service.finish();
}

#[test]
#[ignore = "it measures: run it with --nocapture"]
fn time_from_a_kill_until_every_entity_answers_with_default_settings() {
    let server = PostgresServer::new();
    for postgres in [None].into_iter().chain(server.as_ref().map(Some)) {
        let mut service = Service::start(postgres, "");
        for killed in HOSTS.chars().cycle().take(5) {
            let start = Instant::now();
            service.kill(killed);
            service.wait("every entity to answer", |history, start| {
                let answers = |key| history.answers(start).any(|(call, _)| call.key == key);
                (0..=BILLING).all(answers).then_some(())
            });
            let store = if postgres.is_some() { "PostgreSQL" } else { "SQLite" };
            println!("{store}: {:.2?}", start.elapsed());
            service.start_node(killed);
            service.wait_for_all();
        }
        service.finish();
    }
}
