//! The driver of a port to a program, or to descriptors.
//!
//! One task reads, and another writes. The writer outlives the port until its queue is empty, and a
//! node's stop waits for that too.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::task::{Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use trapline_builtins::Notifier;
use trapline_builtins::ports::WaitQueue;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::beam::{
    Gone, Output, Pcb, Phase, Progress, STALL_TIMEOUT, Stop, as_trap, core,
};
use trapline_runtime::{Node, Reason};
use trapline_term::{Binary, Port, Term, atom};

use super::descriptor::Descriptor;
use super::frames::{Frame, Frames, Framing};
use super::port::{Driver, OpenPort, tell};
use super::program::Child;
use crate::bif::support::byte_queue::ByteQueue;
use crate::bif::support::posix::posix;
use crate::vm::{SystemMonitor, spawn_task};

const PIECES_PER_WRITE: usize = 64;

pub(crate) struct Pipe {
    pub(super) name: Vec<u8>,
    pub(super) os_pid: Option<i32>,
    pub(super) options: Options,
    state: Mutex<State>,
    /// The tasks wait here for a command or the close, and senders for room.
    waiters: WaitQueue,
    backlog: Arc<Backlog>,
}

pub(super) struct Options {
    pub(super) framing: Framing,
    pub(super) is_binary: bool,
    /// Whether the end of the input is a message, rather than the end of the port.
    pub(super) outlives_input: bool,
    pub(super) reports_exit: bool,
    pub(super) parallelism: bool,
    /// The port is busy once its queue has reached the second size, until it is below the first.
    pub(super) busy_limits: (usize, usize),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            framing: Framing::Stream,
            is_binary: false,
            outlives_input: false,
            reports_exit: false,
            parallelism: false,
            busy_limits: (4096, 8192),
        }
    }
}

/// What a port reads, what it writes, and the program at their other ends.
#[derive(Default)]
pub(super) struct Ends {
    pub(super) input: Option<Descriptor>,
    pub(super) output: Option<Descriptor>,
    pub(super) child: Option<Child>,
}

#[derive(Default)]
struct State {
    queue: ByteQueue,
    is_writable: bool,
    is_busy: bool,
    is_closed: bool,
}

/// The bytes in the queues of all a node's pipes.
struct Backlog {
    bytes: AtomicUsize,
    told_to_stop: Once,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { bytes: AtomicUsize::new(0), told_to_stop: Once::new() }
    }
}

impl Output for Backlog {
    fn flush(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()> {
        let flush = async move {
            let (stop, mut progress) = (Stop::of(core(&node)), Progress::new(STALL_TIMEOUT));
            let left = || self.bytes.load(Relaxed);
            stop.wait_until(Phase::Flush, || left() == 0 || progress.has_stalled(left() as u64))
                .await;
            if let bytes @ 1.. = left() {
                stop.note_cut_short();
                tracing::warn!(bytes, "dropped output that ports had not written");
            }
        };
        flush.boxed()
    }

    /// The writers end as the node stops.
    fn abort(&self) {}
}

impl Pipe {
    /// `None` if the owner is exiting.
    pub(super) fn open(
        owner: &Arc<Pcb>,
        name: Vec<u8>,
        options: Options,
        ends: Ends,
    ) -> Option<Port> {
        let (node, Ends { input, output, child }) = (owner.node().clone(), ends);
        let backlog = core(&node).extension::<Backlog>();
        backlog
            .told_to_stop
            .call_once(|| Stop::of(core(&node)).outputs.lock().push(backlog.clone()));
        let state = Mutex::new(State { is_writable: output.is_some(), ..State::default() });
        let (os_pid, waiters) = (child.as_ref().and_then(|child| child.pid), WaitQueue::default());
        let pipe = Self { name, os_pid, options, state, waiters, backlog };
        let open = OpenPort::open(owner, Driver::Pipe(Box::new(pipe)))?;
        if let Some(output) = output {
            let open = open.clone();
            spawn_task(owner.node(), async move {
                let Driver::Pipe(pipe) = open.driver() else { return };
                tokio::select! {
                    Err(error) = pipe.write_queue(&output) => pipe.fail(&open, &error),
                    () = pipe.flushed() => {}
                    _ = node.stopped() => {}
                }
            });
        }
        let id = open.id();
        spawn_task(owner.node(), async move {
            let Driver::Pipe(pipe) = open.driver() else { return };
            tokio::select! {
                () = pipe.until(|state| state.is_closed) => {}
                _ = pipe.read(&open, input, child) => {}
            }
        });
        Some(id)
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let look = || if holds(&self.state.lock()) { Poll::Ready(()) } else { Poll::Pending };
        self.waiters.until(|_| look()).await;
    }

    async fn flushed(&self) {
        self.until(|state| state.is_closed && state.queue.is_empty()).await;
    }

    pub(super) fn queued(&self) -> usize {
        self.state.lock().queue.len()
    }

    pub(super) fn is_busy(&self) -> bool {
        self.state.lock().is_busy
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.waiters.wake_all();
    }

    /// Gives up what is queued, and all that is sent from now on.
    pub(super) fn discard_queue(&self) {
        let mut state = self.state.lock();
        (state.is_writable, state.is_busy) = (false, false);
        self.backlog.bytes.fetch_sub(std::mem::take(&mut state.queue).len(), Relaxed);
        self.waiters.wake_all();
    }

    fn fail(&self, open: &OpenPort, error: &io::Error) {
        open.exit(Term::from(posix(error)).into());
        self.discard_queue();
    }

    /// Queues a packet, once the port isn't busy. `None` if it has closed by then.
    pub(super) async fn write(&self, open: &OpenPort, packet: Binary) -> Option<()> {
        if self.is_busy() {
            SystemMonitor::report_busy(open.id().into());
        }
        as_trap(&"port_command", self.until(|state| !state.is_busy || state.is_closed)).await;
        reductions::spend(packet.len() / BYTES_PER_REDUCTION);
        self.write_now(open, packet)
    }

    /// Queues a packet, even if the port is busy. `None` if it has closed.
    pub(crate) fn write_now(&self, open: &OpenPort, packet: Binary) -> Option<()> {
        let Some(prefix) = self.options.framing.prefix(packet.len()) else {
            open.exit(Term::from(atom!("einval")).into());
            return Some(());
        };
        let state = &mut *self.state.lock();
        if state.is_closed {
            return None;
        }
        if state.is_writable {
            open.count(|bytes| &bytes.output, packet.len());
            self.backlog.bytes.fetch_add(prefix.len() + packet.len(), Relaxed);
            state.queue.push(prefix);
            state.queue.push(packet.into_bytes());
            state.is_busy |= state.queue.len() >= self.options.busy_limits.1;
            self.waiters.wake_all();
        }
        Some(())
    }

    /// Ends only with an error.
    async fn write_queue(&self, output: &Descriptor) -> io::Result<()> {
        loop {
            self.until(|state| !state.queue.is_empty()).await;
            let pieces = self.state.lock().queue.pieces().take(PIECES_PER_WRITE).cloned().collect();
            let mut write = pin!(output.write(pieces));
            // Under the lock, so that whoever has the program's answer finds the request gone from the queue.
            poll_fn(|cx| {
                let state = &mut *self.state.lock();
                let count = ready!(write.as_mut().poll(cx))?;
                if state.queue.skip(count).is_some() {
                    self.backlog.bytes.fetch_sub(count, Relaxed);
                }
                state.is_busy &= state.queue.len() >= self.options.busy_limits.0;
                Poll::Ready(io::Result::Ok(()))
            })
            .await?;
            self.waiters.wake_all();
        }
    }

    /// Delivers the input, and then what its end and the program's exit come to.
    async fn read(
        &self,
        open: &OpenPort,
        input: Option<Descriptor>,
        child: Option<Child>,
    ) -> Result<(), Gone> {
        let (mut frames, child) =
            (Frames::new(self.options.framing), child.filter(|_| self.options.reports_exit));
        let say = |news: Term| open.deliver(|owner| tell(owner, (open.id(), news).into()));
        if input.is_none() && child.is_none() {
            return Ok(());
        }
        while let Some(input) = &input {
            match input.read().await {
                Ok(bytes) if bytes.is_empty() => break,
                Ok(bytes) => frames.push(bytes),
                Err(error) => {
                    self.fail(open, &error);
                    return Ok(());
                }
            }
            while let Some(frame) = frames.next() {
                self.deliver(open, frame)?;
                tokio::task::coop::consume_budget().await;
            }
        }
        if let Some(child) = child
            && let Ok(Some(status)) = child.status.await
        {
            say((atom!("exit_status"), status).into())?;
        }
        frames.finish().map_or(Ok(()), |frame| self.deliver(open, frame))?;
        if self.options.outlives_input {
            return say(atom!("eof").into());
        }
        open.exit(Reason::NORMAL);
        Ok(())
    }

    /// The owner makes the message, on its own reductions.
    fn deliver(&self, open: &OpenPort, frame: Frame) -> Result<(), Gone> {
        let (port, is_binary, size) = (open.id(), self.options.is_binary, frame.bytes.len());
        let make = move |Frame { bytes, ends_line }| {
            let list = || Term::list(bytes.iter().map(|&byte| byte.into()));
            let data = if is_binary { Term::binary(bytes.clone()) } else { list() };
            let data = match ends_line {
                None => data,
                Some(true) => (atom!("eol"), data).into(),
                Some(false) => (atom!("noeol"), data).into(),
            };
            Term::from((port, (atom!("data"), data)))
        };
        open.count(|bytes| &bytes.input, size);
        open.deliver(|owner| Notifier::new(owner, make).notify(frame, size))
    }
}
