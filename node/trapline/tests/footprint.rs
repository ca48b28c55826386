//! What a node costs its whole program: memory that accumulates, and CPU while it is idle.
//!
//! Both are measured for the OS process, so these tests have a binary of their own and take turns.

mod common;
#[path = "common/memory.rs"]
mod memory;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::sync::{Mutex, oneshot};
use tokio::time::{Instant, timeout};
use trapline::testing::TestCluster;
use trapline::{CallStream, Membership, NodeBuilder, Process, Reply, StreamReply, Timers, Topic};

use crate::common::{HOUR, TEST_TIMEOUT};
use crate::memory::live_bytes;

static TURN: Mutex<()> = Mutex::const_new(());

/// Sets timers of every kind, and has each end by firing, by being cancelled, or with its process.
async fn use_timers(p: &Process<()>, rounds: u32) {
    for round in 0..rounds {
        let parent = p.addr();
        let (child, _) = p.spawn_monitor(
            |p: Process<Reply<()>>| async move {
                parent.send(()).await;
                p.receive().await.send(()).await;
                p.node().mailbox().send_after(HOUR, ());
                let _ = p.receive().timeout(HOUR).await;
            },
            |_| (),
        );
        p.receive().timeout(HOUR).await.unwrap();
        child.call(|reply| reply).timeout(HOUR).await.unwrap();
        p.node().kill(&child).await;
        p.receive().timeout(HOUR).await.unwrap();

        assert!(p.send_after(HOUR, ()).cancel());
        p.send_after(Duration::ZERO, ());
        p.receive().await;
        if round % 10 == 0 {
            assert!(p.receive().timeout(Duration::from_nanos(1)).await.is_err());
        }
    }
}

#[tokio::test]
async fn pitfall_17_a_loop_of_timeouts_accumulates_nothing() {
    const ROUNDS: u32 = 2000;
    let _turn = TURN.lock().await;
    let node = NodeBuilder::new().schedulers(1).start().await.unwrap();
    let (report, growth) = oneshot::channel();
    node.spawn(|p: Process<()>| async move {
        // Tables and queues reach their working size first.
        use_timers(&p, 200).await;
        let before = live_bytes();
        use_timers(&p, ROUNDS).await;
        report.send(live_bytes().saturating_sub(before)).unwrap();
    });
    let growth = timeout(TEST_TIMEOUT, growth).await.unwrap().unwrap();
    assert!(growth < 4 * ROUNDS as usize, "{growth} bytes more after {ROUNDS} rounds");
    node.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_stop_takes_little_memory_for_each_process() {
    const PROCESSES: usize = 40_000;
    static PEAK: AtomicUsize = AtomicUsize::new(0);
    struct Probe;
    impl Drop for Probe {
        fn drop(&mut self) {
            PEAK.fetch_max(live_bytes(), Relaxed);
        }
    }

    let _turn = TURN.lock().await;
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    for _ in 0..PROCESSES {
        node.spawn(|p: Process<()>| async move {
            let _probe = Probe;
            p.receive().await;
        });
    }
    cluster.idle().await;
    let (before, began) = (live_bytes(), Instant::now());
    node.stop().await;
    assert_eq!(began.elapsed().as_secs(), 0, "some had to be killed");
    let growth = (PEAK.load(Relaxed) - before) / PROCESSES;
    assert!(growth < 150, "{growth} bytes more for each");
}

#[tokio::test(start_paused = true)]
async fn topics_are_small_and_leave_nothing_behind() {
    const TOPICS: usize = 100_000;
    let _turn = TURN.lock().await;
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    let use_topics = async |count: usize| {
        let subscribe = |key| Topic::<usize>::of(&a, ("cart", key)).subscribe().into_future();
        let mut streams = Vec::new();
        for first in (0..count).step_by(1000) {
            streams.extend(join_all((first..first + 1000).map(subscribe)).await);
        }
        // Half of these have no subscriber.
        (0..2 * count).for_each(|key| Topic::of(&b, ("cart", key)).publish(key));
        for (key, stream) in streams.iter_mut().enumerate() {
            assert_eq!(stream.next().await, Some(Ok(key)));
        }
        let held = live_bytes();
        drop(streams);
        cluster.idle().await;
        (held, live_bytes())
    };
    Topic::of(&b, "first").publish(());
    let (_, before) = use_topics(1000).await;
    let (held, after) = use_topics(TOPICS).await;
    let (each, left) = ((held - before) / TOPICS, after.saturating_sub(before));
    println!("{each} bytes for each topic on both nodes, and {left} left");
    assert!(each < 2000 && left < 4 * TOPICS);
}

#[tokio::test(start_paused = true)]
async fn streams_and_keyed_timers_accumulate_nothing() {
    const ROUNDS: usize = 2000;
    let _turn = TURN.lock().await;
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let producer =
        a.addr::<StreamReply<usize>>(b.spawn(|p: Process<StreamReply<usize>>| async move {
            loop {
                p.receive().await.send_all(stream::iter(0..40)).await;
            }
        }));
    let mailbox = a.mailbox::<()>();
    let mut live = Vec::new();
    for rounds in [0..200, 200..200 + ROUNDS] {
        for round in rounds {
            // Some are read to their end, and some are not.
            producer.call_stream(|reply| reply).take(round % 50).count().await;
            Timers::of(&*mailbox).once(round, Duration::ZERO, ());
            mailbox.receive().await.unwrap();
        }
        cluster.idle().await;
        live.push(live_bytes());
    }
    let growth = live[1].saturating_sub(live[0]);
    assert!(growth < 4 * ROUNDS, "{growth} bytes more after {ROUNDS} rounds");
}

#[cfg(target_os = "linux")]
mod threads {
    use std::fs;

    use super::*;

    /// For each of the nodes' threads, whether it sleeps and how often it has left the CPU.
    fn activity() -> Vec<String> {
        let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
        let statuses = tasks.filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
        let telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        let ours = statuses.filter(|status| status.starts_with("Name:\ttrapline"));
        ours.map(|status| status.lines().filter(telling).collect()).collect()
    }

    /// Waits for half a second in which the nodes' threads do nothing, and returns their number.
    async fn quiet_threads() -> usize {
        loop {
            let before = activity();
            tokio::time::sleep(Duration::from_millis(500)).await;
            if before == activity() && before.iter().all(|thread| thread.contains("sleeping")) {
                return before.len();
            }
        }
    }

    #[tokio::test]
    async fn s8_an_idle_node_uses_no_cpu_and_a_stopped_one_has_no_threads() {
        let _turn = TURN.lock().await;
        let builder = NodeBuilder::new().name("idle@127.0.0.1:0").schedulers(2);
        let node = builder.cookie(trapline::Cookie::generate()).start().await.unwrap();
        for _ in 0..100 {
            node.spawn(|p: Process<()>| async move {
                p.send_after(HOUR, ());
                let _ = p.receive().timeout(HOUR).await;
            });
        }
        Membership::open(&node).await;
        let _subscribed = Topic::<()>::of(&node, "news").subscribe().await;
        // A worker for each scheduler, a spare one, and the watchdog.
        assert_eq!(timeout(TEST_TIMEOUT, quiet_threads()).await, Ok(4));
        node.stop().await;
        assert_eq!(timeout(TEST_TIMEOUT, quiet_threads()).await, Ok(0));
    }
}
