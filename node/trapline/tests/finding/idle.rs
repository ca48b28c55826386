//! Servers that a registry starts on demand, and that stop when they are idle.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{
    Handled, Never, NodeBuilder, Process, Registry, Server, ServerMessage, Spawnable, Stop, To,
};

use crate::common::{Host, until};

const SECOND: Duration = Duration::from_secs(1);

struct Tally {
    casts: Arc<AtomicU32>,
    timeout: Duration,
    /// How long `handle_timeout` takes.
    saving: Duration,
}

impl Server for Tally {
    type Call = Never;
    type Cast = ();
    type Info = Never;

    async fn handle_cast(&mut self, (): (), _: &Process<Never>) -> Handled {
        self.casts.fetch_add(1, SeqCst);
        Ok(())
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.timeout)
    }

    async fn handle_timeout(&mut self, _: &Process<Never>) -> Handled {
        if !self.saving.is_zero() {
            sleep(self.saving).await;
        }
        Err(Stop::NORMAL)
    }
}

fn tally(
    casts: &Arc<AtomicU32>,
    timeout: Duration,
    saving: Duration,
) -> impl Spawnable<To<Tally>> + use<> {
    let tally = Tally { casts: Arc::clone(casts), timeout, saving };
    |p: Process<To<Tally>>| tally.serve(p)
}

#[tokio::test(start_paused = true)]
async fn no_cast_is_lost_around_an_idle_stop() {
    // The server times out at 10 s, and is done saving at 12 s.
    for (look_up_at, cast_after) in [(11, 0), (9, 2), (9, 5), (11, 3), (13, 0)] {
        let cluster = TestCluster::new();
        let (registry, casts) = (Registry::of(&cluster.start("a"), "tallies"), Arc::default());
        let get = || registry.get_or_spawn(1, || tally(&casts, 10 * SECOND, 2 * SECOND));
        get().cast(()).await;
        sleep(look_up_at * SECOND).await;
        let server = get();
        sleep(cast_after * SECOND).await;
        server.cast(()).await;
        sleep(11 * SECOND).await;
        assert_eq!((casts.load(SeqCst), registry.list().len()), (2, 1), "at {look_up_at}");
        sleep(3 * SECOND).await;
        assert_eq!(registry.list().len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn looking_at_a_server_or_registering_it_does_not_put_off_its_stop() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let (registry, casts) = (Registry::of(&node, "tallies"), Arc::default());
    let code = || tally(&casts, 10 * SECOND, Duration::ZERO);
    registry.get_or_spawn(1, code).cast(()).await;
    registry.register(2, &node.spawn(code())).unwrap();
    sleep(9 * SECOND).await;
    assert!(registry.get(1).and(registry.get(2)).is_some());
    sleep(2 * SECOND).await;
    assert_eq!(node.status().processes, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn send_loses_nothing_to_servers_that_stop_whenever_they_can() {
    const CASTS: u32 = 20_000;
    let node = Host::start(NodeBuilder::new().schedulers(2)).await;
    let (registry, casts) = (Registry::of(&node, "tallies"), Arc::<AtomicU32>::default());
    let senders = [0, 1].map(|_| {
        let (registry, casts) = (registry.clone(), Arc::clone(&casts));
        tokio::spawn(async move {
            for number in 0..CASTS {
                let code = || tally(&casts, Duration::ZERO, Duration::ZERO);
                registry.send(number % 7, code, ServerMessage::cast(())).await;
            }
        })
    });
    for sender in senders {
        sender.await.unwrap();
    }
    until(|| node.status().processes == 0).await;
    assert_eq!(casts.load(SeqCst), 2 * CASTS);
}
