//! The queue between those who log and the thread that writes.
//!
//! One thread does all the writing, so a reader that is late holds up no scheduler. While the queue
//! is full, whoever logs waits for a reader that is only slow. For one that has stalled, lines are
//! dropped and counted. The queue of `tracing-appender` can only always drop or always wait, and gives
//! up its last flush after a second.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tracing_subscriber::fmt::MakeWriter;
use trapline_runtime::internal::trapline::Progress;

use crate::escape;

/// The bytes that may wait for the reader.
pub(super) const CAPACITY: usize = 64 << 20;
/// How long a full queue holds those who log, if the reader takes nothing.
const FULL_TIMEOUT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub(super) struct Queue(Arc<Shared>);

struct Shared {
    capacity: usize,
    state: Mutex<State>,
    has_lines: Condvar,
    has_written: Condvar,
}

#[derive(Default)]
struct State {
    lines: VecDeque<String>,
    /// Running totals of the bytes that have been queued, and written.
    queued: u64,
    written: u64,
    /// The lines that were dropped since the log last said so.
    dropped: u64,
    has_stalled: bool,
}

impl State {
    fn len(&self) -> usize {
        (self.queued - self.written) as usize
    }
}

impl Queue {
    pub(super) fn start(output: impl Write + Send + 'static, capacity: usize) -> io::Result<Self> {
        let (state, has_lines, has_written) = Default::default();
        let shared = Arc::new(Shared { capacity, state, has_lines, has_written });
        let queue = Self(Arc::clone(&shared));
        thread::Builder::new().name("trapline-log".into()).spawn(move || shared.drain(output))?;
        Ok(queue)
    }

    /// Waits until every line so far is written. Returns `false` if nothing is for `stall_timeout`.
    pub(super) async fn flush(&self, stall_timeout: Duration) -> bool {
        self.0.report_dropped();
        let (end, mut progress) = (self.0.state.lock().queued, Progress::new(stall_timeout));
        loop {
            let written = self.0.state.lock().written;
            if written >= end || progress.has_stalled(written) {
                return written >= end;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Blocks for a moment, or until the queue is empty.
    pub(super) fn flush_blocking(&self) {
        let mut state = self.0.state.lock();
        self.0.has_written.wait_while_for(&mut state, |state| state.len() > 0, FULL_TIMEOUT);
    }
}

impl Shared {
    fn push(&self, line: String) {
        let mut state = self.state.lock();
        while state.len() >= self.capacity && !IS_EXEMPT.get() {
            if state.has_stalled {
                state.dropped += 1;
                return;
            }
            state.has_stalled |= self.has_written.wait_for(&mut state, FULL_TIMEOUT).timed_out();
        }
        state.queued += line.len() as u64;
        state.lines.push_back(line);
        self.has_lines.notify_one();
    }

    fn drain(&self, mut output: impl Write) {
        loop {
            let mut state = self.state.lock();
            self.has_lines.wait_while(&mut state, |state| state.lines.is_empty());
            let lines = std::mem::take(&mut state.lines);
            drop(state);
            for line in lines {
                write_all(&mut output, line.as_bytes());
                let mut state = self.state.lock();
                (state.written, state.has_stalled) = (state.written + line.len() as u64, false);
                let is_behind = state.len() > self.capacity / 2;
                drop(state);
                self.has_written.notify_all();
                if !is_behind {
                    self.report_dropped();
                }
            }
        }
    }

    fn report_dropped(&self) {
        let lines = std::mem::take(&mut self.state.lock().dropped);
        if lines > 0 {
            IS_EXEMPT.set(true);
            tracing::warn!(lines, "dropped log lines that were not read in time");
            IS_EXEMPT.set(false);
        }
    }
}

thread_local! {
    /// Set while this thread logs how many lines were dropped. That line passes a full queue.
    static IS_EXEMPT: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Retries after `WouldBlock` too, since a program that shares stderr may have made it non-blocking.
fn write_all(output: &mut impl Write, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match output.write(bytes).map_err(|error| error.kind()) {
            Ok(count @ 1..) => bytes = &bytes[count..],
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => thread::sleep(POLL),
            // A log that can't be written has nowhere to say so.
            Ok(0) | Err(_) => return,
        }
    }
}

impl<'a> MakeWriter<'a> for Queue {
    type Writer = &'a Self;

    fn make_writer(&'a self) -> &'a Self {
        self
    }
}

/// The formatter writes each event whole, in one call.
impl Write for &Queue {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.push(escape::one_line(String::from_utf8_lossy(event).trim_end()) + "\n");
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    const SMALL: usize = 256 << 10;

    fn log_kibibytes(queue: &Queue, count: usize) {
        (0..count).for_each(|_| queue.make_writer().write_all(&[b'x'; 1023]).unwrap());
    }

    #[test]
    fn an_event_is_one_line() {
        let (reader, writer) = io::pipe().unwrap();
        let queue = Queue::start(writer, SMALL).unwrap();
        queue.make_writer().write_all(b"forged\nERROR \x1b[2J\n").unwrap();
        let line = BufReader::new(reader).lines().next().unwrap().unwrap();
        assert_eq!(line, r"forged\nERROR \u001b[2J");
    }

    #[test]
    fn a_burst_loses_nothing_while_the_reader_reads() {
        let (reader, writer) = io::pipe().unwrap();
        let queue = Queue::start(writer, 4096).unwrap();
        let reader = thread::spawn(|| BufReader::new(reader).lines().take(2000).count());
        log_kibibytes(&queue, 2000);
        assert_eq!(queue.0.state.lock().dropped, 0);
        assert_eq!(reader.join().unwrap(), 2000);
    }

    #[tokio::test]
    async fn a_stalled_reader_costs_lines_and_not_memory_and_fails_a_flush() {
        let (_reader, writer) = io::pipe().unwrap();
        let queue = Queue::start(writer, SMALL).unwrap();
        log_kibibytes(&queue, 8 * SMALL / 1024);
        assert!(queue.0.state.lock().dropped > 0);
        assert!(queue.0.state.lock().len() <= SMALL);
        assert!(!queue.flush(10 * POLL).await);
    }
}
