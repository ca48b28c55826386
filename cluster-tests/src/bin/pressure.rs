//! A daemon with fast senders, a slow bounded receiver, and a neighbour that only answers.

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, Bound, NodeName, Pid, Process, Reply, process};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BOUND: Bound = Bound::wait(1000);
const SENDERS_PER_NODE: usize = 4;

#[derive(Serialize, Deserialize)]
enum Load {
    Item(Pid, u64, Binary),
    Tally(Reply<Tally>),
}

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
struct Tally {
    received: u64,
    out_of_order: u64,
    longest_queue: usize,
}

/// Takes at most ten items a millisecond.
#[process]
async fn receiver(p: Process<Load>) {
    let (mut tally, mut expected) = (Tally::default(), HashMap::new());
    loop {
        match p.receive().await {
            Load::Tally(reply) => reply.send(tally).await,
            Load::Item(from, number, _) => {
                tally.received += 1;
                tally.out_of_order +=
                    u64::from(expected.insert(from, number + 1).unwrap_or(0) != number);
                if tally.received % 10 == 0 {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    tally.longest_queue = tally.longest_queue.max(p.info().queue_len);
                }
            }
        }
    }
}

/// Sends items of 1 KiB as fast as it may, and returns how many once they have all been taken.
#[process]
async fn sender(p: Process<()>, to: Addr<Load>, time: Duration) -> u64 {
    let (start, mut sent) = (Instant::now(), 0);
    while start.elapsed() < time {
        to.send(Load::Item(p.pid(), sent, vec![0; 1024].into())).await;
        sent += 1;
    }
    to.call(Load::Tally).await.expect("the receiver outlives its senders");
    sent
}

#[process]
async fn neighbour(p: Process<(Reply<()>,)>) {
    loop {
        p.receive().await.0.send(()).await;
    }
}

/// Loads a receiver on `far` from there and from here, and calls its neighbour meanwhile. Prints a
/// line of `name=figure` pairs.
#[process(name = "test:press")]
async fn press(p: Process<()>, far: NodeName, seconds: u64) -> Result<(), String> {
    let pressing = async {
        let (node, time) = (p.node(), Duration::from_secs(seconds));
        let receiver = p.spawner().bound(BOUND).spawn_on(far, receiver()).await?;
        let neighbour = p.spawn_on(far, neighbour()).await?;
        let send_from = |origin| {
            let senders = (0..SENDERS_PER_NODE).map(|_| sender(receiver.clone(), time));
            futures_util::future::try_join_all(senders.map(|s| node.apply(origin, s).into_future()))
        };
        let ask = async {
            let (start, mut answers, mut slowest) = (Instant::now(), 0, Duration::ZERO);
            while start.elapsed() < time {
                let asked = Instant::now();
                neighbour.call(|reply| (reply,)).await?;
                (answers, slowest) = (answers + 1, slowest.max(asked.elapsed()));
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            Ok((answers, slowest.as_micros()))
        };
        let (local, remote, (answers, slowest)) =
            tokio::try_join!(send_from(far), send_from(node.name()), ask)?;
        let [local, remote] = [local, remote].map(|sent| sent.into_iter().sum::<u64>());
        let Tally { received, out_of_order, longest_queue } = receiver.call(Load::Tally).await?;
        println!(
            "local={local} remote={remote} received={received} out_of_order={out_of_order} \
             longest_queue={longest_queue} allowed={} answers={answers} slowest_us={slowest}",
            BOUND.limit() + BOUND.window()
        );
        Ok::<_, Box<dyn std::error::Error>>(())
    };
    pressing.await.map_err(|error| error.to_string())
}

fn main() -> ExitCode {
    trapline::main()
}
