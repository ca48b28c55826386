//! A connection that nobody has ended stays up, however its handshake raced with earlier ones.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;
use trapline::NodeEvent;
use trapline::testing::TestCluster;

use crate::random::{SECOND, duration};

/// One node connects and disconnects as fast as it can, and the other may keep dialling too.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn flap(seed: u64) -> Result<(), String> {
    let (cluster, mut rng) = (TestCluster::new(), Rng::with_seed(seed));
    let mut nodes = ["a", "b"].map(|name| cluster.start(name));
    rng.shuffle(&mut nodes);
    let [fickle, steady] = nodes;
    let (name, other) = (fickle.name(), steady.name());
    cluster.delay([name], [other], Duration::ZERO..=duration(&mut rng, SECOND / 5));
    cluster.delay([other], [name], Duration::ZERO..=duration(&mut rng, SECOND / 5));
    if rng.bool() {
        let mut rng = rng.fork();
        tokio::spawn(async move {
            for _ in 0..20 {
                let _ = steady.connect(name).await;
                sleep(duration(&mut rng, SECOND / 5)).await;
            }
        });
    }
    for _ in 0..rng.u8(2..5) {
        fickle.disconnect(other);
        fickle.connect(other).await.map_err(|error| error.to_string())?;
    }
    let events = fickle.mailbox::<NodeEvent>();
    events.monitor_nodes(|event| event);
    sleep(10 * SECOND).await;
    events.try_receive().map_or(Ok(()), |event| Err(format!("{event:?}")))
}

#[test]
fn the_last_of_many_quick_connections_stays() {
    let failure = |seed| Some(format!("seed {seed}: {}", flap(seed).err()?));
    let failures: Vec<_> = crate::seeds(0..200).filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
