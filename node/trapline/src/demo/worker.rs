//! The process that counts words.

use std::collections::HashMap;
use std::mem;

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, NodeName, Process, Reply};

use super::coordinator::Event;
use super::text::words;

/// How often each word occurs.
pub(crate) type Counts = HashMap<String, u64>;

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    /// Say which node you are on.
    Greet(Addr<NodeName>),
    /// Count these words, and hold on to the result.
    Count(Binary),
    /// How many words do you hold?
    Holding(Reply<u64>),
    /// Hand in what you hold, and start afresh.
    HandIn(Addr<Event>),
}

/// The attribute lets other nodes spawn this by name. It also makes the loops preemptible, so the
/// daemon's other processes run on in the middle of a chunk.
#[trapline::process(name = "demo:worker")]
pub(super) async fn worker(p: Process<Job>) {
    let mut counts = Counts::new();
    loop {
        match p.receive().await {
            Job::Greet(to) => to.send(p.node().name()).await,
            Job::Count(chunk) => {
                for word in words(&chunk) {
                    *counts.entry(word).or_default() += 1;
                }
            }
            Job::Holding(reply) => reply.send(counts.values().sum()).await,
            Job::HandIn(to) => to.send(Event::Counted(p.addr(), mem::take(&mut counts))).await,
        }
    }
}
