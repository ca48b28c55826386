//! Functions that the tests spawn by name.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::process;
use trapline_runtime::{Process, Reply};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Doubler {
    Double(u32, Reply<u32>),
}

#[process]
pub(crate) async fn doubler(process: Process<Doubler>) {
    loop {
        let Doubler::Double(number, reply) = process.receive().await;
        reply.send(2 * number).await;
    }
}

#[process]
async fn add(_process: Process<()>, left: u32, right: u32) -> u32 {
    left + right
}

#[process]
async fn crash(_process: Process<()>) {
    panic!("on purpose");
}

#[process]
async fn sleep(_process: Process<()>, millis: u64) -> u64 {
    tokio::time::sleep(Duration::from_millis(millis)).await;
    millis
}
