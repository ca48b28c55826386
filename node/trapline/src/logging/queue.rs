//! Log lines on their way out.
//!
//! One thread does all the writing, so a reader that stalls holds up no scheduler. While the queue
//! is full, lines are dropped and counted.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use tracing_subscriber::fmt::MakeWriter;

use crate::text;

const CAPACITY_BYTES: usize = 4 << 20;
/// How long an exit waits for a reader that has stalled.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Queue {
    entries: Sender<Entry>,
    load: Arc<Load>,
}

enum Entry {
    Line(String),
    /// Answered when every earlier line is written.
    Flush(Sender<()>),
}

#[derive(Default)]
struct Load {
    queued_bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl Queue {
    pub(super) fn start(output: impl Write + Send + 'static) -> io::Result<Self> {
        let (entries, queued) = mpsc::channel();
        let queue = Self { entries, load: Arc::default() };
        let load = Arc::clone(&queue.load);
        thread::Builder::new()
            .name("trapline-log".into())
            .spawn(move || drain(queued, &load, output))?;
        Ok(queue)
    }

    pub(super) fn flush(&self) {
        let (done, flushed) = mpsc::channel();
        let _ = self.entries.send(Entry::Flush(done));
        let _ = flushed.recv_timeout(FLUSH_PATIENCE);
    }
}

fn drain(entries: Receiver<Entry>, load: &Load, mut output: impl Write) {
    for entry in entries {
        match entry {
            Entry::Flush(done) => drop(done.send(())),
            Entry::Line(line) => {
                // A log that can't be written has nowhere to say so.
                let _ = output.write_all(line.as_bytes());
                let left = load.queued_bytes.fetch_sub(line.len(), Relaxed) - line.len();
                if left < CAPACITY_BYTES / 2
                    && let lines @ 1.. = load.dropped_lines.swap(0, Relaxed)
                {
                    tracing::warn!(lines, "dropped log lines that were not read in time");
                }
            }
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
        if self.load.queued_bytes.load(Relaxed) < CAPACITY_BYTES {
            let line = text::one_line(String::from_utf8_lossy(event).trim_end()) + "\n";
            self.load.queued_bytes.fetch_add(line.len(), Relaxed);
            let _ = self.entries.send(Entry::Line(line));
        } else {
            self.load.dropped_lines.fetch_add(1, Relaxed);
        }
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

    #[test]
    fn an_event_is_one_line() {
        let (reader, writer) = io::pipe().unwrap();
        let queue = Queue::start(writer).unwrap();
        queue.make_writer().write_all(b"forged\nERROR \x1b[2J\n").unwrap();
        let line = BufReader::new(reader).lines().next().unwrap().unwrap();
        assert_eq!(line, r"forged\nERROR \u001b[2J");
    }

    #[test]
    fn a_stalled_reader_costs_lines_and_not_memory() {
        let (_reader, writer) = io::pipe().unwrap();
        let queue = Queue::start(writer).unwrap();
        for _ in 0..2 * CAPACITY_BYTES / 1024 {
            queue.make_writer().write_all(&[b'x'; 1023]).unwrap();
        }
        assert!(queue.load.dropped_lines.load(Relaxed) > 0);
        assert!(queue.load.queued_bytes.load(Relaxed) <= CAPACITY_BYTES);
    }
}
