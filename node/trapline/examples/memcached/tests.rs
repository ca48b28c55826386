//! The client against a real memcached, and against a peer that answers wrongly.

use std::env;
use std::io::{self, Write};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use trapline::{Node, NodeBuilder, Process, Server, To, tcp};

use crate::cache::{Cache, Error};
use crate::client::{Client, MAX_VALUE};
use crate::daemon::Memcached;
use crate::{USAGE, connection, run, start};

fn memcached() -> Option<Memcached> {
    match Memcached::start(None) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            assert_ne!(env::var("CI").as_deref(), Ok("true"), "CI needs `memcached` on PATH");
            // The test harness would hide what `eprintln!` writes.
            writeln!(io::stderr(), "SKIPPED a test of the client: no `memcached` on PATH").unwrap();
            None
        }
        started => Some(started.unwrap()),
    }
}

async fn node() -> Node {
    NodeBuilder::new().start().await.unwrap()
}

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.expect(what);
}

#[tokio::test]
async fn the_memcached_command_sets_gets_and_deletes() {
    let Some(memcached) = memcached() else { return };
    let command = async |args: &[&str]| {
        let (address, mut out) = (memcached.address(), Vec::new());
        let outcome = run(&node().await, &[&[&*address], args].concat(), &mut out).await;
        outcome.map_or_else(|error| error.to_string(), |()| String::from_utf8(out).unwrap())
    };
    assert_eq!(command(&["set", "greeting", "hello"]).await, "");
    assert_eq!(command(&["get", "greeting"]).await, "hello\n");
    assert_eq!(command(&["delete", "greeting"]).await, "");
    assert_eq!(command(&["delete", "greeting"]).await, "no such key");
    assert_eq!(command(&["get", "greeting"]).await, "no such key");
    assert_eq!(command(&["get"]).await, USAGE);
}

#[tokio::test]
async fn memcached_values_may_hold_any_bytes() {
    let Some(memcached) = memcached() else { return };
    let cache = start(&node().await, &memcached.address()).await.unwrap();
    let every_byte = (0..=255).cycle().take(900_000).collect();
    for value in [vec![], b"\r\nEND\r\nflush_all\r\n".to_vec(), every_byte] {
        for key in ["k", "größe\u{a0}键", &"k".repeat(250)] {
            cache.set(key, value.clone()).await.unwrap();
            assert!(cache.get(key).await.unwrap().as_deref() == Some(&value[..]));
        }
    }
}

#[tokio::test]
async fn a_bad_memcached_request_is_refused_and_the_connection_goes_on() {
    let Some(memcached) = memcached() else { return };
    let node = node().await;
    let cache = Cache(node.spawn(connection(memcached.address())));
    cache.set("kept", "safe").await.unwrap();

    assert_eq!(cache.get("").await, Err(Error::KeyLength(0)));
    assert_eq!(cache.get(&"é".repeat(126)).await, Err(Error::KeyLength(252)));
    assert_eq!(cache.get("a\r\nflush_all").await, Err(Error::KeyCharacter('\r')));
    assert_eq!(cache.delete("kept noreply").await, Err(Error::KeyCharacter(' ')));
    assert_eq!(cache.set("kept\0", "lost").await, Err(Error::KeyCharacter('\0')));
    let too_long = MAX_VALUE + 1;
    assert_eq!(cache.set("big", vec![0; too_long]).await, Err(Error::ValueLength(too_long)));
    let refused = cache.set("big", b"flush_all\r\n".repeat(200_000)).await;
    assert_eq!(refused, Err(Error::Refused("object too large for cache".into())));

    assert_eq!(cache.get("kept").await, Ok(Some("safe".into())));
}

#[trapline::process]
async fn plain_connection(p: Process<To<Client>>, address: String) -> Result<(), tcp::Error> {
    Client::connect(&p, &address).await?.serve(p).await;
    Ok(())
}

#[tokio::test]
async fn both_memcached_servers_answer_a_backlog_and_only_the_plain_one_rescans_it() {
    const BACKLOG: usize = 300;
    let Some(memcached) = memcached() else { return };
    let node = node().await;
    let scans_for_each_request = async |cache: Cache| {
        let info = || node.process_info(&cache.0).unwrap();
        let keys: Vec<_> = (0..BACKLOG).map(|n| n.to_string()).collect();
        for key in &keys {
            cache.set(key, key.clone()).await.unwrap();
        }
        cache.0.suspend().await.unwrap();
        let (values, before) =
            tokio::join!(join_all(keys.iter().map(|key| cache.get(key))), async {
                eventually("a backlog", async || info().queue_len == BACKLOG).await;
                let before = info().scanned;
                cache.0.resume().await.unwrap();
                before
            });
        assert!(values.into_iter().eq(keys.into_iter().map(|key| Ok(Some(key.into())))));
        (info().scanned - before) as usize / BACKLOG
    };
    let plain = Cache(node.spawn(plain_connection(memcached.address())));
    assert!(scans_for_each_request(plain).await >= BACKLOG);
    let by_priority = Cache(node.spawn(connection(memcached.address())));
    assert!(scans_for_each_request(by_priority).await <= 4);
}

#[tokio::test]
async fn the_client_reconnects_when_memcached_comes_back() {
    let Some(memcached) = memcached() else { return };
    let (node, address, port) = (node().await, memcached.address(), memcached.port);
    let cache = start(&node, &address).await.unwrap();
    cache.set("key", "old").await.unwrap();
    let first = node.process_info(&cache.0).unwrap().pid;

    drop(memcached);
    eventually("the idle client to notice", async || !node.is_alive(first)).await;
    assert!(matches!(cache.get("key").await, Err(Error::Unavailable(_))));

    let _memcached = Memcached::start(Some(port)).unwrap();
    eventually("a new connection", async || cache.get("key").await == Ok(None)).await;
}

#[tokio::test]
async fn a_wrong_answer_ends_the_memcached_connection_and_the_caller_learns_why() {
    let node = node().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for (answer, complaint) in [
        ("", "closed the connection"),
        ("ERROR\r\n", "from memcached: ERROR"),
        ("VALUE other 0 1\r\nx\r\nEND\r\n", "from memcached: VALUE other 0 1"),
        ("VALUE key 0 18446744073709551615\r\n", "from memcached: VALUE key 0 1844"),
        ("VALUE key 0 1\r\nlonger\r\nEND\r\n", "from memcached: onger"),
        ("VALUE key 0 9\r\nshort", "stopped sending 5 bytes into a frame"),
    ] {
        let cache = Cache(node.spawn(connection(listener.local_addr().unwrap().to_string())));
        let (outcome, ()) = tokio::join!(cache.get("key"), async {
            let mut peer = BufReader::new(listener.accept().await.unwrap().0);
            peer.read_line(&mut String::new()).await.unwrap();
            peer.write_all(answer.as_bytes()).await.unwrap();
        });
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(complaint), "{answer:?} gave: {error}");
    }
}
