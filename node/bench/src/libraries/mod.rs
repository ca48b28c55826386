//! The workloads on other actor libraries, each on the runtime and with the mailboxes that its own
//! introduction uses.
//!
//! Their actors have no receive, so the driver is an actor too where messages come back to it.
//! `ping_pong` is a ring of two, which spares them an address in each message.

pub(crate) mod actix;
pub(crate) mod kameo;
pub(crate) mod ractor;

use anyhow::{Result, bail};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinHandle;

use crate::timing::per_op;
use crate::workload::Workload;

const CONTENT: &[u8] = b"sixteen bytes ok";

trait Library {
    /// Has a token go round `size` actors.
    async fn ring(size: u64, laps: u64);
    async fn calls(count: u64);
    /// Returns the most items that a sender heard the sink had.
    async fn fan_in(senders: u64, each: u64) -> u64;
    /// Returns the sum of the leaves' numbers.
    async fn tree(leaves: u64) -> u64;
    /// Starts actors one by one, and leaves them waiting.
    async fn idlers(count: u64);

    async fn run(workload: Workload) -> Result<f64> {
        Ok(match workload {
            Workload::PingPong => per_op(1_000_000, Self::ring(2, 1_000_000)).await,
            Workload::ServerCall => per_op(500_000, Self::calls(500_000)).await,
            Workload::Ring => per_op(2_000_000, Self::ring(1000, 2000)).await,
            Workload::FanIn => {
                let work = async { assert_eq!(Self::fan_in(100, 20_000).await, 2_000_000) };
                per_op(2_000_000, work).await
            }
            Workload::SpawnTree => {
                let work = async { assert_eq!(Self::tree(1_000_000).await, 499_999_500_000) };
                per_op(1_111_111, work).await
            }
            Workload::IdleProcess => {
                per_op(Workload::IDLE_PROCESSES, Self::idlers(Workload::IDLE_PROCESSES)).await
            }
            _ => bail!("the libraries don't run {workload}"),
        })
    }
}

/// Waits for all `senders`, and gives the highest count that one returns.
async fn highest(senders: Vec<JoinHandle<u64>>) -> u64 {
    let mut most = 0;
    for sender in senders {
        most = most.max(sender.await.expect("a sender ends"));
    }
    most
}

/// Who gets the sum of a node in the tree.
enum Parent<A> {
    Main(UnboundedSender<u64>),
    Node(A),
}

/// What an inner node of the tree still waits for.
struct Tally {
    missing: u64,
    sum: u64,
}

impl Tally {
    const OF_TEN: Self = Self { missing: 10, sum: 0 };

    /// Gives the total with the last part.
    fn add(&mut self, part: u64) -> Option<u64> {
        (self.missing, self.sum) = (self.missing - 1, self.sum + part);
        (self.missing == 0).then_some(self.sum)
    }
}

/// The number and the size of each child of a node in the tree.
fn children(number: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..10).map(move |slot| (number + slot * (size / 10), size / 10))
}

/// Runs the driver as a task. In `main` itself, each call of an actor would cross threads.
fn on_a_worker(run: impl Future<Output = Result<f64>> + Send + 'static) -> Result<f64> {
    let runtime = tokio::runtime::Runtime::new()?;
    let cost = runtime.block_on(runtime.spawn(run))?;
    // No other subject waits for its actors to be freed.
    std::mem::forget(runtime);
    cost
}
