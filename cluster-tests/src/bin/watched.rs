//! A daemon with something to see: a crowd, busy processes, long queues, and awkward text to log.

use std::future::pending;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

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

/// Logs `count` lines, and then says so on stdout.
#[process(name = "test:chatter")]
async fn chatter(count: u32) {
    (0..count).for_each(|number| tracing::warn!(number, "{:100}", "chatter"));
    println!("logged");
}

/// Leaves an orphan, and returns once that has exited and is no zombie.
#[process(name = "test:orphan")]
async fn orphan() {
    let shell =
        || Command::new("/bin/sh").args(["-c", "sleep 0.1 >&- 2>&- & echo $!; exit 7"]).output();
    let output = trapline::blocking(shell).await.unwrap();
    assert_eq!(output.status.code(), Some(7));
    let pid = String::from_utf8(output.stdout).unwrap();
    while Path::new("/proc").join(pid.trim()).exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Fills `mebibytes` of memory in small pieces, and frees them.
#[process(name = "test:burst")]
async fn burst(mebibytes: usize) -> usize {
    let pieces: Vec<_> = (0..16 * mebibytes).map(|_| vec![1_u8; 64 << 10]).collect();
    // With something alive above them, glibc can't just shrink its heap.
    std::hint::black_box(Vec::leak(vec![1_u8; 64 << 10]));
    std::hint::black_box(pieces).len()
}

fn main() -> ExitCode {
    trapline::main()
}
