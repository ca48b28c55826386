//! The runtime's settings.

use std::any::Any;
use std::fmt::Debug;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use trapline_term::etf;
use trapline_types::LowPriority;

use super::{Node, Pcb};

/// How a node runs.
#[derive(Debug, Clone)]
pub struct Settings {
    /// How many processes can run at once.
    pub schedulers: NonZeroUsize,
    /// The budget of a slice.
    pub reductions: NonZeroU32,
    /// How low-priority processes share a scheduler.
    pub low_priority: LowPriority,
    /// How long an idle node that has just sent to another polls for the answer before it sleeps.
    pub busy_wait: Duration,
    /// How long a slice may last before its process is logged as a hog.
    pub hog_warning: Duration,
    /// The size of a message, encoded and decoded, and how deep one may nest in a Rust type.
    pub limits: etf::Limits,
    /// How many processes there may be at once.
    pub max_processes: usize,
    /// How long an attempt to connect holds its senders, before their signals wait in its buffer.
    pub connect_trap: Duration,
    /// How long an attempt to connect may take.
    pub connect_timeout: Duration,
    /// The bytes that may wait for a connection before its senders trap.
    pub outbound_buffer: usize,
    /// How long an orderly stop may take, if that is limited.
    pub stop_timeout: Option<Duration>,
    /// Has the allocator give back what is free, with what it caches for the calling thread.
    pub release_memory: Option<fn()>,
    /// What stands between this node's processes. With one, no address leads straight to a process.
    pub interposer: Option<&'static dyn Interposer>,
    /// Tells the processes to end, as the first step of a stop. Those that are left are killed.
    pub shut_down: Option<fn(Node) -> BoxFuture<'static, ()>>,
}

/// Chooses which ordinary messages from Rust are encoded though they could be moved.
pub trait Interposer: Debug + Sync {
    /// Learns of a new process, and of how its messages are encoded.
    fn meet(&self, process: &Pcb, encoder: Arc<dyn Any + Send + Sync>);
    /// The encoder that came with `to`, if the running code's message to it is to be encoded.
    fn encoder(&self, to: &Pcb) -> Option<Arc<dyn Any + Send + Sync>>;
}

impl Settings {
    /// The default and the highest `limits.max_size`. A frame of Erlang's protocol has a 32-bit length.
    pub const LARGEST_MESSAGE: usize = 2 << 30;
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            schedulers: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            reductions: const { NonZeroU32::new(2000).unwrap() },
            low_priority: LowPriority::Classic,
            busy_wait: Duration::from_micros(100),
            hog_warning: Duration::from_millis(100),
            limits: etf::Limits { max_size: Self::LARGEST_MESSAGE, ..etf::Limits::default() },
            max_processes: 1 << 22,
            connect_trap: Duration::from_millis(100),
            connect_timeout: Duration::from_secs(3),
            outbound_buffer: 1 << 20,
            stop_timeout: None,
            release_memory: None,
            interposer: None,
            shut_down: None,
        }
    }
}
