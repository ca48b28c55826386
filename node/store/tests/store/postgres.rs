//! PostgreSQL's locks, connections and faults.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, poll_immediate};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_postgres::{Client, NoTls};
use trapline_store::testing::PostgresServer;
use trapline_store::*;

use crate::support::*;

async fn filled(url: &str) -> Arc<dyn Store> {
    let store = open(url);
    join(&*store, 1).await;
    retry(|| put(&*store, "k", b"kept")).await;
    store
}

/// Another program's session, which has run `script`.
async fn session(server: &PostgresServer, script: &str) -> Client {
    let (client, driver) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    tokio::spawn(driver);
    client.batch_execute(script).await.unwrap();
    client
}

async fn until(server: &PostgresServer, condition: &str) {
    let client = session(server, "").await;
    for _ in 0..6000 {
        if client.query_one(&format!("SELECT {condition}"), &[]).await.unwrap().get(0) {
            return;
        }
        sleep(Duration::from_millis(10)).await;
    }
    panic!("it never held that {condition}");
}

fn waiting(count: usize) -> String {
    format!("count(*) >= {count} FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
}

#[tokio::test]
async fn version_1_opens() {
    let Some(server) = PostgresServer::new() else { return };
    server.sql(include_str!("../fixtures/postgres-1.sql"));
    holds_fixture(&*open(&server.url())).await;
}

#[tokio::test]
async fn commits_outlast_a_crash_though_the_server_would_not_wait_for_them() {
    let Some(mut server) = PostgresServer::new() else { return };
    server.sql(
        "ALTER SYSTEM SET synchronous_commit = off; ALTER SYSTEM SET wal_writer_delay = '10s'",
    );
    server.stop();
    let store = open(&server.url());
    fails(&*store, Fault::Unreachable, store.update(&[], None).await);
    server.start();
    join(&*store, 1).await;
    for count in 0..3 {
        retry(async || put(&*store, "k", &[count]).await).await;
        server.crash();
        fails(&*store, Fault::Unreachable, get(&*store, "k").await);
        server.start();
        assert_eq!(get(&*store, "k").await.unwrap().unwrap(), [count]);
    }
}

#[tokio::test]
async fn e1_a_takeover_and_a_write_wait_for_each_other_but_a_renewal_for_neither() {
    let Some(server) = PostgresServer::new() else { return };
    let store = filled(&server.url()).await;
    join(&*store, 2).await;
    // The requests below must wait for as long as this test takes, however busy the machine is.
    let begin = server.sql("SELECT pg_get_functiondef('trapline_begin'::regproc)");
    server.sql(&begin.replace("'1s'", "'60s'"));

    // The write has passed its check, and is held up before its commit.
    let other = session(&server, "BEGIN; SELECT FROM trapline_entities FOR UPDATE").await;
    let (written, (read, ())) = tokio::join!(put(&*store, "k", b"last"), async {
        until(&server, &waiting(1)).await;
        let takeover = async {
            retry(async || store.update(&[assign(1, 1, 2)], None).await).await;
            let reads = vec![Read { claim: Claim { epoch: 2, ..claim(1, "k") }, call: None }];
            store.exchange(&Batch { lease: 2, reads, ..Batch::default() }).await.unwrap().reads
        };
        tokio::join!(takeover, async {
            until(&server, &waiting(2)).await;
            assert_eq!(
                store.update(&[Change::Renew(lease(1, 1))], None).await.unwrap().leases[0].beat,
                1
            );
            other.batch_execute("COMMIT").await.unwrap();
        })
    });
    assert_eq!((written, read), (Ok(()), vec![Ok(Some(b"last".into()))]));

    // The takeover has raised the epoch, and is held up before its commit.
    other
        .batch_execute("BEGIN; UPDATE trapline_shards SET epoch = 2 WHERE number = 2")
        .await
        .unwrap();
    let stale = batch(2, 1, [write(claim(2, "other"), b"stale")]);
    let (outcome, ()) = tokio::join!(store.exchange(&stale), async {
        until(&server, &waiting(1)).await;
        other.batch_execute("COMMIT").await.unwrap();
    });
    assert_eq!(outcome.unwrap().writes, [Err(Fenced)]);
}

/// Passes connections on to the server. The first signal freezes those that it has, and the second
/// only their answers.
async fn proxy(server: &PostgresServer) -> (String, Arc<Notify>, Arc<Notify>) {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.port());
    let url = server
        .url()
        .replace(&format!(":{port}/"), &format!(":{}/", listener.local_addr().unwrap().port()));
    let signals: (Arc<Notify>, Arc<Notify>) = Default::default();
    let (freeze, deafen) = signals.clone();
    tokio::spawn(async move {
        loop {
            let (mut client, _) = listener.accept().await.unwrap();
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            let (freeze, deafen) = signals.clone();
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = freeze.notified() => {}
                    () = deafen.notified() => drop(tokio::io::copy(&mut client, &mut server).await),
                    _ = copy_bidirectional(&mut client, &mut server) => return,
                }
                std::future::pending::<()>().await;
            });
        }
    });
    (url, freeze, deafen)
}

#[tokio::test]
async fn a_connection_that_went_silent_is_not_used_again() {
    let Some(server) = PostgresServer::new() else { return };
    let (url, freeze, _) = proxy(&server).await;
    let store = filled(&url).await;
    join_all([(); 3].map(|()| retry(|| store.update(&[], None)))).await;

    freeze.notify_waiters();
    assert!(
        fails(&*store, Fault::Unreachable, store.update(&[], None).await).contains("no answer")
    );
    store.update(&[], None).await.unwrap();
    assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");

    // The same holds if the caller gives up first.
    freeze.notify_waiters();
    assert_eq!(poll_immediate(get(&*store, "k")).await, None);
    assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");
}

#[tokio::test]
async fn a_server_that_never_greets_is_unreachable() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store =
        open(&format!("postgres://me@{}/shop?connect_timeout=1", listener.local_addr().unwrap()));
    fails(&*store, Fault::Unreachable, store.update(&[], None).await);
}

#[tokio::test]
async fn a_node_that_takes_no_answers_holds_no_lock() {
    let Some(server) = PostgresServer::new() else { return };
    let (url, _, deafen) = proxy(&server).await;
    let frozen = filled(&url).await;
    retry(async || put(&*frozen, "k", &vec![7; 1 << 20]).await).await;

    deafen.notify_waiters();
    let reads = vec![Read { claim: claim(1, "k"), call: None }; 32];
    let request = Batch { reads, ..batch(1, 2, [write(claim(1, "new"), b"")]) };
    let mut request = frozen.exchange(&request);
    assert_eq!(poll_immediate(&mut request).await, None);
    until(&server, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'ClientWrite'").await;
    let table =
        open(&server.url()).update(&[Change::Evict { lease: 1, beat: 0 }], None).await.unwrap();
    assert_eq!(table.leases, []);
}

#[tokio::test]
async fn each_fault_is_named_and_loses_nothing() {
    let Some(mut server) = PostgresServer::new() else { return };
    let store = filled(&server.url()).await;
    let refused = async |fault| {
        fails(&*store, fault, put(&*store, "k", b"lost").await);
        fails(&*store, fault, store.update(&[Change::Renew(lease(1, 1))], None).await);
    };

    let other = session(&server, "BEGIN; LOCK trapline_entities, trapline_leases").await;
    refused(Fault::Locked).await;
    fails(&*store, Fault::Locked, get(&*store, "k").await);
    other.batch_execute("COMMIT").await.unwrap();

    // The server's own error for a full disk, which a test can't have without the right to mount one.
    server.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER no_room AFTER UPDATE ON trapline_entities EXECUTE FUNCTION no_room();
         CREATE TRIGGER no_room AFTER UPDATE ON trapline_leases EXECUTE FUNCTION no_room();",
    );
    refused(Fault::Full).await;
    server.sql("DROP FUNCTION no_room CASCADE");

    server.sql("ALTER DATABASE postgres SET default_transaction_read_only = on");
    refused(Fault::ReadOnly).await;
    assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");
    other.batch_execute("ALTER DATABASE postgres RESET ALL").await.unwrap();

    server.sql(
        "UPDATE trapline_store SET version = 1000; ALTER ROUTINE trapline_write RENAME TO later",
    );
    refused(Fault::Newer).await;
    server
        .sql("UPDATE trapline_store SET version = 1; ALTER ROUTINE later RENAME TO trapline_write");
    assert_eq!(store.update(&[], None).await.unwrap().leases, [lease(1, 0)]);
    assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");

    server.sql("ALTER SCHEMA public RENAME TO aside; CREATE SCHEMA public");
    refused(Fault::Other).await;
    assert!(fails(&*store, Fault::Other, get(&*store, "k").await).contains("deleted or replaced"));
    server.sql("DROP SCHEMA public; ALTER SCHEMA aside RENAME TO public");
    assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");

    let stranger = open(&server.url().replace("trapline:", "trapline:hunter2"));
    let error = stranger.update(&[], None).await.unwrap_err();
    assert!(
        error.fault == Fault::Other
            && error.detail.contains("password")
            && !error.to_string().contains("hunter2"),
        "{error}"
    );

    server.write_file("data/standby.signal", "");
    server.restart();
    let store = open(&server.url());
    assert!(fails(&*store, Fault::ReadOnly, get(&*store, "k").await).contains("standby"));
}

#[tokio::test]
async fn no_request_scans_a_table_though_it_was_planned_for_an_empty_one() {
    let Some(server) = PostgresServer::new() else { return };
    let store = filled(&server.url()).await;
    server.sql("ALTER TABLE trapline_entities SET (autovacuum_enabled = off); ALTER TABLE trapline_answers SET (autovacuum_enabled = off); ANALYZE");
    let requests = async || {
        let answers = vec![Answer { call: "c".into(), reply: vec![], expires: 99 }];
        let writes = [
            Write { due: Some(50), answers, ..write(claim(1, "30"), b"") },
            Write { state: None, ..write(claim(1, "33"), b"") },
        ];
        let reads =
            [None, Some("c".into())].map(|call| Read { claim: claim(1, "30"), call }).to_vec();
        store
            .exchange(&Batch { reads, forget_before: Some(5), ..batch(1, 1, writes) })
            .await
            .unwrap();
        store.due(1, KIND, i64::MAX, 5).await.unwrap().len()
    };
    assert_eq!(requests().await, 1);
    server.sql(
        "INSERT INTO trapline_entities SELECT 'carts', ('x' || n)::bytea, n % 2, n, '' FROM generate_series(1, 20000) n;
         INSERT INTO trapline_answers SELECT 'carts', ('x' || n)::bytea, '', n, '' FROM generate_series(1, 20000) n",
    );
    assert_eq!(requests().await, 5);

    // A session hands in its counts as it ends.
    drop(store);
    until(&server, "count(*) = 0 FROM pg_stat_activity WHERE application_name = 'trapline'").await;
    let large = "relname IN ('trapline_entities', 'trapline_answers')";
    let rows = server.sql(&format!(
        "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE {large}) + sum(idx_tup_read) FROM pg_stat_user_indexes WHERE {large}"
    ));
    assert!((10..100).contains(&rows.parse().unwrap()), "{rows} rows were read");
}

#[tokio::test]
async fn requests_that_are_given_up_on_a_silent_first_host_still_lead_to_the_second() {
    let Some(server) = PostgresServer::new() else { return };
    // With its queue full, a listener ignores new connections, as a host that is down does.
    let silent = {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        socket.listen(0).unwrap()
    };
    let address = silent.local_addr().unwrap();
    let _queued = TcpStream::connect(address).await.unwrap();
    let store = open(&server.url().replace('@', &format!("@{address},")));
    for _ in 0..30 {
        if let Ok(table) =
            tokio::time::timeout(Duration::from_secs(1), store.update(&[], None)).await
        {
            return assert!(table.unwrap().leases.is_empty());
        }
    }
    panic!("the second host was never reached");
}
