//! Servers: processes that keep a state, and handle one message at a time.

mod backlog;
mod forward;
pub(crate) mod mailbox;
mod priority;
mod run;
mod stop;

use std::time::Duration;

use trapline_runtime::{Addr, Process, Reason, ServerMessage};
use trapline_term::{Term, atoms};

pub use self::backlog::Urgency;
pub use self::forward::Forward;
use self::mailbox::ServerMailbox;
use self::priority::ByPriority;
use self::run::InOrder;
pub(crate) use self::run::takes_messages;
pub use self::stop::{Handled, Stop};

/// The message type of the server `S`: its process is a `Process<To<S>>`, and its address an
/// `Addr<To<S>>`.
pub type To<S> = ServerMessage<<S as Server>::Call, <S as Server>::Cast, <S as Server>::Info>;

/// A process's state with its handlers: Erlang's `gen_server`.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use trapline::{Handled, Never, Process, Reply, Server, To};
///
/// struct Counter(u64);
///
/// #[derive(Serialize, Deserialize)]
/// enum Request {
///     Next(Reply<u64>),
/// }
///
/// impl Server for Counter {
///     type Call = Request;
///     type Cast = Never;
///     type Info = Never;
///
///     async fn handle_call(&mut self, Request::Next(reply): Request, _: &Process<Never>) -> Handled {
///         self.0 += 1;
///         reply.send(self.0).await;
///         Ok(())
///     }
/// }
///
/// #[trapline::process]
/// async fn counter(p: Process<To<Counter>>) {
///     Counter(0).serve(p).await; // or serve_by_priority
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let counter = node.spawn(counter());
/// assert_eq!(counter.ask(Request::Next).await?, 1);
/// # Ok(())
/// # }
/// ```
///
/// Each handler gets the server's [`Process`], with [`Info`](Self::Info) as its message type. So it
/// can monitor, set timers, own sockets, make calls and receive selectively, while calls and casts
/// stay queued. A handler that returns an `Err` or panics stops the server: see [`Stop`].
#[expect(unused_variables, reason = "the names are the documentation")]
pub trait Server: Sized + Send + 'static {
    /// Requests that hold a [`Reply`](trapline_runtime::Reply), which may be kept and answered
    /// later. See [`ServerMessage`] for where it goes if other nodes are to call.
    type Call: Send + 'static;
    /// Requests that need no answer.
    type Cast: Send + 'static;
    /// All else: timers, monitors' news, socket data and plain messages.
    type Info: Send + 'static;

    /// Runs before any message is handled. If it fails, [`terminate`](Self::terminate) doesn't run.
    fn init(&mut self, p: &Process<Self::Info>) -> impl Future<Output = Handled> + Send {
        async { Ok(()) }
    }

    /// Handles a call. By default its caller is told that it went unanswered.
    fn handle_call(
        &mut self,
        call: Self::Call,
        p: &Process<Self::Info>,
    ) -> impl Future<Output = Handled> + Send {
        unhandled::<Self>("handle_call", p)
    }

    /// Handles a cast. By default it is logged and dropped.
    fn handle_cast(
        &mut self,
        cast: Self::Cast,
        p: &Process<Self::Info>,
    ) -> impl Future<Output = Handled> + Send {
        unhandled::<Self>("handle_cast", p)
    }

    /// Handles a plain message. By default it is logged and dropped.
    fn handle_info(
        &mut self,
        info: Self::Info,
        p: &Process<Self::Info>,
    ) -> impl Future<Output = Handled> + Send {
        unhandled::<Self>("handle_info", p)
    }

    /// How long to wait for the next message before [`handle_timeout`](Self::handle_timeout) runs.
    /// This is asked before each wait.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Runs when no message has come for the [`timeout`](Self::timeout). By default the server stops
    /// with `normal`.
    ///
    /// A server that a [`Registry`](crate::Registry) starts on demand goes on instead, if it has been
    /// asked for or sent a message meanwhile. So leave its last steps to [`terminate`](Self::terminate).
    fn handle_timeout(&mut self, p: &Process<Self::Info>) -> impl Future<Output = Handled> + Send {
        async { Err(Stop::NORMAL) }
    }

    /// Runs last: after a handler has stopped the server or panicked, after a request to stop, and
    /// after `shutdown` from its parent or its node. A server that is killed only drops its state.
    fn terminate(
        &mut self,
        reason: &Reason,
        p: &Process<Self::Info>,
    ) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The state, as `get_state` and crash reports show it. By default that is `undefined`.
    fn state(&self) -> Term {
        Term::atom(atoms::UNDEFINED)
    }

    /// How urgent a call is, when the server [runs by priority](Self::serve_by_priority) and
    /// `queued` messages are in its own queue.
    fn prioritise_call(&self, call: &Self::Call, queued: usize) -> Urgency {
        Urgency::NORMAL
    }

    /// The same for a cast.
    fn prioritise_cast(&self, cast: &Self::Cast, queued: usize) -> Urgency {
        Urgency::NORMAL
    }

    /// The same for a plain message.
    fn prioritise_info(&self, info: &Self::Info, queued: usize) -> Urgency {
        Urgency::NORMAL
    }

    /// The level above which messages get into a priority server whose
    /// [bounded](trapline_runtime::Bound) mailbox is full. This is asked once, after `init`.
    ///
    /// A message that finds the mailbox full is then prioritised twice: there, and when it is in.
    fn admit_above(&self) -> Option<i64> {
        None
    }

    /// The server's address, from the `p` that a handler gets. Unlike `p.addr()` it takes calls and
    /// casts too, so it is the one to give to a group, a registry or a worker.
    fn own_addr(p: &Process<Self::Info>) -> Addr<To<Self>> {
        ServerMailbox::addr(p)
    }

    /// Runs the server in the process `p`, which handles its messages in the order they came. The
    /// process exits when the server stops.
    fn serve(self, p: Process<To<Self>>) -> impl Future<Output = ()> + Send {
        run::serve(self, p, InOrder)
    }

    /// Runs the server as RabbitMQ's `gen_server2` does: it first moves all that has arrived to a
    /// queue of its own, and then handles the most urgent message, the oldest among equals.
    ///
    /// A handler's selective receive then sees only what has arrived since the handler began. So it
    /// costs the same whatever the backlog, and must not wait for a message that came earlier.
    fn serve_by_priority(self, p: Process<To<Self>>) -> impl Future<Output = ()> + Send {
        run::serve(self, p, ByPriority::new())
    }
}

fn unhandled<S: Server>(handler: &str, p: &Process<S::Info>) -> std::future::Ready<Handled> {
    let server = std::any::type_name::<S>();
    tracing::warn!(pid = %p.pid(), server, handler, "dropped a message that has no handler");
    std::future::ready(Ok(()))
}
