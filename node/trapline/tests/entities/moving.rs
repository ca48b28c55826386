//! Passivation, rebalancing and an orderly stop.

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{Entities, Entity, Node};

use crate::support::*;

/// Casts `0..count` to each of 16 keys, with a call now and then, and checks what they hold.
async fn stream(node: &Node, count: u64, prefix: &str) {
    let sender = async |key: String| {
        let key = format!("{prefix}{key}");
        let addr = List::addr(node, &key);
        for value in 0..count {
            match value % 50 {
                49 => assert_eq!(push(node, &key, value).await, Ok(value as usize + 1)),
                _ => addr.cast(value).await.unwrap(),
            }
            sleep(MILLI * (value % 8) as u32).await;
        }
        assert_eq!(get(node, &key).await, Vec::from_iter(0..count));
    };
    join_all(keys().take(16).map(sender)).await;
}

#[tokio::test(start_paused = true)]
async fn e4_passivation_loses_nothing_and_keeps_the_order() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    host(&a, Entities::<List>::durable().passivate_after(MILLI)).await;
    stream(&a, 200, "").await;
    assert!(counted(&a).activations > 100, "{:?}", counted(&a));
    sleep(SECOND).await;
    assert_eq!(counted(&a).active, 0);
}

#[tokio::test(start_paused = true)]
async fn e4_joins_and_orderly_stops_lose_nothing_and_keep_each_senders_order() {
    let cluster = TestCluster::new();
    let (names, router) = (["a", "b", "c", "r"], cluster.start("r"));
    cluster.delay(names, names, MILLI..=30 * MILLI);
    cluster.delay_store(names, MILLI..=10 * MILLI);
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let changes = async {
        sleep(SECOND / 2).await;
        let c = join(&cluster, "c").await;
        sleep(SECOND).await;
        b.stop().await;
        c.stop().await;
        assert!(counted(&a).moves > 0 && !b.stop_was_cut_short());
    };
    tokio::join!(stream(&router, 1000, "r"), stream(&a, 1000, "a"), changes);
    assert_eq!(counted(&a).shards, 32);
}

#[tokio::test(start_paused = true)]
async fn e4_a_stop_waits_for_a_large_cast_that_its_routes_end_has_overtaken() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Size(usize);

    impl Entity for Size {
        const NAME: &str = "sizes";
        type Call = trapline::Reply<usize>;
        type Cast = String;

        async fn handle_call(
            size: &mut trapline::Active<Self>,
            reply: Self::Call,
        ) -> trapline::Handled {
            reply.send(size.0).await;
            Ok(())
        }

        async fn handle_cast(size: &mut trapline::Active<Self>, text: String) -> trapline::Handled {
            size.0 += text.len();
            Ok(())
        }
    }

    let cluster = TestCluster::new();
    let (a, router) = (cluster.start("a"), cluster.start("r"));
    cluster.delay(["a", "r"], ["a", "r"], 10 * MILLI..=10 * MILLI);
    host(&a, Entities::<Size>::durable()).await;
    let addr = Size::addr(&router, "k");
    let sender = router.spawn(trapline::local(|_: trapline::Process<()>| async move {
        addr.cast("x".repeat(20 << 20)).await
    }));
    while router.processes().iter().any(|it| Some(it.pid) == sender.pid()) {
        sleep(MILLI).await;
    }
    a.stop().await;
    host(&router, Entities::<Size>::durable()).await;
    assert_eq!(Size::addr(&router, "k").ask(|reply| reply).await, Ok(20 << 20));
}

#[tokio::test(start_paused = true)]
async fn e4_entities_that_call_each_other_hold_up_no_stop() {
    let cluster = TestCluster::new();
    let [a, b, c] = hosts(&cluster, ["a", "b", "c"]).await;
    let client = async |key: String| {
        for value in 0..100 {
            let through = |reply| Ask::PushThrough(format!("stock{}", value % 5), value, reply);
            List::addr(&c, &key).ask(through).await.unwrap().unwrap();
        }
    };
    let stopping = async {
        sleep(20 * MILLI).await;
        let start = Instant::now();
        tokio::join!(a.stop(), b.stop());
        assert!(start.elapsed() < 10 * SECOND, "{:?}", start.elapsed());
    };
    tokio::join!(join_all(keys().take(100).map(client)), stopping);
    assert_eq!(get(&c, "stock0").await.len(), 2000);
}

#[tokio::test(start_paused = true)]
async fn e4_a_handler_that_never_returns_keeps_only_its_own_shard_from_moving() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let addrs: Vec<_> = keys().take(200).map(|key| List::addr(&a, key)).collect();
    for addr in &addrs[..4] {
        addr.ask(|reply| Ask::PushSlowly(3600 * SECOND, 0, reply))
            .timeout(MILLI)
            .await
            .unwrap_err();
    }
    let b = join(&cluster, "b").await;
    for addr in addrs[4..].iter().cycle().take(1000) {
        addr.ask(Ask::Get).timeout(3 * SECOND).await.unwrap();
        sleep(50 * MILLI).await;
    }
    assert!(counted(&b).shards >= 8, "{:?}", counted(&b));
}

#[tokio::test(start_paused = true)]
async fn e8_a_join_moves_only_the_newcomers_share_and_a_few_at_a_time() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    cluster.delay_store(["a"], 20 * MILLI..=20 * MILLI);
    let b = join(&cluster, "b").await;
    let mut served = 32;
    for _ in 0..3000 {
        sleep(MILLI).await;
        let in_transit = 32 - counted(&a).shards - counted(&a).moves;
        assert!(in_transit <= 8, "{in_transit}");
        served = counted(&a).shards + counted(&b).shards;
    }
    assert!(served == 32 && counted(&b).shards > 8);

    let before = owners(&a).await;
    let c = join(&cluster, "c").await;
    sleep(3 * SECOND).await;
    let after = owners(&a).await;
    assert!(before.iter().zip(&after).all(|(old, new)| old == new || new == c.name().as_str()));
    assert!(tally(&after).values().all(|share| (5..=16).contains(share)), "{:?}", tally(&after));
    assert_eq!(
        counted(&a).moves + counted(&b).moves,
        (32 - tally(&before)["a@a.test"] + tally(&after)["c@c.test"]) as u64
    );
}

#[tokio::test(start_paused = true)]
async fn e8_no_shard_moves_to_a_node_that_is_leaving() {
    let cluster = TestCluster::new();
    let [a, b, c] = hosts(&cluster, ["a", "b", "c"]).await;
    let (slow, owned) = (List::addr(&b, key_on(&b).await), counted(&b));
    let busy = slow.ask(|reply| Ask::PushSlowly(5 * SECOND, 1, reply));
    let second = async {
        sleep(SECOND).await;
        a.stop().await;
        assert_eq!((counted(&b).shards, counted(&b).moves), (1, owned.moves + owned.shards - 1));
    };
    assert_eq!(tokio::join!(biased; busy, b.stop(), second).0, Ok(1));
    sleep(SECOND).await;
    assert_eq!(counted(&c).shards, 32);
}
