//! Roles, keys, stored state, and what an entity can do with its process.

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{
    Active, CallError, Child, Entities, Entity, Handled, Never, NodeBuilder, Reply, SendFailure,
    Supervisor,
};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_node_without_the_role_routes_and_hosts_nothing() {
    let cluster = TestCluster::new();
    let web = cluster.start("web");
    host(&web, Entities::<List>::durable().role("data")).await;
    let start = Instant::now();
    assert_eq!(unavailable(push(&web, "k", 1).await), "no node hosts lists");
    assert_eq!(start.elapsed().as_secs(), 30);

    let data = cluster.start_with("data", NodeBuilder::new().roles(["data"]));
    host(&data, Entities::<List>::durable().role("data")).await;
    assert_eq!(push(&web, "k", 1).await, Ok(1));
    assert_eq!((counted(&web).shards, counted(&data).shards), (0, 32));
}

#[tokio::test(start_paused = true)]
async fn a_lazy_type_waits_for_its_first_use_on_any_connected_node() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    for node in [&a, &b] {
        host(node, Entities::<List>::durable().on_first_use()).await;
    }
    sleep(60 * SECOND).await;
    assert_eq!(owners(&a).await, [""; 0]);
    push(&a, "k", 1).await.unwrap();
    sleep(3 * SECOND).await;
    assert_eq!(tally(&owners(&a).await).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn any_text_is_a_key_up_to_the_limit() {
    let cluster = TestCluster::new();
    let [a, _] = hosts(&cluster, ["a", "b"]).await;
    for key in ["", "\0", "'; DROP TABLE--", "ü\n", &"x".repeat(1024)] {
        assert_eq!(push(&a, key, 1).await, Ok(1));
    }
    let error = push(&a, &"x".repeat(1025), 1).await.unwrap_err();
    assert!(!error.may_have_been_handled() && error.to_string().contains("1024 bytes"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_entity_is_passivated_when_idle_or_when_it_asks_and_can_delete_itself() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let addr = List::addr(&a, "k");
    addr.ask(|reply| Ask::Timer(SECOND, 1, reply)).await.unwrap();
    sleep(119 * SECOND).await;
    assert_eq!(counted(&a).active, 1);
    sleep(35 * SECOND).await;
    assert_eq!(counted(&a).active, 0);
    addr.ask(Ask::Passivate).await.unwrap();
    assert_eq!((get(&a, "k").await, counted(&a).activations), (vec![1], 3));
    addr.ask(Ask::Delete).await.unwrap();
    assert_eq!((get(&a, "k").await, counted(&a).crashes), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn an_entity_shows_its_key_and_comes_back_after_a_kill_of_it_or_its_host() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    for (length, label) in (1..).zip(["lists/k", "host of lists"]) {
        assert_eq!(push(&a, "k", 1).await, Ok(length));
        let process = a.processes().into_iter().find(|it| it.label.as_deref() == Some(label));
        a.kill(process.unwrap().pid).await;
        cluster.idle().await;
    }
    assert_eq!(get(&a, "k").await, [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_entity_that_calls_itself_is_told() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let answer = List::addr(&a, "k").ask(|reply| Ask::PushThrough("k".into(), 1, reply)).await;
    assert_eq!(answer, Ok(Err(CallError::NotDelivered(SendFailure::CallingSelf).to_string())));
}

#[tokio::test(start_paused = true)]
async fn a_type_is_hosted_once_and_calls_end_with_their_node() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let again = Supervisor::one_for_one().child(Child::entities(Entities::<List>::durable()));
    assert!(again.start(&a).await.unwrap_err().to_string().contains("already hosts lists"));
    assert_eq!(push(&a, "k", 1).await, Ok(1));

    let router = cluster.start("r");
    a.stop().await;
    let (waiting, ()) = tokio::join!(push(&router, "k", 1), async {
        sleep(SECOND).await;
        router.stop().await;
    });
    assert!(unavailable(waiting).contains("stop"));
    assert!(unavailable(push(&a, "k", 1).await).contains("stop"));
}

/// Another build's idea of a list.
#[derive(Default, Serialize, Deserialize)]
struct Text<const SHARDS: u16> {
    text: String,
}

impl<const SHARDS: u16> Entity for Text<SHARDS> {
    const NAME: &str = List::NAME;
    const SHARDS: u16 = SHARDS;
    type Call = Reply<String>;
    type Cast = Never;

    async fn handle_call(entity: &mut Active<Self>, reply: Reply<String>) -> Handled {
        entity.text.push('x');
        reply.send(entity.text.clone()).await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn e8_state_that_does_not_decode_is_kept_and_fails_only_its_own_entity() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    push(&a, "old", 1).await.unwrap();
    a.stop().await;

    let b = cluster.start("b");
    host(&b, Entities::<Text<32>>::durable()).await;
    let error = Text::<32>::addr(&b, "old").ask(|reply| reply).await.unwrap_err();
    assert!(
        matches!(&error, CallError::Rejected(why) if why.contains("state of lists/old doesn't decode")),
        "{error}"
    );
    assert_eq!(Text::<32>::addr(&b, "new").ask(|reply| reply).await, Ok("x".into()));
    assert!(matches!(push(&b, "new", 1).await, Err(CallError::Rejected(_))));
    b.stop().await;

    assert_eq!(get(&join(&cluster, "c").await, "old").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn another_number_of_shards_than_the_store_has_is_refused() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    let b = cluster.start("b");
    host(&b, Entities::<Text<64>>::durable()).await;
    let why = unavailable(Text::<64>::addr(&b, "k").ask(|reply| reply).await);
    assert_eq!(why, "the store has lists in 32 shards, and this build in 64");
    sleep(3 * SECOND).await;
    assert_eq!(counted(&a).shards, 32);
}
