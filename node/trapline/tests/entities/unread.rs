//! What becomes of an entity's unread messages, reminders and streams when its activation ends badly, or
//! can't end.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{
    Active, AskStream, CallError, Entities, Entity, EntityAddr, Handled, Node, Process, Reason,
    Reply, StreamReply, local,
};

use crate::support::{MILLI, SECOND, host};

#[derive(Default, Serialize, Deserialize)]
struct Log(Vec<u64>);

#[derive(Serialize, Deserialize)]
enum Call {
    Get(Reply<Vec<u64>>),
    /// Empties the log into the stream, and then fails if that is `true`.
    Drain(bool, StreamReply<u64>),
}

#[derive(Clone, Serialize, Deserialize)]
enum Cast {
    Push(u64),
    Sleep(Duration),
    Fail,
    Delete,
    CrashLinked,
    PanicAfterCommit,
    Remind(Duration, Box<Cast>),
    /// Casts to a key after a while.
    Tell(String, Vec<Cast>),
    /// Pushes each number from the first up to the second, by casting to itself.
    Count(u64, u64),
}

/// How many more `init`s of the key `flaky` fail.
static FLAKY_STARTS: AtomicU32 = AtomicU32::new(0);

impl Entity for Log {
    const NAME: &str = "logs";
    type Call = Call;
    type Cast = Cast;

    async fn init(log: &mut Active<Self>) -> Handled {
        let fails = || FLAKY_STARTS.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok();
        if log.key() == "flaky" && fails() { Err("not yet".into()) } else { Ok(()) }
    }

    async fn handle_call(log: &mut Active<Self>, call: Call) -> Handled {
        match call {
            Call::Get(reply) => reply.send(log.0.clone()).await,
            Call::Drain(fails, rows) => {
                rows.send_all(stream::iter(std::mem::take(&mut log.0))).await;
                if fails {
                    return Err("on purpose".into());
                }
            }
        }
        Ok(())
    }

    async fn handle_cast(log: &mut Active<Self>, cast: Cast) -> Handled {
        match cast {
            Cast::Push(value) => log.0.push(value),
            Cast::Sleep(time) => sleep(time).await,
            Cast::Fail => return Err("on purpose".into()),
            Cast::Delete => log.delete(),
            Cast::CrashLinked => {
                let worker = local(|_: Process<()>| async { Err::<(), _>(Reason::KILLED) });
                log.process().spawner().link().spawn::<()>(worker)?;
                std::future::pending::<()>().await;
            }
            Cast::PanicAfterCommit => log.after_commit(|| panic!("on purpose")),
            Cast::Remind(delay, cast) => log.remind(&format!("{delay:?}"), delay, *cast)?,
            Cast::Tell(key, casts) => {
                sleep(20 * MILLI).await;
                cast_all(&Log::addr(log.node(), key), casts).await;
            }
            Cast::Count(next, end) if next < end => {
                sleep(100 * MILLI).await;
                log.0.push(next);
                log.addr().cast(Cast::Count(next + 1, end)).await?;
            }
            Cast::Count(..) => {}
        }
        Ok(())
    }
}

async fn start(cluster: &TestCluster, name: &str) -> Node {
    let node = cluster.start(name);
    host(&node, Entities::<Log>::durable()).await;
    node
}

async fn cast_all(addr: &EntityAddr<Log>, casts: impl IntoIterator<Item = Cast>) {
    for cast in casts {
        addr.cast(cast).await.unwrap();
    }
}

async fn get(node: &Node, key: &str) -> Vec<u64> {
    Log::addr(node, key).ask(Call::Get).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_ends_badly_takes_no_other_cast_with_it() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    for (key, bad) in [("a", Cast::Fail), ("b", Cast::CrashLinked), ("c", Cast::PanicAfterCommit)] {
        let casts = (0..300).flat_map(|value| {
            (value % 7 == 3).then(|| bad.clone()).into_iter().chain([Cast::Push(value)])
        });
        cast_all(&Log::addr(&a, key), [Cast::Sleep(SECOND)].into_iter().chain(casts)).await;
        assert_eq!(get(&a, key).await, Vec::from_iter(0..300), "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_an_activation_moves_only_a_few_messages_of_a_long_backlog() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    let casts = [Cast::Sleep(SECOND), Cast::Delete, Cast::Sleep(SECOND)];
    cast_all(&Log::addr(&a, "k"), casts.into_iter().chain((0..1000).map(Cast::Push))).await;
    sleep(1500 * MILLI).await;
    let entity = a.processes().into_iter().find(|it| it.label.as_deref() == Some("logs/k"));
    assert!(entity.unwrap().queue_len < 20);
    assert_eq!(get(&a, "k").await, Vec::from_iter(0..1000));
}

#[tokio::test(start_paused = true)]
async fn casts_outlast_an_init_that_fails_for_a_while_and_calls_are_rejected() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    let addr = Log::addr(&a, "flaky");
    FLAKY_STARTS.store(5, Relaxed);
    cast_all(&addr, (0..10).map(Cast::Push)).await;
    assert!(
        matches!(addr.ask(Call::Get).await, Err(CallError::Rejected(why)) if why.contains("not yet"))
    );
    sleep(3 * SECOND).await;
    assert_eq!(get(&a, "flaky").await, Vec::from_iter(0..10));

    FLAKY_STARTS.store(1000, Relaxed);
    cast_all(&addr, [Cast::Fail, Cast::Push(10)]).await;
    sleep(60 * SECOND).await;
    assert_eq!(FLAKY_STARTS.load(Relaxed), 980);
}

#[tokio::test(start_paused = true)]
async fn e6_a_reminder_that_keeps_failing_holds_up_no_other() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    let casts =
        [Cast::Remind(SECOND, Cast::Fail.into()), Cast::Remind(2 * SECOND, Cast::Push(1).into())];
    cast_all(&Log::addr(&a, "k"), casts).await;
    sleep(5 * SECOND).await;
    assert_eq!(get(&a, "k").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn e2_a_stream_ends_well_only_if_its_handlers_changes_are_committed() {
    let cluster = TestCluster::new();
    let (a, router) = (start(&cluster, "a").await, cluster.start("r"));
    let drain = async |node, fails| {
        Log::addr(node, "k")
            .ask_stream(|rows| Call::Drain(fails, rows))
            .try_collect::<Vec<_>>()
            .await
    };
    cast_all(&Log::addr(&a, "k"), (0..3).map(Cast::Push)).await;
    assert!(drain(&a, true).await.is_err() && drain(&router, true).await.is_err());
    cluster.cut_store(["a"]);
    assert!(drain(&a, false).await.is_err());
    cluster.heal();
    sleep(10 * SECOND).await;
    assert_eq!(drain(&router, false).await, Ok(vec![0, 1, 2]));
    assert!(get(&a, "k").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn e3_a_stream_from_a_paused_owner_fails_once_its_shard_is_taken_over() {
    let cluster = TestCluster::new();
    let (_a, router) = (start(&cluster, "a").await, cluster.start("r"));
    get(&router, "k").await;
    cluster.pause("a");
    start(&cluster, "b").await;
    let rows = Log::addr(&router, "k").ask_stream(|rows| Call::Drain(false, rows));
    let rows = rows.timeout(10 * SECOND).try_collect::<Vec<_>>().await;
    assert!(matches!(rows, Err(CallError::Interrupted(_))), "{rows:?}");
}

#[tokio::test(start_paused = true)]
async fn e4_the_last_nodes_entities_reach_each_other_while_it_stops() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    let chain =
        Cast::Tell("y".into(), vec![Cast::Push(1), Cast::Tell("z".into(), vec![Cast::Push(2)])]);
    cast_all(&Log::addr(&a, "x"), [chain, Cast::Push(0)]).await;
    let start_of_stop = Instant::now();
    a.stop().await;
    assert!(start_of_stop.elapsed() < SECOND && !a.stop_was_cut_short());
    let b = start(&cluster, "b").await;
    assert_eq!([get(&b, "x").await, get(&b, "y").await, get(&b, "z").await], [[0], [1], [2]]);
}

#[tokio::test(start_paused = true)]
async fn e4_a_stop_waits_for_as_long_as_a_backlog_shrinks() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    let casts = (0..100).flat_map(|value| [Cast::Sleep(SECOND), Cast::Push(value)]);
    cast_all(&Log::addr(&a, "k"), casts).await;
    a.stop().await;
    assert!(!a.stop_was_cut_short());
    let b = start(&cluster, "b").await;
    assert_eq!(get(&b, "k").await, Vec::from_iter(0..100));

    cast_all(&Log::addr(&b, "k"), [Cast::Sleep(3600 * SECOND)]).await;
    b.stop().await;
    assert!(b.stop_was_cut_short());
}

#[tokio::test(start_paused = true)]
async fn e4_what_an_entity_casts_to_itself_moves_with_it() {
    let cluster = TestCluster::new();
    let a = start(&cluster, "a").await;
    cast_all(&Log::addr(&a, "count"), [Cast::Count(0, 1000)]).await;
    sleep(SECOND).await;
    let casts = vec![Cast::Push(0), Cast::Delete, Cast::Push(1), Cast::Fail, Cast::Push(2)];
    cast_all(&Log::addr(&a, "k"), [Cast::Tell("k".into(), casts)]).await;
    let start_of_stop = Instant::now();
    a.stop().await;
    assert!(start_of_stop.elapsed() < SECOND);

    let b = start(&cluster, "b").await;
    cast_all(&Log::addr(&b, "k"), [Cast::Push(3)]).await;
    assert_eq!(get(&b, "k").await, [1, 2, 3]);
    sleep(200 * SECOND).await;
    assert_eq!(get(&b, "count").await, Vec::from_iter(0..1000));
}
