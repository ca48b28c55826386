//! When freed memory goes back to the system.
//!
//! An allocator gives memory back only while it is being called, so a node that has gone idle would
//! keep its peak for good. The watchdog asks for it before it goes to sleep.

use std::thread;
use std::time::{Duration, Instant};

use crate::node::Core;

/// How long a node must have had nothing to run. Shorter pauses are part of its work, which would
/// only fault the same pages in again.
const QUIET: Duration = Duration::from_secs(2);
/// How often a node whose pauses are all shorter than that gives back what no thread has cached.
const INTERVAL: Duration = Duration::from_secs(5);
/// How long a worker keeps its thread, so that the next task goes to another.
const HOLD: Duration = Duration::from_millis(1);

pub(super) struct Releaser {
    /// The worker threads that are the node's own.
    workers: usize,
    /// When the node last ran a process, unless memory has been given back since.
    worked: Option<Instant>,
    released: Instant,
}

impl Releaser {
    pub(super) fn new(workers: usize) -> Self {
        Self { workers, worked: None, released: Instant::now() }
    }

    pub(super) fn note_work(&mut self) {
        self.worked = Some(Instant::now());
    }

    /// Gives memory back if that is due. Returns when to be called again, if the node stays idle.
    pub(super) fn handle_idle(&mut self, core: &Core) -> Option<Duration> {
        let (release, quiet) = (core.settings.release_memory?, self.worked?.elapsed());
        if quiet >= QUIET {
            self.worked = None;
            // Each thread caches pages that only it can give up.
            for _ in 0..self.workers {
                core.tokio().spawn(async move {
                    thread::sleep(HOLD);
                    release();
                });
            }
        } else if self.released.elapsed() < INTERVAL {
            return Some(QUIET - quiet);
        }
        release();
        self.released = Instant::now();
        self.worked.map(|_| QUIET - quiet)
    }
}
