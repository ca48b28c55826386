//! A daemon with something to see: a crowd, busy processes, long queues, and awkward text to log.

use std::future::pending;
use std::process::ExitCode;

use trapline::{Addr, Binary, NodeName, Process, SpawnError, process};

#[process(name = "test:crowd")]
async fn crowd(p: Process<()>, count: u32) {
    for _ in 0..count {
        p.spawn(sink());
    }
}

#[process(name = "test:sink")]
async fn sink(p: Process<Binary>) {
    loop {
        p.receive().await;
    }
}

#[process(name = "test:spin")]
async fn spin() {
    loop {
        std::hint::spin_loop();
    }
}

/// Leaves `count` messages of `size` bytes in its own mailbox.
#[process(name = "test:hoard")]
async fn hoard(p: Process<Binary>, count: u32, size: usize) {
    send_many(&p.addr(), count, size).await;
    pending::<()>().await;
}

/// Sends `count` messages of `size` bytes to a new process on `node`.
#[process(name = "test:stream")]
async fn stream(p: Process<()>, node: NodeName, count: u32, size: usize) -> Result<(), SpawnError> {
    send_many(&p.spawn_on(node, sink()).await?, count, size).await;
    Ok(())
}

async fn send_many(to: &Addr<Binary>, count: u32, size: usize) {
    for _ in 0..count {
        to.send(vec![0; size].into()).await;
    }
}

/// Logs `text` in every way that there is, and then panics with it.
#[process(name = "test:log")]
async fn log(text: String) {
    tracing::info!("{text}");
    tracing::info!(plain = text, shown = %text, debug = ?text, bytes = text.as_bytes(), nan = f64::NAN);
    tracing::info_span!("span", text).in_scope(|| tracing::info!("in a span"));
    tracing::warn!(level = text, timestamp = 0, "with the formatter's own keys");
    panic!("{text}");
}

fn main() -> ExitCode {
    trapline::main()
}
