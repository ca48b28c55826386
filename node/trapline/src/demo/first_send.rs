//! Watching a process make its node's first send to another.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trapline::{Addr, NodeName, Process, ProcessStatus, Status, yield_now};

use super::worker::Job;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// What could be seen of the send, on the sender's node.
#[derive(Serialize, Deserialize)]
pub(super) struct Observation {
    before: Status,
    /// The trap that the sender was in while its neighbour ran.
    trap: Option<String>,
    /// Who answered, and how long after the send.
    answer: Option<(NodeName, Duration)>,
    after: Status,
}

/// Has a new process greet `worker`, and looks at it in the middle of that send.
///
/// A daemon has one scheduler, so after a yield the sender has had exactly one turn.
#[trapline::process(name = "demo:first_send")]
pub(super) async fn observe(p: Process<NodeName>, worker: Addr<Job>) -> Observation {
    let (before, start) = (p.node().status(), Instant::now());
    let sender = p.spawn(greet(worker, p.addr()));
    yield_now().await;
    let sender = p.node().process_info(&sender);
    let trap = sender.filter(|s| s.status == ProcessStatus::Trapped).and_then(|s| s.waiting_for);
    let answer = p.receive().timeout(ANSWER_TIMEOUT).await.ok().map(|node| (node, start.elapsed()));
    Observation { before, trap, answer, after: p.node().status() }
}

/// An ordinary send, with not a word about connections.
#[trapline::process(name = "demo:greet")]
async fn greet(worker: Addr<Job>, answer_to: Addr<NodeName>) {
    worker.send(Job::Greet(answer_to)).await;
}

impl Observation {
    pub(super) fn narrate(&self) {
        let Self { before, trap, answer, after } = self;
        say!("  before: connect_traps = {}, peers = {:?}", before.connect_traps, before.peers);
        match trap {
            Some(trap) => say!("  during: the sender is trapped in `{trap}`, and others run on"),
            None => say!("  during: the sender was not seen in a trap"),
        }
        say!("  after:  connect_traps = {}, peers = {:?}", after.connect_traps, after.peers);
        match answer {
            Some((node, time)) => {
                say!("  The send went on by itself: {node} answered in {time:.1?}.");
            }
            None => say!("  No answer came."),
        }
    }
}
