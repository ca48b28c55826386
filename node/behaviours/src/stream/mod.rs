//! Calls that are answered with a stream of items.
//!
//! The consumer has a mailbox of its own, and the producer's end is a [`Reply`] to that mailbox. So
//! until the stream begins it travels, and is guarded, as any `Reply` is.
//!
//! | The producer's end | Items go | The consumer hears of a failure from |
//! |---|---|---|
//! | has only been moved | straight to the mailbox, as they are | the `Reply`, which is never answered |
//! | has been decoded | through a process of their own, the `pump` | a monitor on the pump, whose pid answers the `Reply` |
//!
//! The producer may change processes, and only one sender's signals keep their order: hence the
//! pump. Its items are numbered too, since a new connection could otherwise hide a gap.
//!
//! [`Reply`]: trapline_runtime::Reply

mod consumer;
mod detour;
mod producer;
mod pump;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SetOnce};
use trapline_runtime::internal::behaviours::Envelope;
use trapline_runtime::{Addr, ServerMessage};
use trapline_term::{Binary, Pid};

pub use self::consumer::ReplyStream;
pub use self::producer::{StreamClosed, StreamReply};

/// Asks a server for a stream.
///
/// ```
/// use futures_util::{TryStreamExt, stream};
/// use trapline::{AskStream, Handled, Never, Process, Server, StreamReply, To};
///
/// struct Ledger(Vec<u64>);
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// enum Request { Export(StreamReply<u64>) }
///
/// impl Server for Ledger {
///     type Call = Request;
///     type Cast = Never;
///     type Info = Never;
///
///     async fn handle_call(&mut self, Request::Export(rows): Request, _: &Process<Never>) -> Handled {
///         rows.send_all(stream::iter(self.0.clone())).await;
///         Ok(())
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let ledger = node.spawn(|p: Process<To<Ledger>>| Ledger(vec![1, 2, 3]).serve(p));
/// let rows: Vec<_> = ledger.ask_stream(Request::Export).window(16).try_collect().await?;
/// assert_eq!(rows, [1, 2, 3]);
/// # Ok(()) }
/// ```
pub trait AskStream {
    /// The server's calls.
    type Request;

    /// Makes the call that `request` builds around a [`StreamReply`]. It is sent when the stream is
    /// first polled.
    fn ask_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(StreamReply<T>) -> Self::Request,
    ) -> ReplyStream<T>;
}

/// Asks a plain process for a stream, as [`AskStream`] does a server.
pub trait CallStream {
    /// The process's messages.
    type Message;

    /// Sends the message that `request` builds around a [`StreamReply`], when the stream is first
    /// polled.
    fn call_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(StreamReply<T>) -> Self::Message,
    ) -> ReplyStream<T>;
}

impl<M: Send + 'static> CallStream for Addr<M> {
    type Message = M;

    fn call_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(StreamReply<T>) -> M,
    ) -> ReplyStream<T> {
        ReplyStream::request(self.clone(), request)
    }
}

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> AskStream
    for Addr<ServerMessage<C, K, I>>
{
    type Request = C;

    fn ask_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(StreamReply<T>) -> C,
    ) -> ReplyStream<T> {
        self.call_stream(|reply| ServerMessage(Envelope::Call(request(reply))))
    }
}

/// What a pump sends. Each is the second of a pair, as the answer to a `Reply` is.
#[derive(Serialize, Deserialize)]
enum Frame {
    /// Answers the `Reply`. Credit goes to this pid, as a number of items.
    Opened(Pid),
    /// How many items came before, and the next in the external term format.
    Item(u64, Binary),
    /// How many there were.
    End(u64),
    /// An item could not be sent.
    Failed(String),
    /// The producer's end was dropped unfinished.
    Dropped,
}

/// What holds a producer back. The consumer works it, or else the pump.
struct Window {
    credit: Semaphore,
    closed: SetOnce<()>,
}

impl Window {
    /// Any consumer has room for the first item.
    fn new() -> Self {
        Self { credit: Semaphore::new(1), closed: SetOnce::new() }
    }

    fn grant(&self, items: u32) {
        let most = Semaphore::MAX_PERMITS - self.credit.available_permits();
        self.credit.add_permits(most.min(items as usize));
    }

    fn close(&self) {
        self.credit.close();
        let _ = self.closed.set(());
    }
}

/// The end of a window that grants credit. Dropping it closes the window.
struct Grantor(Arc<Window>);

impl Drop for Grantor {
    fn drop(&mut self) {
        self.0.close();
    }
}
