//! A distributed node runtime built on the ideas of Erlang's.
//!
//! A [`Node`] runs lightweight processes on a preemptive scheduler, and connects to other nodes when
//! a process first needs them.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use trapline::{NodeBuilder, Process, Reply};
//!
//! #[derive(Serialize, Deserialize)]
//! enum Counter {
//!     Add(u64),
//!     Get(Reply<u64>),
//! }
//!
//! #[trapline::process]
//! async fn counter(p: Process<Counter>, mut total: u64) {
//!     loop {
//!         match p.receive().await {
//!             Counter::Add(n) => total += n,
//!             Counter::Get(reply) => reply.send(total).await,
//!         }
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let node = NodeBuilder::new().start().await?;
//!     let addr = node.spawn(counter(40)); // or node.spawn_on("b@db-2", counter(40)).await?
//!     addr.send(Counter::Add(2)).await;
//!     assert_eq!(addr.call(Counter::Get).await?, 42);
//!     node.stop().await;
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a process | [`macro@process`], [`Process`], [`receive!`] |
//! | Send and call | [`Addr`], [`Reply`] |
//! | Hear of exits | [`Process::monitor`], [`Process::link`], [`Process::trap_exit`], [`Reason`] |
//! | Write a server, and supervise it | [`Server`], [`Supervisor`], [`Child`] |
//! | Keep state by key across a cluster | [`Entity`], [`Entities`], [`Child::singleton`] |
//! | Slow fast senders down | [`Bound`] |
//! | Spawn with options, or on another node | [`Spawner`], [`Node::spawn_on`], [`Node::apply`] |
//! | Find processes | [`Node::register`], [`Registry`], [`Group`] |
//! | Publish, and stream an answer | [`Topic`], [`AskStream`], [`StreamReply`] |
//! | Know the nodes and their roles | [`Membership`], [`Member`] |
//! | Set timers | [`Process::send_after`], [`Timers`] |
//! | Do long work fairly | [`macro@preemptible`], [`blocking`], [`builtins`] |
//! | Run Erlang code, and let it call Rust | [`NodeBuilder::path`], [`Node::load_module`], [`macro@export`] |
//! | Share data in tables | [`ets`] |
//! | Use TCP sockets | [`tcp`] |
//! | Run a node inside a tokio program | [`NodeBuilder`], [`Mailbox`] |
//! | Make a daemon with a command line | [`main()`], [`App`] |
//! | Share a pool, and drain HTTP before a stop | [`Node::provide`], [`serve`] |
//! | Test timers, partitions and crashes | [`testing`] |
//! | Handle messages of any shape | [`Term`], [`Dest`], [`Mfa`] |
//!
//! The cargo features `beam`, `cli`, `config`, `erlang`, `metrics`, `mimalloc`, `postgres`, `regex`,
//! `sqlite` and `tls` are on by default. With none of them, a node still runs processes and connects to other nodes.

// Some helpers serve only a feature, so dead code is judged in a build that has them all.
#![cfg_attr(not(all(feature = "beam", feature = "cli", feature = "erlang")), allow(dead_code))]

// The attributes expand to paths that start with `::trapline`, here too.
extern crate self as trapline;

#[doc(hidden)]
#[path = "expand/mod.rs"]
pub mod __private;
mod allocator;
#[cfg(test)]
mod api_listing;
#[cfg(feature = "cli")]
mod app;
mod builder;
pub mod builtins;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "config")]
mod config;
mod cookie;
mod counter;
#[cfg(feature = "cli")]
mod demo;
mod drain;
mod escape;
pub mod ets;
mod files;
mod functions;
#[cfg(feature = "cli")]
mod logging;
#[cfg(feature = "metrics")]
pub mod metrics;
mod seeds;
pub mod testing;
#[cfg(feature = "tls")]
mod tls;

#[cfg(feature = "cli")]
pub use app::{App, main};
pub use builder::{NodeBuilder, StartError};
/// The argument parser, for a program's own [flags](App::flags) and [commands](App::commands).
#[cfg(feature = "cli")]
pub use clap;
#[cfg(feature = "config")]
pub use config::ConfigError;
pub use cookie::CookieError;
pub use drain::{Draining, serve};
#[cfg(feature = "tls")]
pub use tls::TlsError;
pub use trapline_behaviours::entity::{
    Active, Ask, Entities, Entity, EntityAddr, Fence, Singleton,
};
pub use trapline_behaviours::{
    AskStream, CallStream, Forward, Member, MemberEvent, Membership, ReplyStream, Slow,
    StreamClosed, StreamReply, Subscribe, Subscription, Timers, Topic, TopicError, TopicStream,
};
pub use trapline_behaviours::{
    Child, ChildInfo, ChildStatus, GetOrStartError, Group, GroupEvent, GroupSubscription, Handled,
    JoinError, RegisterError, Registry, Restart, Server, Shutdown, Stop, Supervisor,
    SupervisorError, SupervisorHandle, To, ToSupervisor, Urgency,
};
pub use trapline_builtins::tcp;
pub use trapline_dist::Cookie;
/// Lets Erlang, Elixir and Gleam code call a function, as it does a built-in.
///
/// ```
/// use trapline::{Process, Term};
///
/// #[trapline::export(name = "stats:mean")]
/// fn mean(values: Vec<i64>) -> Result<f64, &'static str> {
///     match values.len() {
///         0 => Err("no values"),
///         count => Ok(values.iter().sum::<i64>() as f64 / count as f64),
///     }
/// }
///
/// /// An `async fn` traps: it is preempted in its loops, and may wait.
/// #[trapline::export(name = "stats:collect")]
/// async fn collect(caller: &Process<Term>, count: usize) -> Vec<Term> {
///     let mut messages = Vec::new();
///     while messages.len() < count {
///         messages.push(caller.receive().await);
///     }
///     messages
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// // In Erlang: {ok, 1.5} = stats:mean([1, 2]).
/// let call = trapline::Mfa::new("stats", "mean", (vec![1, 2],));
/// assert_eq!(node.apply(node.name(), call).await?.to_string(), "{ok,1.5}");
/// assert_eq!(mean(vec![]), Err("no values"));
/// # node.stop().await; Ok(()) }
/// ```
///
/// - It runs in the calling process, which a first parameter `&Process<Term>` stands for. Its
///   module needs no `.beam` file. If there is one, this takes the place of its function of the
///   same name and arity.
/// - Arguments and the result go through serde, and a [`Term`] takes any value. An argument that
///   doesn't fit its type raises `badarg`. A `Result` is returned as `{ok, _}` or `{error, _}`.
/// - A panic raises the error `{panic, Text}` in the caller.
/// - A plain `fn` holds its scheduler until it returns, so keep it under a millisecond. An
///   `async fn` is [`macro@preemptible`], can await [`blocking`], and is dropped if its caller is
///   killed.
/// - It is named as a [`macro@process`] is. The command line and other nodes can apply it by that
///   name, in a new process. In Rust it stays an ordinary function.
pub use trapline_macros::export;
/// Makes an `async fn` that processes call preemptible.
///
/// The entry and each turn of each loop cost a reduction, so `loop {}` starves no one and can be
/// killed. The attribute doesn't reach closures or the functions that are called.
///
/// `#[no_preempt]` on a loop or a block leaves it alone. That keeps a tight loop fast, and lets it
/// use values that aren't `Send`. **It is required while a blocking lock is held.** The compiler
/// catches most guards, but dashmap's are `Send`:
///
/// ```
/// #[trapline::preemptible]
/// async fn total(scores: &dashmap::DashMap<String, u64>) -> u64 {
///     let mut total = 0;
///     #[no_preempt] // the iterator holds a shard's lock
///     for score in scores.iter() {
///         total += *score;
///     }
///     trapline::bump_reductions(scores.len()).await;
///     total
/// }
/// ```
pub use trapline_macros::preemptible;
/// Makes an `async fn` a process: preemptible, and spawnable by name from any node.
///
/// ```
/// use trapline::Process;
///
/// #[trapline::process(name = "shop:till")]
/// async fn till(p: Process<u64>, goal: u64) -> Result<u64, String> {
///     let mut takings = 0_u64;
///     while takings < goal {
///         takings = takings.checked_add(p.receive().await).ok_or("too much money")?;
///     }
///     Ok(takings)
/// }
///
/// # fn open(node: &trapline::Node) {
/// let addr = node.spawn(till(100));
/// # }
/// ```
///
/// - The first parameter may be the [`Process`]. Callers give only the others, and get a
///   [`Function`] to spawn.
/// - The function is [`macro@preemptible`].
/// - Its name is `module:function`, with the last part of its Rust module path, unless `name` gives
///   one. It can be spawned by that name if it isn't generic and its arguments have serde.
/// - Returning ends the process with `normal`, and an `Err` with `{error, Text}`, or with the error
///   itself if that is a [`Reason`]. [`Node::apply`] and the `call` command get the value instead.
pub use trapline_macros::process;
/// A selective receive with patterns, guards and a timeout.
///
/// It takes the first message that matches an arm, and leaves the others in their order. Patterns
/// bind as in a `match`. A guard must not await, or use the mailbox.
///
/// ```
/// use std::time::Duration;
/// use trapline::{Process, receive};
///
/// enum Job { Done(u32, String), Cancel }
///
/// async fn result_of(p: &Process<Job>, wanted: u32) -> Option<String> {
///     receive!(p, {
///         Job::Done(id, result) if id == wanted => Some(result),
///         Job::Cancel => None,
///         after Duration::from_secs(5) => None,
///     })
/// }
/// ```
///
/// Options go before the arms, as in `receive!(p, since mark, within_bound, { .. })`. See
/// [`Receive::since`] and [`Receive::within_bound`].
pub use trapline_macros::receive;

pub use trapline_builtins::blocking;
pub use trapline_runtime::{
    Addr, Arguments, Bound, ByName, Call, CallError, Cause, CheckedSend, ConnectError, Dest, Down,
    Exit, Function, LinkError, LoadError, Local, LowPriority, Mailbox, MailboxReceive, Mark, Mfa,
    Monitor, NameError, Never, Node, NodeDown, NodeEvent, NodeName, NodeUp, NotProvided, Overflow,
    Priority, Process, ProcessInfo, ProcessStatus, Reason, Receive, ReceiveError, Reply, SendError,
    SendFailure, Sending, ServerMessage, SpawnError, Spawnable, Spawner, Spawning, Status,
    TimedReceive, Timeout, Timer, bump_reductions, local, yield_now,
};
pub use trapline_term::{Atom, Binary, Pid, Ref, Term, atom};

/// Looking inside terms, and what can go wrong in converting them.
pub mod term {
    pub use trapline_term::view::*;
    pub use trapline_term::{
        AtomError, DecodeError, EncodeError, Nilable, ParseError, Port, TermRef,
    };

    /// Writes a value or a term in Erlang's external term format, as `term_to_binary` does. The
    /// format has room for 4 GiB.
    pub fn to_bytes(value: &impl serde::Serialize) -> Result<Vec<u8>, EncodeError> {
        trapline_term::etf::to_vec(value, Default::default())
    }

    /// Reads a value or a term from Erlang's external term format, as `binary_to_term` does.
    ///
    /// ```
    /// use trapline::Term;
    /// use trapline::term::{from_bytes, to_bytes};
    ///
    /// let bytes = to_bytes(&(1, "two"))?;
    /// assert_eq!(from_bytes::<Term>(&bytes)?.to_string(), r#"{1,<<"two">>}"#);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_bytes<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
        trapline_term::etf::from_slice(bytes, Default::default())
    }
}

/// The manual's examples are tests too.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../tests/compile_fail.md")]
    mod compile_fail {}
    #[doc = include_str!("../docs/applications.md")]
    mod applications {}
    #[doc = include_str!("../docs/builtins.md")]
    mod builtins {}
    #[doc = include_str!("../docs/command-line.md")]
    mod command_line {}
    #[doc = include_str!("../docs/configuration.md")]
    mod configuration {}
    #[doc = include_str!("../docs/elixir.md")]
    mod elixir {}
    #[doc = include_str!("../docs/entities.md")]
    mod entities {}
    #[doc = include_str!("../docs/erlang.md")]
    mod erlang {}
    #[doc = include_str!("../docs/finding.md")]
    mod finding {}
    #[doc = include_str!("../docs/guide.md")]
    mod guide {}
    #[doc = include_str!("../docs/membership.md")]
    mod membership {}
    #[doc = include_str!("../docs/modules.md")]
    mod modules {}
    #[doc = include_str!("../docs/monitoring.md")]
    mod monitoring {}
    #[doc = include_str!("../docs/processes.md")]
    mod processes {}
    #[doc = include_str!("../docs/servers.md")]
    mod servers {}
    #[doc = include_str!("../docs/sockets.md")]
    mod sockets {}
    #[doc = include_str!("../docs/streams.md")]
    mod streams {}
    #[doc = include_str!("../docs/supervisors.md")]
    mod supervisors {}
    #[doc = include_str!("../docs/tables.md")]
    mod tables {}
    #[doc = include_str!("../docs/testing.md")]
    mod testing {}
    #[doc = include_str!("../docs/topics.md")]
    mod topics {}
}
