//! A registry, one step at a time.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{sleep, timeout};
use trapline::testing::TestCluster;
use trapline::{Addr, Function, GetOrStartError, RegisterError, Registry, Term, atom};

use crate::support::{idler, kill, pair};

const SECOND: Duration = Duration::from_secs(1);

fn never_spawned() -> Function<u32, ()> {
    panic!("nothing should be spawned")
}

async fn never_started() -> Result<Addr<u32>, Infallible> {
    panic!("nothing should be started")
}

#[tokio::test(start_paused = true)]
async fn a_registry_is_known_by_its_node_name_and_type() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let process = Registry::of(&a, "rooms").get_or_spawn(1, idler);
    assert_eq!(Registry::of(&a, "rooms").get(1), Some(process));
    assert_eq!(Registry::<u32>::of(&a, "halls").get(1), None);
    assert_eq!(Registry::<u32>::of(&b, "rooms").get(1), None);
    assert_eq!(Registry::<String>::of(&a, "rooms").get(1), None);
}

#[tokio::test(start_paused = true)]
async fn a_process_holds_many_keys_of_any_shape_and_a_key_has_one_holder() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    let (first, second) = (node.spawn(idler()), node.spawn(idler()));
    let keys = ["1", "1.0", "room", "{room,#{floor => 2}}", "<<\"room\">>"];
    let keys = keys.map(|key| key.parse::<Term>().unwrap());
    for key in keys.iter().rev().chain(&keys) {
        assert_eq!(registry.register(key.clone(), &first), Ok(()));
    }
    assert_eq!(registry.list(), keys.map(|key| (key, first.clone())));

    let error = registry.register(atom!("room"), &second).unwrap_err();
    assert!(matches!(error, RegisterError::Taken { holder, .. } if holder == first));
    assert_eq!(error.to_string(), format!("the key room is taken by {first}"));

    assert_eq!(registry.unregister(atom!("room")), Some(first.clone()));
    assert_eq!(registry.unregister(atom!("room")), None);
    registry.register(atom!("room"), &second).unwrap();
    kill(&node, &first).await;
    assert_eq!(registry.list(), [(atom!("room").into(), second)]);
}

#[tokio::test(start_paused = true)]
async fn only_a_live_process_on_the_node_can_register() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (registry, dead) = (Registry::of(&a, "rooms"), a.spawn(idler()));
    a.kill(&dead).await;
    assert_eq!(registry.register(1, &dead), Err(RegisterError::NoProcess));
    assert_eq!(registry.register(1, &b.spawn(idler())), Err(RegisterError::NoProcess));
    assert_eq!(registry.list(), []);
}

#[tokio::test(start_paused = true)]
async fn r7_a_registry_takes_messages_without_serde() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let (registry, me) = (Registry::of(&node, "sinks"), node.local_mailbox::<Arc<str>>());
    registry.register("me", &me.addr()).unwrap();
    registry.get("me").unwrap().send("shared".into()).await;
    assert_eq!(&*me.receive().await.unwrap(), "shared");
    drop(me);
    assert_eq!(registry.get("me"), None);
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_is_exiting_is_replaced_and_its_end_spares_the_successor() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    let old = registry.get_or_spawn(1, idler);
    assert_eq!(registry.get_or_spawn(1, never_spawned), old);
    node.kill(&old).await;
    let new = registry.get_or_spawn(1, idler);
    assert_ne!(new, old);
    cluster.idle().await;
    assert_eq!(registry.get(1), Some(new));
}

#[tokio::test(start_paused = true)]
async fn the_code_to_spawn_may_use_the_registry_or_panic() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    assert!(catch_unwind(AssertUnwindSafe(|| registry.get_or_spawn(1, never_spawned))).is_err());

    let mut inner = None;
    let outer = registry.get_or_spawn(1, || {
        inner = Some(registry.get_or_spawn(1, idler));
        assert_eq!(registry.list().len(), 1);
        idler()
    });
    assert_eq!(Some(outer), inner);
    assert_eq!(node.status().processes, 1);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_node_gives_a_process_that_has_exited() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    registry.get_or_spawn(1, idler);
    node.stop().await;
    assert!(!node.is_alive(registry.get_or_spawn(1, idler)));
    assert_eq!(registry.list(), []);
}

#[tokio::test(start_paused = true)]
async fn callers_share_one_start_and_other_keys_do_not_wait() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    let slow = registry.get_or_start(1, async || {
        sleep(SECOND).await;
        assert!(registry.get(2).is_some());
        Ok::<_, Infallible>(node.spawn(idler()))
    });
    let waiting = registry.get_or_start(1, never_started);
    let other = registry.get_or_start(2, async || node.spawner().spawn(idler()));
    let (slow, waiting, other) = tokio::join!(biased; slow, waiting, other);
    assert_eq!(slow, waiting);
    assert_eq!((registry.get(1), registry.get(2)), (slow.ok(), other.ok()));
}

#[tokio::test(start_paused = true)]
async fn the_next_caller_starts_when_one_fails_or_is_dropped() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    let failing = registry.get_or_start(1, || sleep(SECOND).map(|()| Err("no room")));
    let stuck = registry.get_or_start(1, std::future::pending::<Result<_, ()>>);
    let dropped = async { timeout(2 * SECOND, stuck).await.is_err() };
    let last = registry.get_or_start(1, async || node.spawner().spawn(idler()));
    let (failing, dropped, last) = tokio::join!(biased; failing, dropped, last);
    assert_eq!((failing, dropped), (Err(GetOrStartError::Failed("no room")), true));
    assert_eq!(registry.get(1), Some(last.unwrap()));
}

#[tokio::test(start_paused = true)]
async fn a_start_gives_whoever_has_the_key_by_its_end() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let registry = Registry::of(&node, "rooms");
    let (own, rival) = (node.spawn(idler()), node.spawn(idler()));
    let registered =
        registry.get_or_start(1, async || registry.register(1, &own).map(|()| own.clone()));
    assert_eq!(registered.await, Ok(own.clone()));
    let overtaken =
        registry.get_or_start(2, async || registry.register(2, &rival).map(|()| own.clone()));
    assert_eq!(overtaken.await, Ok(rival));
}

#[tokio::test(start_paused = true)]
async fn a_start_that_gives_a_remote_or_a_dead_process_leaves_the_key_free() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let registry = Registry::of(&a, "rooms");
    let remote = registry.get_or_start(1, || a.spawn_on(b.name(), idler())).await;
    assert!(matches!(remote, Err(GetOrStartError::NotLocal(dest)) if b.is_alive(dest)));

    let dead = a.spawn(idler());
    kill(&a, &dead).await;
    assert_eq!(registry.get_or_start(1, async || Ok::<_, ()>(dead.clone())).await, Ok(dead));
    assert_eq!(registry.list(), []);
}
