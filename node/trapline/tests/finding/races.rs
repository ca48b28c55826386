//! Registries and groups under real threads.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use futures_util::future::join_all;
use trapline::{Addr, Cookie, Group, GroupEvent, Node, NodeBuilder, Process, Registry};

use crate::common::TEST_TIMEOUT;
use crate::support::{drain, events, idler, member, open, pids};

const THREADS: usize = 8;
const ROUNDS: usize = 300;

async fn solo() -> Node {
    NodeBuilder::new().schedulers(2).start().await.unwrap()
}

async fn named(alive: &str) -> Node {
    let builder = NodeBuilder::new().name(format!("{alive}@127.0.0.1:0")).cookie(Cookie::new("x"));
    builder
        .schedulers(2)
        .connect_timeout(TEST_TIMEOUT)
        .silence_timeout(TEST_TIMEOUT)
        .start()
        .await
        .unwrap()
}

fn on_threads<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|n| scope.spawn(move || work(n))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[tokio::test]
async fn racing_threads_spawn_one_process_for_each_key() {
    let node = solo().await;
    let (start, calls) = (Barrier::new(THREADS), AtomicUsize::new(0));
    let found = on_threads(THREADS, |_| {
        let race = |key| {
            start.wait();
            Registry::of(&node, "rooms").get_or_spawn(key, || {
                calls.fetch_add(1, SeqCst);
                std::thread::yield_now();
                idler()
            })
        };
        (0..ROUNDS).map(race).collect::<Vec<_>>()
    });
    assert!(found.iter().all(|addrs| *addrs == found[0]));
    assert_eq!((calls.into_inner(), node.status().processes), (ROUNDS, ROUNDS));
    node.stop().await;
}

#[tokio::test]
async fn spawns_that_need_each_others_keys_do_not_deadlock() {
    let node = solo().await;
    let (registry, both_inside) = (Registry::of(&node, "rooms"), Barrier::new(2));
    let found = on_threads(2, |own| {
        registry.get_or_spawn(own, || {
            both_inside.wait();
            registry.get_or_spawn(1 - own, idler);
            idler()
        })
    });
    assert_eq!(registry.list(), [(0.into(), found[0].clone()), (1.into(), found[1].clone())]);
    assert_eq!(node.status().processes, 2);
    node.stop().await;
}

#[tokio::test]
async fn a_spawned_process_has_its_key_from_its_first_step() {
    let node = solo().await;
    let (registry, me) = (Registry::<u32>::of(&node, "rooms"), node.mailbox::<bool>());
    for key in 0..ROUNDS {
        let (same, report) = (registry.clone(), me.addr());
        registry.get_or_spawn(key, || {
            move |p: Process<u32>| async move {
                report.send(same.get(key) == Some(p.addr())).await;
            }
        });
        assert_eq!(me.receive().timeout(TEST_TIMEOUT).await, Ok(true));
    }
    node.stop().await;
}

#[tokio::test]
async fn racing_processes_share_one_start() {
    let node = solo().await;
    let (starts, me) = (Arc::new(AtomicUsize::new(0)), node.mailbox::<Addr<u32>>());
    for n in 0..THREADS * ROUNDS {
        let (starts, report) = (Arc::clone(&starts), me.addr());
        node.spawn(move |p: Process<()>| async move {
            let start = async || {
                starts.fetch_add(1, SeqCst);
                trapline::yield_now().await;
                Ok::<_, Infallible>(p.spawn(idler()))
            };
            let rooms = Registry::of(p.node(), "rooms");
            report.send(rooms.get_or_start(n / THREADS, start).await.unwrap()).await;
        });
    }
    let mut found = HashSet::new();
    for _ in 0..THREADS * ROUNDS {
        found.insert(me.receive().timeout(TEST_TIMEOUT).await.unwrap().dest());
    }
    assert_eq!((starts.load(SeqCst), found.len()), (ROUNDS, ROUNDS));
    node.stop().await;
}

#[tokio::test]
async fn pitfall_19_keys_and_groups_are_left_before_a_monitor_hears_of_the_exit() {
    let node = solo().await;
    let (registry, group, me) = (Registry::of(&node, "rooms"), open(&node).await, node.mailbox());
    for _ in 0..ROUNDS {
        let (child, _) =
            me.spawn_monitor(|p: Process<u32>| async move { _ = p.receive().await }, drop);
        registry.register("lobby", &child).unwrap();
        group.join(&child).unwrap();
        child.send(0).await;
        me.receive().timeout(TEST_TIMEOUT).await.unwrap();
        assert_eq!((registry.get("lobby"), group.len()), (None, 0));
    }
    node.stop().await;
}

#[tokio::test]
async fn a_join_that_races_with_the_exit_leaves_no_member() {
    let node = solo().await;
    let (group, me) = (open(&node).await, node.mailbox());
    let heard = events(&node, &group);
    let joins = on_threads(THREADS, |_| {
        let join =
            |_: &usize| group.join(&me.spawn_monitor(|_: Process<u32>| async {}, drop).0).is_ok();
        (0..ROUNDS).filter(join).count()
    });
    for _ in 0..THREADS * ROUNDS {
        me.receive().timeout(TEST_TIMEOUT).await.unwrap();
    }
    assert_eq!((group.len(), drain(&heard).len()), (0, 2 * joins.iter().sum::<usize>()));
    node.stop().await;
}

#[tokio::test]
async fn nodes_agree_after_members_and_connections_have_come_and_gone() {
    let (a, b) = (named("a").await, named("b").await);
    a.connect(b.name()).await.unwrap();
    let (on_a, on_b) = tokio::join!(open(&a), open(&b));
    let heard = events(&a, &on_a);
    let churn = |(node, group): (&Node, &Group<u32>)| {
        let (node, group) = (node.clone(), group.clone());
        tokio::task::spawn_blocking(move || {
            let members = (0..10 * ROUNDS).map(|_| member(&node, &group)).enumerate();
            let kept = members.filter(|(n, member)| n % 3 == 0 || !group.leave(member));
            kept.map(|(_, member)| member).collect::<Vec<_>>()
        })
    };
    let churning = join_all([(&a, &on_a), (&b, &on_b)].map(churn));
    for _ in 0..20 {
        a.disconnect(b.name());
        // A remote spawn returns only once both ends have the new connection.
        a.spawn_on(b.name(), idler()).await.unwrap();
    }
    let kept: Vec<_> = churning.await.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(pids(&open(&a).await.members()), pids(&kept));
    assert_eq!(pids(&open(&b).await.members()), pids(&kept));

    let mut told = std::collections::BTreeSet::new();
    for event in drain(&heard) {
        match event {
            GroupEvent::Joined(member) => assert!(told.insert(member.pid().unwrap())),
            GroupEvent::Left(member) => assert!(told.remove(&member.pid().unwrap())),
            other => panic!("unexpected {other:?}"),
        }
    }
    assert_eq!(told, pids(&kept));
    tokio::join!(a.stop(), b.stop());
}
